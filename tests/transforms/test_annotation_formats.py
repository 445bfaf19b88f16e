"""Each format of annotations gives the objects that it states, on the right images."""

import gzip
import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pycocotools.coco import COCO

from tests.annotated import (
    HEIGHT,
    SCENES,
    WIDTH,
    box_table,
    coco,
    coco_document,
    dropped,
    photo,
    photos,
    scenes_of,
    source_ids,
    voc,
    voc_xml,
    yolo,
    yolo_text,
)
from tests.harness import build, examples, findings, invalid, rejects, shard_bytes, write

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def counts(dataset):
    return {
        split: (len(own := scenes_of(dataset, split)), sum(map(len, own.values())))
        for split in dataset.splits
    }


@pytest.mark.parametrize(
    ("make", "inner"),
    [
        (voc, "Annotations"),
        (coco, "annotations/all.json"),
        (yolo, "data.yaml"),
        (yolo, "labels"),
        (box_table, "boxes.csv"),
    ],
)
def test_a_folder_or_its_annotations_give_the_same_objects(make, inner):
    whole = build(make())
    assert scenes_of(whole) == SCENES
    assert whole.schema["objects"].classes == ("cat", "dog")
    assert (whole.manifest.objects.read, whole.manifest.objects.written) == (3, 3)
    assert shard_bytes(build(f"d/{inner}")) == shard_bytes(whole)
    assert shard_bytes(build("d", on_cluster=True, chunk_bytes=50)) == shard_bytes(whole)
    assert len(scenes_of(build("d", limit=2))) == 2


@pytest.mark.parametrize("make", [voc, coco, yolo, box_table])
def test_an_annotation_without_its_image_is_a_reject_and_the_reverse_is_reported(make):
    make()
    folder = "d/JPEGImages" if make is voc else "d/images"
    os.rename(f"{folder}/a.jpg", f"{folder}/new.jpg")
    built = build("d")
    assert [one["reason"] for one in rejects(built)] == ["missing_file"]
    assert [(one["class"], one["reason"]) for one in dropped(built)] == [
        ("cat", "record_rejected"),
        ("dog", "record_rejected"),
    ]
    if make is not yolo:  # to which no label file means no objects
        assert scenes_of(built).keys() == {"b", "c"}
        assert "new.jpg" in findings(built)["not_annotated"]["message"]
        assert built.manifest.counts.skipped == 1
        built = build("d", keep_unannotated=True)
    assert scenes_of(built) == {"b": SCENES["b"], "c": [], "new": []}


def test_voc_reads_only_an_objects_own_children_and_pairs_by_stem_first():
    voc({"a": [], "b": []})
    part = voc_xml([("head", 1, 1, 2, 2)]).partition("</size>")[2].removesuffix("</annotation>")
    part = part.replace("object>", "part>")
    text = voc_xml([("cat", 3.5, 4, 30, 20)], (0, 0), "b.jpg").replace(
        "<name>", f"{part}<difficult>1</difficult><name>"
    )
    write("d/Annotations/a.xml", text.encode("utf-16"))
    photo("d/JPEGImages/other.JPG")
    write("d/Annotations/7.xml", voc_xml(SCENES["b"], name="other"))
    built = build("d", no_shuffle=True)
    assert scenes_of(built) == {"a": [("cat", 3.5, 4, 30, 20)], "b": [], "other": SCENES["b"]}
    assert built.numpy()[0]["objects"]["difficult"].tolist() == [True]


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE a [<!ENTITY x "cat">]>' + voc_xml([("&x;", 1, 1, 9, 9)]),
        '<!DOCTYPE a SYSTEM "d/a.dtd">' + voc_xml([("c&x;", 1, 1, 9, 9)]),
        voc_xml(SCENES["a"])[:-9],
        voc_xml(SCENES["a"])
        .replace("<object>", "<all><object>")
        .replace("</object>", "</object></all>"),
        "",
    ],
)
def test_xml_that_cannot_be_read_rejects_its_image(text):
    write(f"{voc()}/Annotations/a.xml", text)
    (reject,) = rejects(build("d"))
    assert reject["reason"] == "bad_annotation" and "d/Annotations/a.xml" in reject["message"]


def test_split_lists_place_the_images_and_splits_divide_only_what_trains():
    voc({str(n): SCENES["a"] for n in range(10)})
    lists = {
        "train": "0 1 2 3 4 5",
        "val": "6 7 gone",
        "trainval": "0 1 2 3 4 5 6 7",
        "test": "8 5",
    }
    for split, names in lists.items():
        write(f"d/ImageSets/Main/{split}.txt", names.replace(" ", "\r\n"))
    write("d/ImageSets/Main/cat_train.txt", "9 1")
    built = build("d")
    assert {split: "".join(sorted(scenes_of(built, split))) for split in built.splits} == {
        "train": "01234",
        "val": "67",
        "test": "58",
    }
    assert {"in_two_splits", "not_in_a_split", "split_list_unmet"} <= findings(built).keys()
    divided = build("d", splits="train=0.6,dev=0.4")
    assert {split: n for split, (n, _) in counts(divided).items()} == {
        "train": 3,
        "dev": 2,
        "val": 2,
        "test": 2,
    }
    pooled = build("d", splits="train=0.5,test=0.5")
    assert counts(pooled) == {"train": (5, 10), "test": (5, 10)}
    assert "own_splits_pooled" in findings(pooled)


@pytest.mark.parametrize("make", [voc, coco, yolo, box_table])
def test_an_image_is_never_taken_from_another_split_that_has_its_name(make):
    make(root="d/train")
    make({"a": SCENES["b"], "b": SCENES["a"]}, root="d/valid")
    built = build("d")
    assert scenes_of(built) == SCENES
    assert scenes_of(built, "valid") == {"a": SCENES["b"], "b": SCENES["a"]}
    assert len(set(source_ids(built).values())) == 5
    next(Path("d/valid").rglob("a.jpg")).unlink()
    assert scenes_of(build("d"), "valid") == {"b": SCENES["a"]}


def test_names_that_fit_two_folders_are_a_question():
    box_table()
    shutil.move("d/images", "d/day")
    photos("d/night")
    assert "--path_root" in invalid("d/boxes.csv")
    assert scenes_of(build("d/boxes.csv", path_root="d/night")) == SCENES


@pytest.mark.parametrize(
    ("ids", "classes"),
    [
        ({"dog": 2, "cat": 5}, ("", "dog", "", "", "cat")),
        ({"dog": 0, "cat": 2}, ("dog", "", "cat")),
        ({"dog": "n02", "cat": "n01"}, ("dog", "cat")),
        ({"dog": 10**9, "cat": 7}, ("cat", "dog")),
    ],
)
def test_coco_keeps_its_class_ids_where_they_start_at_one_or_above(ids, classes):
    built = build(coco(document=coco_document(ids=ids)))
    assert built.schema["objects"].classes == classes
    assert scenes_of(built) == SCENES


def test_coco_may_have_any_order_text_ids_other_machines_paths_and_a_root_named_like_a_class():
    document = coco_document()
    for one in document["images"]:
        one.update(id=f"im{one['id']}", file_name=f"C:\\me\\images\\{one['file_name']}")
    for one in document["annotations"]:
        one["image_id"] = f"im{one['image_id']}"
    document["annotations"].reverse()
    for one in document["categories"]:
        one["supercategory"] = "dog"
    document["categories"].insert(0, {"id": 0, "name": "dog", "supercategory": "none"})
    photos("d/images")
    write(
        "d/all.json.gz",
        gzip.compress(json.dumps(dict(sorted(document.items())), indent=1).encode()),
    )
    built = build("d/all.json.gz")
    assert built.schema["objects"].classes == ("cat", "dog")
    assert scenes_of(built) == {name: own[::-1] for name, own in SCENES.items()}
    assert sorted(source_ids(built).values()) == ["1", "2", "3"]


def test_coco_accounts_for_objects_of_unlisted_images_and_classes_and_refuses_a_repeated_id():
    document = coco_document(dict.fromkeys("abc", SCENES["a"]))
    document["annotations"][0]["image_id"], document["annotations"][2]["category_id"] = 77, 9
    built = build(coco(document=document))
    assert [(one["id"], one["reason"]) for one in dropped(built)] == [
        ("2", "unknown_class"),
        ("0", "record_rejected"),
    ]
    assert '"77"' in rejects(built)[0]["message"]
    document["images"][1]["id"] = 1
    assert 'two of its images have the id "1"' in invalid(coco(document=document))


def test_yolo_mixes_boxes_and_polygons_and_runs_nothing_in_its_yaml():
    photos("d/train/images", "a")
    photos("d/valid/images", "b")
    config = "path: /home/x\ntrain: ../train/images\nval: ../valid/images\nnames: {0: no, 3: 010}\n"
    write("d/data.yaml", config + "download: !!python/object/apply:os.mkdir [ran]\n")
    write(
        "d/train/labels/a.txt",
        "\ufeff0 0.5 0.5 0.5 0.5\r\n\r\n3 0.1 0.1 0.6 0.1 0.1 0.9\r\n1 .5 .5 .1 .1\n3 0.5",
    )
    write("d/valid/labels/b.txt", "3.0\t0,5\t0,5\t1\t1\t0,93")
    built = build("d")
    assert scenes_of(built) == {"a": [("no", 15, 10, 45, 30), ("010", 6, 4, 36, 36)]}
    assert scenes_of(built, "val") == {"b": [("010", 0, 0, 60, 40)]}
    assert built.schema["objects"].classes == ("no", "", "", "010")
    assert [(one["line"], one["reason"]) for one in dropped(built)] == [
        (4, "unknown_class"),
        (5, "unreadable"),
    ]
    box, triangle = built.numpy(masks=True)[0]["objects"]["masks"]
    assert box.sum() == box[10:30, 15:45].sum() == 600 and abs(int(triangle.sum()) - 480) < 20
    assert "masks_from_boxes" in findings(built) and not os.path.exists("ran")
    assert not build("d", no_masks=True).schema["objects"].masks


def test_yolo_takes_keypoints_by_its_yaml_and_names_from_a_list_or_a_flag():
    photos("d", "a")
    write("d/a.txt", "1 0.5 0.5 0.5 0.5 0.25 0.5 2 0 0 0")
    write("d/data.yaml", "names: [cat, dog]\nkpt_shape: [2, 3]")
    points = build("d").numpy(keypoints=True)[0]["objects"]["keypoints"]
    assert points.tolist() == [[[15, 20, 2], [0, 0, 0]]]
    os.remove("d/data.yaml")
    write("d/a.txt", yolo_text(SCENES["a"]))
    assert "no_class_names" in findings(build("d"))
    assert scenes_of(build("d", classes={"objects": write("list", "cat\ndog")})) == {
        "a": SCENES["a"]
    }
    shutil.move("list", "d/classes.txt")
    assert scenes_of(build("d")) == {"a": SCENES["a"]}


def test_a_table_of_boxes_keeps_what_describes_the_image_and_names_its_class_on_request():
    photos("d/train")
    text = "image_id;farm;width;height;animal;score;bbox\n" + "".join(
        f"{name};f{name};{WIDTH};{HEIGHT};{c};0,{x + 1};[{x}, {y}, {r - x}, {b - y}]\n"
        for name, own in SCENES.items()
        for c, x, y, r, b in own
    )
    write("d/train.csv", text)
    assert "--target" in invalid("d/train.csv", box_format="xywh")
    built = build(
        "d/train.csv", box_format="xywh", target="animal", keep_unannotated=True, no_shuffle=True
    )
    assert scenes_of(built) == SCENES
    assert [one["farm"] for one in built.numpy()] == ["fa", "fb", None]
    assert '"score"' in findings(built)["box_values_left_out"]["message"]


def test_a_box_format_is_taken_only_if_no_other_fits():
    box_table(
        {"a": [("cat", 30, 20, 10, 8)], "b": [("dog", 20, 20, 8, 8)]}, header="image,label,x,y,w,h"
    )
    assert "--box_format xywh or --box_format center_xywh" in invalid("d")
    assert scenes_of(build("d", box_format="center_xywh"))["b"] == [("dog", 16, 16, 24, 24)]
    box_table(
        {"a": [("cat", 0.5, 0.5, 0.25, 0.5)], "b": [("dog", 0, 0, 0.5, 0.5)]},
        header="image,label,x,y,w,h",
    )
    built = build("d")
    assert scenes_of(built) == {"a": [("cat", 30, 20, 45, 40)], "b": [("dog", 0, 0, 30, 20)]}
    assert "rel_xywh" in findings(built)["box_format"]["message"]
    assert "Leave out the flag" in invalid(box_table(), box_format="xywh")


def hugging_face_objects(own):
    return {
        "id": list(range(len(own))),
        "bbox": [[x, y, r - x, b - y] for _, x, y, r, b in own],
        "category": [["dog", "cat"].index(name) for name, *_ in own],
    }


def test_hugging_faces_objects_come_from_parquet_and_from_metadata():
    photos("d")
    rows = [
        {
            "image_id": 7 * n,
            "image": {"bytes": Path(f"d/{name}.jpg").read_bytes(), "path": None},
            "objects": hugging_face_objects(own),
        }
        for n, (name, own) in enumerate(SCENES.items())
    ]
    label = {"_type": "ClassLabel", "names": ["dog", "cat"]}
    features = {"objects": {"_type": "Sequence", "feature": {"category": label}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), "train.parquet")
    built = build("train.parquet", no_shuffle=True)
    assert built.schema["objects"].classes == ("dog", "cat")
    first = built.numpy(box_format="xyxy")[0]["objects"]
    assert first["labels"].tolist() == [2, 1]
    assert first["boxes"].round(2).tolist() == [list(one[1:]) for one in SCENES["a"]]
    assert [one["image/source_id"] for one in built.numpy()] == ["0", "7", "14"]
    assert "objects.bbox" in build("train.parquet", layout="flat").schema

    lines = (
        json.dumps({"file_name": f"{k}.jpg", "objects": hugging_face_objects(v)})
        for k, v in SCENES.items()
    )
    write("d/metadata.jsonl", "\n".join(lines))
    assert scenes_of(build("d", classes={"objects": write("list", "dog\ncat")})) == SCENES


def test_lists_that_differ_in_length_reject_their_record():
    photos("d")
    given = {
        "a": {"bbox": [[1, 1, 9, 9]], "label": ["cat", "dog"]},
        "b": {"bbox": [[1, 1, 9, 9]], "label": ["cat"]},
    }
    lines = (json.dumps({"image": f"d/{k}.jpg", "things": v}) for k, v in given.items())
    built = build(write("t.jsonl", "\n".join(lines)), type="things=objects", box_format="xyxy")
    assert [one["reason"] for one in rejects(built)] == ["bad_annotation"]
    assert built.numpy()[0]["things"]["labels"].tolist() == [1]


def test_several_sets_are_a_question_unless_they_have_the_same_boxes():
    box_table(root=coco(root=yolo()))
    assert "same_annotations" in findings(build("d"))
    write("d/labels/b.txt", yolo_text(SCENES["a"]))
    assert "--layout yolo" in invalid("d")
    assert scenes_of(build("d", layout="yolo"))["b"] == SCENES["a"]
    assert scenes_of(build("d", layout="coco")) == SCENES
    shutil.copytree(f"{voc(root='e')}/Annotations", "e/Annotations_old")
    assert "both annotate" in invalid("e")
    assert scenes_of(build("e/Annotations_old")) == SCENES


def test_what_was_built_or_asked_for_as_plain_rows_or_classes_stays_so():
    box_table({"a": SCENES["a"]}, root="t")
    shutil.move("t/images/a.jpg", "t/a.jpg")
    assert build("t/boxes.csv", pack="box=xmin..ymax").splits["train"].num_records == 2
    build("t/boxes.csv", "out", layout="flat")
    again = build("t/boxes.csv", "out")
    assert "xmin" in again.schema and "annotations_not_read" in findings(again)
    write("places.csv", "file,xmin,ymin,xmax,ymax\nrome,1,2,3,4\noslo,5,6,7,8\n")
    assert "xmin" in build("places.csv").schema
    for label in "with_mask", "without_mask":
        write(f"faces/{label}/a.txt", "A face.")
        photos(f"faces/{label}")
    assert build("faces").schema["label"].classes == ("with_mask", "without_mask")


@pytest.mark.slow
def test_bccd_gives_the_same_boxes_from_its_xml_and_its_csv(data):
    whole, table = build(data / "bccd"), build(data / "bccd/boxes.csv")
    assert {split: n for split, (n, _) in counts(whole).items()} == {
        "train": 205,
        "val": 87,
        "test": 72,
    }
    assert {
        k: v for split in whole.splits for k, v in scenes_of(whole, split).items()
    } == scenes_of(table)
    assert (whole.manifest.objects.read, whole.manifest.objects.written) == (4888, 4886)
    assert sorted(one["source"][-9:-4] for one in dropped(whole)) == ["00338", "00343"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("coco-roboflow", {"train": (3, 45), "valid": (2, 13), "test": (2, 14)}),
        ("yolo", {"train": (6, 18), "val": (5, 24)}),
        ("yolo-seg", {"train": (6, 18), "val": (5, 24)}),
    ],
)
def test_public_sets_give_their_true_counts(data, name, expected):
    built = build(data / name)
    assert counts(built) == expected
    assert "pieces" not in built.schema["objects"].classes and not built.manifest.objects.dropped


@pytest.mark.parametrize(
    ("name", "objects", "pixels", "points"),
    [
        ("instances_train2017", 60, 619_531, 0),
        ("instances_val2017", 49, 380_666, 0),
        ("rle_val2017", 49, 380_666, 0),
        ("person_keypoints_train2017", 22, None, 62),
        ("person_keypoints_val2017", 20, None, 166),
    ],
)
def test_cocos_objects_equal_those_of_pycocotools(data, name, objects, pixels, points):
    built, oracle = build(file := data / f"coco/annotations/{name}.json"), COCO(file)
    records = list(built.numpy(masks=True, keypoints=bool(points), box_format="xywh"))
    assert (len(records), built.manifest.objects.written) == (8, objects)
    for record in records:
        ours, theirs = record["objects"], oracle.imgToAnns[int(record["image/source_id"])]
        assert ours["labels"].tolist() == [one["category_id"] for one in theirs]
        assert ours["is_crowd"].tolist() == [bool(one["iscrowd"]) for one in theirs]
        for at, one in enumerate(theirs):
            assert np.array_equal(ours["masks"][at], oracle.annToMask(one))
            assert np.allclose(
                [*ours["boxes"][at], ours["area"][at]], [*one["bbox"], one["area"]], atol=0.01
            )
            assert not points or np.allclose(
                ours["keypoints"][at].ravel(), one["keypoints"], atol=0.01
            )
    assert pixels in (None, sum(int(one["objects"]["masks"].sum()) for one in records))
    stored = (one["image/object/keypoint/visibility"].int64_list.value for one in examples(built))
    assert sum(np.count_nonzero(one) for one in stored) == points


def test_each_choice_that_cocos_folder_offers_builds(data):
    choices = invalid(data / "coco").splitlines()[1:]
    built = [build(shlex.split(line.partition("    (")[0])[1:]) for line in choices]
    assert [one.manifest.objects.written for one in built] == [109, 42, 49]


def test_keypoints_with_no_kpt_shape_do_not_pass_for_polygons():
    yolo({"a": []})
    write("d/labels/a.txt", "0 .5 .5 .4 .4 .4 .4 2 .6 .6 1\n")
    assert "kpt_shape: [2, 3]" in invalid("d")
    write("d/labels/a.txt", "0 .5 .5 .4 .4 .4 .4 0 0 .5 .45\n")
    assert "kpt_shape: [3, 2]" in findings(build("d"))["polygons_like_keypoints"]["message"]
    write("d/data.yaml", "names: [cat]\nkpt_shape: [3, 2]\n")
    assert scenes_of(build("d")) == {"a": [("cat", 18, 12, 42, 28)]}


def test_a_rotated_box_is_stored_as_the_one_around_it():
    scenes = {"a": [("cat", 10, 15, 30, 25)]}
    document = coco_document(scenes)
    document["annotations"][0]["attributes"] = {"rotation": 90}
    turn = (
        "<attributes><attribute><name>rotation</name><value>270.0</value></attribute></attributes>"
    )
    voc(scenes, "e")
    write("e/Annotations/a.xml", voc_xml(scenes["a"]).replace("</object>", f"{turn}</object>"))
    for dataset in build(coco(scenes, document=document)), build("e"):
        assert scenes_of(dataset) == {"a": [("cat", 15, 10, 25, 30)]}
        assert "boxes_rotated" in findings(dataset)


def test_a_stale_filename_and_a_folder_of_masks_are_each_named():
    voc()
    photo("d/JPEGImages/x.jpg")
    photo("d/SegmentationClass/a.png")
    write("d/Annotations/gone.xml", voc_xml(SCENES["b"], name="x.jpg"))
    found = findings(dataset := build("d", layout="voc", keep_unannotated=True))
    assert "gone.xml" in found["paired_by_filename"]["message"] and "masks_skipped" in found
    assert scenes_of(dataset).keys() == {*"abcx"}


def test_annotations_in_another_format_are_not_skipped_in_silence():
    photos("d")
    write("d/_annotations.txt", "a.jpg 1,1,9,9,0\n")
    assert "annotations_skipped" in findings(build("d"))
    assert "annotations_skipped" not in findings(build("d", layout="flat"))


def test_numbered_classes_may_be_decimals_or_missing_and_any_id_may_name_the_image():
    photos("d")
    rows = "a,2,1,1,9,9\na,2.0,2,2,9,9\nb,NA,1,1,9,9\nc,5,1,1,9,9\n"
    write("d/t.csv", "patientId,class,x1,y1,x2,y2\n" + rows)
    assert "--layout boxes" in invalid("d")
    dataset = build("d", layout="boxes")
    assert dataset.schema["objects"].classes == ("", "2", "", "", "5")
    assert [(one["line"], one["reason"]) for one in dropped(dataset)] == [(4, "unreadable")]


def test_the_summary_says_that_inputs_names_gave_the_splits():
    for split in "train", "val":
        photos(f"d/{split}")
        write(f"d/{split}.json", json.dumps(coco_document()))
    dataset = build(["d/train.json", "d/val.json"])
    assert counts(dataset) == {"train": (3, 3), "val": (3, 3)}
    assert "the inputs' names" in findings(dataset)["splits_found"]["message"]
