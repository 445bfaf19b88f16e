"""Objects are checked, accounted for and moved with their pixels, and rebuilds keep their ids."""

import gc
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pycocotools import mask as coco_masks

from tests.annotated import (
    SCENES,
    coco,
    coco_document,
    dropped,
    photo,
    photos,
    scenes_of,
    source_ids,
    voc,
    voc_xml,
)
from tests.harness import (
    build,
    findings,
    finish,
    image_bytes,
    invalid,
    noise,
    refused,
    start,
    write,
)
from transforms.features.placed_objects import PlacedObjects
from transforms.media.outlines import BadOutline, from_rle

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def extent(pixels):
    rows, columns = np.nonzero(pixels)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


@pytest.mark.slow
@pytest.mark.parametrize("coordinates", ["upright", "raw"])
@pytest.mark.parametrize("mode", [None, "stretch", "crop", "pad", "shorter"])
@settings(max_examples=3)
@given(
    st.tuples(st.integers(4, 28), st.integers(4, 16), st.integers(36, 60), st.integers(24, 38)),
    st.tuples(st.integers(30, 90), st.integers(30, 90)),
)
def test_a_painted_rectangle_is_found_under_its_box_again(mode, coordinates, corners, size):
    """For all 8 orientations. So are its mask, and a green dot under its keypoint."""
    shutil.rmtree("d", ignore_errors=True)
    raw = np.zeros((40, 64, 3), np.uint8)
    raw[corners[1] : corners[3], corners[0] : corners[2], 0] = raw[17:21, 29:33, 1] = 255
    document = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "red"}]}
    for n in range(1, 9):
        file = write(f"d/{n}.png", image_bytes(raw, exif=exif(n)))
        seen = (
            raw if coordinates == "raw" else np.asarray(ImageOps.exif_transpose(Image.open(file)))
        )
        (x, y, right, bottom), dot = map(int, extent(seen[..., 0])), np.array(extent(seen[..., 1]))
        document["images"].append({"id": n, "file_name": f"{n}.png"})
        own = {"image_id": n, "category_id": 1, "bbox": [x, y, right - x, bottom - y]}
        own["segmentation"] = [[x, y, right, y, right, bottom, x, bottom]]
        document["annotations"].append(own | {"keypoints": [*(dot[:2] + dot[2:]) / 2, 2]})
    resize = {"resize": "{}x{}".format(*size), "resize_mode": mode} if mode else {}
    built = build(write("d/a.json", json.dumps(document)), coordinates=coordinates, **resize)
    assert built.manifest.objects.written == 8
    for again in None, (100, 120):
        for record in built.numpy(box_format="xyxy", masks=True, keypoints=True, resize=again):
            image, objects = record["image"] > 127, record["objects"]
            slack = 0.01 if not (mode or again) else 3 if mode and again else 1
            assert np.allclose(objects["boxes"][0], extent(image[..., 0]), atol=slack)
            assert np.allclose(objects["boxes"][0], extent(objects["masks"][0]), atol=slack)
            x, y, visibility = objects["keypoints"][0, 0]
            assert visibility == 2 and record["image"][int(y), int(x), 1] > 127


def test_a_crop_drops_what_it_cuts_off_and_hides_the_keypoints_there():
    document = coco_document({"a": [("cat", 0, 0, 8, 40), ("dog", 0, 0, 30, 20)]})
    document["annotations"][1].update(keypoints=[2, 2, 2, 20, 10, 1], area=300)
    built = build(coco("a", document=document), resize=20, resize_mode="crop")
    assert scenes_of(built) == {"a": [("dog", 0, 0, 10, 10)]}
    assert [one["reason"] for one in dropped(built)] == ["cropped_out"]
    objects = built.numpy(keypoints=True)[0]["objects"]
    assert objects["keypoints"].tolist() == [[[0, 0, 0], [5, 5, 1]]] and objects[
        "area"
    ].tolist() == [50]


def test_each_bad_box_is_dropped_with_its_file_and_reason_and_a_near_miss_is_clipped():
    bad = [
        (5, 5, 5, 9),
        (20, 5, 10, 9),
        (50, 5, 90, 9),
        (70, 5, 90, 9),
        ("", 1, 2, 3),
        (0.1, 0.2, 0.5, 0.6),
    ]
    good = [("cat", -1, 0, 61, 40.5), *[("dog", 1, 1, 9, 9)] * 2]
    built = build(voc({"a": [*good, *(("cat", *box) for box in bad)], "b": SCENES["a"]}))
    assert scenes_of(built)["a"] == [("cat", 0, 0, 60, 40), *good[1:]]
    reasons = ["no_area", "swapped_corners", "far_outside", "far_outside", "unreadable", "no_area"]
    assert [(one["source"], one["object"], one["reason"]) for one in dropped(built)] == [
        ("d/Annotations/a.xml", n, reason) for n, reason in enumerate(reasons, 4)
    ]
    assert vars(built.manifest.objects) == {"read": 11, "written": 5, "dropped": 6}
    assert "1 object" in findings(built)["boxes_clipped"]["message"]
    assert "1 object" in findings(built)["boxes_repeated"]["message"]
    assert scenes_of(build("d", clip_boxes=True))["a"][-1] == ("cat", 50, 5, 60, 9)


def test_a_build_that_would_drop_many_objects_is_refused_until_its_format_is_given():
    document = coco_document({"a": [("cat", 30, 20, 55, 35)] * 20})
    for one in document["annotations"]:
        one["bbox"] = [30, 20, 55, 35]
    outcome = refused(coco("a", document=document))
    assert "too_many_objects_dropped=1" in outcome.message and len(dropped(outcome)) == 20
    assert scenes_of(build("d", box_format="xyxy"))["a"][0] == ("cat", 30, 20, 55, 35)
    assert scenes_of(build("d", threshold="too_many_objects_dropped=1")) == {"a": []}


def test_a_list_of_classes_sets_the_ids_and_makes_others_unknown():
    built = build(voc(), classes={"objects": write("list", "bird\ndog")})
    assert built.schema["objects"].classes == ("bird", "dog")
    assert [(one["class"], one["reason"]) for one in dropped(built)] == [("cat", "unknown_class")]


def test_crowded_images_are_reported():
    built = build(voc({"a": [("cat", 0, 0, 1 + n / 2, 9) for n in range(100)], "b": SCENES["b"]}))
    assert "1 image" in findings(built)["crowded_images"]["message"]


@pytest.mark.parametrize(
    ("stated", "box", "options", "expected", "code"),
    [
        ((120, 80), (10, 10, 40, 30), {}, (5, 5, 20, 15), "boxes_rescaled"),
        ((120, 80), (10, 10, 40, 30), {"size_from": "image"}, (10, 10, 40, 30), None),
        ((100, 100), (10, 10, 40, 30), {}, (10, 10, 40, 30), "stated_size_ignored"),
        ((100, 100), (10, 10, 40, 30), {"size_from": "annotation"}, (6, 4, 24, 12), None),
        ((100, 100), (10, 10, 90, 90), {}, (6, 4, 54, 36), "boxes_rescaled"),
        ((30, 20), (10, 10, 50, 30), {}, (10, 10, 50, 30), "stated_size_ignored"),
    ],
)
def test_a_stated_size_that_differs_is_reported_with_what_was_done(
    stated, box, options, expected, code
):
    photo("d/a.jpg")
    write("d/a.xml", voc_xml([("cat", *box)], stated))
    built = build("d", **options)
    assert scenes_of(built) == {"a": [("cat", *expected)]}
    assert findings(built).keys() & {"boxes_rescaled", "stated_size_ignored"} == {code} - {None}


@pytest.mark.parametrize(
    ("orientation", "stated", "code"),
    [
        (6, (40, 60), None),
        (6, (60, 40), "stated_size_is_raw"),
        (3, (60, 40), "boxes_may_be_turned"),
    ],
)
def test_a_rotated_image_warns_unless_its_stated_size_shows_that_it_was_upright(
    orientation, stated, code
):
    write("d/a.jpg", image_bytes(noise(40, 60), "JPEG", exif=exif(orientation)))
    write("d/a.xml", voc_xml([("cat", 1, 2, 30, 35)], stated))
    built, codes = build("d"), {"stated_size_is_raw", "boxes_may_be_turned"}
    assert scenes_of(built) == {"a": [("cat", 1, 2, 30, 35)]}
    assert findings(built).keys() & codes == {code} - {None}
    assert not findings(build("d", coordinates="upright")).keys() & codes


@given(st.integers(1, 70), st.integers(1, 70), st.floats(0, 1), st.integers(0, 9))
def test_run_lengths_decode_as_pycocotools_encodes_them(height, width, share, seed):
    mask = (np.random.default_rng(seed).random((height, width)) < share**4).astype(np.uint8)
    rle = coco_masks.encode(np.asfortranarray(mask))
    assert np.array_equal(from_rle(json.dumps(rle | {"counts": rle["counts"].decode()})), mask)
    with pytest.raises(BadOutline):
        from_rle(json.dumps({"size": [height + 1, width], "counts": rle["counts"].decode()}))


def test_a_bad_outline_drops_only_its_object():
    document = coco_document({"a": [("cat", 0, 0, 30, 20)] * 4})
    outlines = (
        {"size": [2, 2], "counts": [1, 3]},
        [[0, 0, 1e9, 0, 9, 9]],
        [[1, 1], [0, 0, 30, 0, 30, 20, 0, 20]],
        [[1]],
    )
    for one, outline in zip(document["annotations"], outlines, strict=True):
        one["segmentation"] = outline
    built = build(coco("a", document=document))
    assert [one["reason"] for one in dropped(built)] == ["bad_mask", "bad_mask", "unreadable"]
    assert built.numpy(masks=True)[0]["objects"]["masks"].sum() == 600


def test_a_rebuild_keeps_class_ids_source_ids_and_splits():
    scenes = {f"m{n}": SCENES["a"] for n in range(8)}
    first = build(voc(scenes), "out", splits="train=0.5,test=0.5")
    assert finish(start("d", "out", splits="train=0.5,test=0.5")).status == "unchanged"
    ids = source_ids(first)
    voc({"a": [("ant", 1, 1, 9, 9)], "m1": SCENES["b"]})
    for path in "Annotations/m0.xml", "JPEGImages/m0.jpg":
        os.remove(f"d/{path}")
    for path in "Annotations/{}.xml", "JPEGImages/{}.jpg":
        os.rename("d/" + path.format("m2"), "d/" + path.format("z"))
    second = build("d", "out", splits="train=0.5,test=0.5")
    assert second.schema["objects"].classes == ("cat", "dog", "ant")
    ids["JPEGImages/z.jpg"], gone = ids.pop("JPEGImages/m2.jpg"), ids.pop("JPEGImages/m0.jpg")
    assert source_ids(second) == ids | {"JPEGImages/a.jpg": "9"}
    assert scenes_of(first, "test").keys() - {"m0", "m2"} == scenes_of(second, "test").keys() - {
        "a",
        "z",
    }
    voc({"m0": SCENES["a"]})
    assert source_ids(build("d", "out", splits="train=0.5,test=0.5"))["JPEGImages/m0.jpg"] == gone
    write("out/latest/index/source_ids.parquet", "damaged")
    assert "--force" in invalid("d", output="out", splits="train=0.5,test=0.5")


def test_a_rebuild_keeps_its_ids_when_the_input_renumbers():
    build(coco(document=coco_document(ids={"cat": 1, "dog": 3})), "out")
    built = build(coco(document=coco_document(ids={"dog": 1, "eel": 2, "cat": 3}, first=2)), "out")
    assert built.schema["objects"].classes == ("cat", "eel", "dog")
    assert scenes_of(built) == SCENES and sorted(source_ids(built).values()) == ["1", "2", "3"]
    assert {"class_ids_differ", "source_ids_differ"} <= findings(built).keys()


def test_an_edit_to_any_file_of_the_dataset_is_seen():
    build(f"{coco()}/annotations/all.json", "out")
    assert finish(start("d/annotations/all.json", "out")).status == "unchanged"
    photo("d/images/a.jpg", 120, 80)
    assert finish(start("d/annotations/all.json", "out")).status != "unchanged"


def test_stratify_puts_rare_classes_in_every_split():
    scenes = {str(n): SCENES["a"] for n in range(24)}
    scenes |= {f"{c}{n}": [*SCENES["a"], (c, 1, 1, 9, 9)] for c in "wxyz" for n in range(3)}
    built = build(voc(scenes), splits="train=0.8,val=0.1,test=0.1", stratify=True)
    for split in built.splits:
        assert {one[0] for own in scenes_of(built, split).values() for one in own} == {
            "cat",
            "dog",
            *"wxyz",
        }


def test_copies_are_dropped_with_their_objects_and_groups_and_folds_hold():
    voc({f"{video}_{n}": SCENES["a"] for video in "pqrs" for n in range(3)})
    shutil.copy("d/JPEGImages/p_0.jpg", "d/JPEGImages/p_1.jpg")
    built = build("d", deduplicate=True, path_pattern="{video}_*", group_by="video", folds=2)
    assert [one["reason"] for one in dropped(built)] == ["record_dropped"] * 2
    videos = [{name[0] for name in scenes_of(built, split)} for split in built.splits]
    assert len(videos) == 2 and not videos[0] & videos[1] and built.manifest.objects.written == 22
    write("d/Annotations/p_1.xml", voc_xml(SCENES["b"]))
    assert "conflicting_labels" in findings(build("d", deduplicate=True))


def test_a_join_and_a_saved_schema_work_on_objects():
    join = write("t.csv", "id,farm\na,north\nb,south\nc,north"), "stem=id"
    built = build(
        coco(document=coco_document(ids={"dog": 1, "cat": 4})), join=join, no_shuffle=True
    )
    assert [one["farm"] for one in built.numpy()] == ["north", "south", "north"]
    other = build(voc(root="e"), schema=build("d").path)
    assert other.schema["objects"].classes == ("dog", "", "", "cat") and scenes_of(other) == SCENES


def test_a_function_gets_upright_objects_and_what_it_returns_is_stored():
    def mirrored(row):
        for one in row["objects"]:
            one["xmin"], one["xmax"] = 60 - one["xmax"], 60 - one["xmin"]
            one["mask"], one["keypoints"][:, 0] = one["mask"][:, ::-1], 60 - one["keypoints"][:, 0]
        return row | {"image": ImageOps.mirror(row["image"])}

    document = coco_document(
        {"a": [("cat", 3, 4, 30, 20), ("dog", 1, 1, 1, 1)], "c": []}, {"dog": 1, "cat": 4}
    )
    document["annotations"][0].update(
        segmentation=[[3, 4, 30, 4, 30, 20, 3, 20]], keypoints=[5, 6, 2]
    )
    built = build(coco("ac", document=document), transform=mirrored, no_shuffle=True)
    assert scenes_of(built) == {"a": [("cat", 30, 4, 57, 20)], "c": []}
    objects = built.numpy(masks=True, keypoints=True)[0]["objects"]
    assert extent(objects["masks"][0]) == [30, 4, 57, 20] and objects["labels"].tolist() == [4]
    assert objects["keypoints"].round(2).tolist() == [[[55, 6, 2]]]
    assert vars(built.manifest.objects) == {"read": 2, "written": 1, "dropped": 1}


@pytest.mark.parametrize(
    "objects_of",
    [
        lambda own: [{"label": name, "bbox": box} for name, *box in own],
        lambda own: {
            "boxes": np.array([x[1:] for x in own]).reshape(-1, 4),
            "labels": [x[0] for x in own],
        },
        lambda own: [dict(zip(("class", "x1", "y1", "x2", "y2"), one, strict=True)) for one in own],
    ],
)
def test_a_function_may_make_objects_for_plain_images(objects_of):
    def annotated(row):
        return row | {"objects": objects_of(SCENES[Path(row["path"]).stem])}

    photos("images")
    assert scenes_of(build("images", transform=annotated, box_format="xyxy")) == SCENES


def test_no_cycle_holds_a_batch_once_its_objects_are_counted():
    gc.collect()
    gc.disable()
    try:
        build(voc())
        assert not [one for one in gc.get_objects() if type(one) is PlacedObjects]
    finally:
        gc.enable()
