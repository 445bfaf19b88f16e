"""Folders of masks beside images give one grey PNG of class ids, or a mask for each object."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.annotated import photo, photos, scenes_of
from tests.harness import (
    build,
    examples,
    findings,
    image_bytes,
    invalid,
    noise,
    read,
    refused,
    rejects,
    write,
)

IDS = np.zeros((40, 60, 1), np.uint8)
IDS[5:20, 5:30], IDS[25:35, 40:55] = 1, 2
COLORS = np.array([[0, 0, 0], [255, 0, 0], [0, 128, 0]], np.uint8)


def stored(dataset, split="train"):
    """By the image's stem, as TensorFlow's own parser gives them. Each must be a grey PNG."""
    found = {}
    for one in examples(dataset, split):
        mask = Image.open(io.BytesIO(one["image/segmentation/class/encoded"].bytes_list.value[0]))
        assert (mask.format, mask.mode) == ("PNG", "L") and "image/encoded" in one
        found[Path(one["image/filename"].bytes_list.value[0].decode()).stem] = np.atleast_3d(mask)
    return found


def palette_png(ids):
    image = Image.fromarray(ids[..., 0])
    image.putpalette(COLORS.ravel().tolist())
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("train/{}.jpg", "train_masks/{}_mask.png"),
        ("{}.jpg", "{}_mask.png"),
        ("images/x/{}.jpg", "annotations/trimaps/x/{}.PNG"),
    ],
)
def test_masks_pair_with_their_images_by_name(image, mask):
    for number, name in enumerate("ab"):
        photo(f"d/{image.format(name)}")
        write(f"d/{mask.format(name)}", palette_png(IDS * number))
    built = build("d")
    assert not stored(built)["a"].any() and np.array_equal(stored(built)["b"], IDS)
    assert read(built)[0].keys() >= {"image", "mask", "path"}
    images, masks = next(iter(built.tf(batch_size=2, supervised=True, resize=(8, 8))))
    assert (images.shape, masks.shape) == ((2, 8, 8, 3), (2, 8, 8, 1))


def test_colours_become_ids_that_a_rebuild_keeps():
    photos("d/images", "ab")
    write("d/masks/a.png", image_bytes(COLORS[IDS[..., 0] % 2]))
    write("d/masks/b.png", image_bytes(COLORS[IDS[..., 0] * 0]))
    assert np.array_equal(stored(build("d", "out"))["a"], IDS % 2)
    write("d/masks/b.png", image_bytes(COLORS[IDS[..., 0]]))
    again = build("d", "out")
    assert again.schema["mask"].colors == ("#000000", "#ff0000", "#008000")
    assert np.array_equal(stored(again)["b"], IDS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labelmap.txt", "# label:color_rgb:parts:actions\nsky:0,0,0::\ncar:255,0,0::\n"),
        ("class_dict.csv", "name,r,g,b\nsky, 0, 0, 0\ncar, 255, 0, 0\n"),
        ("classes.txt", "#000000 sky\n#ff0000 car\n"),
    ],
)
def test_a_list_names_the_colours_and_others_are_ignored(name, text):
    photos("d/images", "a")
    write("d/masks/a.png", image_bytes(COLORS[IDS[..., 0]]))
    write(f"d/{name}", text)
    built = build("d")
    assert built.schema["mask"].classes == ("sky", "car")
    assert np.array_equal(stored(built)["a"], np.where(IDS == 2, 255, IDS))
    assert "#008000" in findings(built)["stray_ids"]["message"]


def test_black_and_white_masks_give_0_and_1_since_255_is_ignored():
    photos("d/images", "a")
    write("d/masks/a.png", image_bytes(IDS % 2 * 255))
    assert np.array_equal(stored(build("d"))["a"], IDS % 2)
    write("d/masks/a.png", image_bytes(with_void := np.where(IDS == 2, 255, IDS).astype("u1")))
    assert np.array_equal(stored(build("d"))["a"], with_void)


def test_stray_ids_are_found_by_a_list_or_along_edges():
    photos("d/images", "a")
    write("d/masks/a.png", image_bytes(IDS))
    assert "stray_ids" not in findings(build("d"))
    listed = build("d", classes={"mask": write("list", "sky\ncar")})
    assert '"2"' in findings(listed)["stray_ids"]["message"]
    smoothed = IDS * 2
    smoothed[4, 5:30] = 1
    write("d/masks/a.png", image_bytes(smoothed))
    assert '"1"' in findings(build("d"))["stray_ids"]["message"]


def test_a_lost_image_a_lost_mask_and_a_wrong_size_are_each_reported():
    photos("d/images", "abcde")
    for name in "abcf":
        write(f"d/masks/{name}.png", image_bytes(IDS[:9] if name == "c" else IDS))
    built = build("d", max_rejects=0.5)
    assert stored(built).keys() == {"a", "b"} and built.manifest.counts.skipped == 2
    assert [one["reason"] for one in rejects(built)] == ["mask_size", "missing_file"]


def test_two_folders_of_masks_are_a_question_that_the_input_answers():
    photos("d/JPEGImages", "a")
    write("d/SegmentationClass/a.png", image_bytes(IDS))
    write("d/SegmentationObject/a.png", image_bytes(IDS * 2))
    assert np.array_equal(stored(dataset := build("d"))["a"], IDS)
    assert "SegmentationObject" in findings(dataset)["files_skipped"]["message"]
    write("d/trimaps/a.png", image_bytes(IDS * 3))
    assert "--layout masks" in invalid("d")
    assert np.array_equal(stored(build("d/SegmentationClass", layout="masks"))["a"], IDS)


def test_cityscapes_and_deepglobe_pair_by_what_their_names_share():
    photo("d/leftImg8bit/train/ulm/ulm_01_leftImg8bit.png")
    for ending, ids in ("labelIds", IDS), ("instanceIds", IDS * 2):
        write(f"d/gtFine/train/ulm/ulm_01_gtFine_{ending}.png", image_bytes(ids))
    assert "both annotate" in invalid("d")
    dataset = build("d/gtFine/**/*_labelIds.png", layout="masks", path_root="d/leftImg8bit")
    assert np.array_equal(stored(dataset)["ulm_01_leftImg8bit"], IDS)
    photo("e/1_sat.jpg")
    write("e/1_mask.png", image_bytes(IDS))
    assert np.array_equal(stored(build("e"))["1_sat"], IDS)
    write("e/1_mask_1.png", image_bytes(IDS))
    assert "merge them" in invalid("e")


@pytest.mark.parametrize(
    ("above", "remedy"), [([""], "classes"), (["train/", "val/"], "splits/classes")]
)
def test_a_stray_mask_in_class_folders_is_asked_about(above, remedy):
    paths = [f"{top}{label}/{n}.png" for top in above for label in ("cat", "dog") for n in (1, 2)]
    for seed, path in enumerate(paths):
        write(f"d/{path}", image_bytes(noise(40, 60, seed=seed)))
    write(f"d/{above[0]}cat/1_mask.png", image_bytes(IDS))
    assert f"give --layout {remedy}," in invalid("d")
    plain = build("d", layout=remedy)
    assert list(plain.schema.classes()["label"]) == ["cat", "dog"]
    assert plain.manifest.counts.written == len(paths) + 1
    assert np.array_equal(stored(build("d", "out", layout="masks"))["1"], IDS)
    assert build("d", "out").manifest.counts.written == 1  # a rebuild is not asked again


def test_a_project_that_is_named_for_masks_may_hold_images_too():
    photo("masks/d/1.jpg")
    write("masks/d/1_mask.png", image_bytes(IDS))
    assert np.array_equal(stored(build("masks/d", layout="masks"))["1"], IDS)


def test_palettes_that_differ_are_refused_until_the_masks_are_rgb():
    photos("d/images", "ab")
    write("d/masks/a.png", palette_png(IDS))
    other = Image.fromarray(2 - IDS[..., 0])
    other.putpalette(COLORS[::-1].ravel().tolist())
    other.save("d/masks/b.png")
    assert "0 is #000000" in refused("d").message
    for path in Path("d/masks").iterdir():
        Image.open(path).convert("RGB").save(path)
    assert np.array_equal(*stored(build("d")).values())


def test_white_beside_other_values_warns_unless_it_is_plainly_the_ignored_id():
    photos("d/images", "ab")

    def built(first, second, **options):
        for name, values in ("a", first), ("b", second):
            write(f"d/masks/{name}.png", image_bytes(np.uint8(values)[IDS]))
        return build("d", **options)

    assert "white_is_ignored" in findings(built([0, 1, 1], [0, 255, 255]))
    assert "white_is_ignored" not in findings(built([0, 1, 255], [0, 255, 255]))
    assert "white_is_ignored" in findings(built([0, 128, 255], [0, 255, 255]))
    names = write("names.txt", "#000000 air\n#808080 edge\n#ffffff cell\n")
    dataset = built([0, 128, 255], [0, 255, 255], classes={"mask": names})
    assert np.array_equal(stored(dataset)["a"], IDS) and "white_is_ignored" not in findings(dataset)


def test_a_mask_that_was_drawn_on_the_raw_pixels_turns_with_them():
    tags = Image.Exif()
    tags[0x0112] = 6
    write("d/images/a.jpg", image_bytes(noise(40, 60), "JPEG", exif=tags))
    write("d/masks/a.png", image_bytes(IDS))
    assert np.array_equal(stored(build("d", coordinates="raw"))["a"], np.rot90(IDS, -1))


def test_a_mask_stays_one_through_a_function():
    photos("d/images", "a")
    write("d/masks/a.png", palette_png(IDS))
    built = build("d", transform=lambda row: row | {"mask": row["mask"].copy()}, resize="120x80")
    assert np.array_equal(stored(built)["a"], IDS.repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize(
    ("image", "mask"),
    [("{0}/images/{0}.png", "{}/masks/{}.png"), ("images/{}.png", "masks/{}/{}.png")],
)
def test_a_folder_of_masks_for_each_image_gives_objects(image, mask):
    for name in "ab":
        photo(f"d/{image.format(name)}")
        for number in 1, 2:
            write(f"d/{mask.format(name, number)}", image_bytes((number == IDS).astype("u1") * 255))
    os.remove(f"d/{mask.format('b', 1)}")
    boxes = [("object", 5, 5, 30, 20), ("object", 40, 25, 55, 35)]
    assert scenes_of(build("d")) == {"a": boxes, "b": boxes[1:]}


def test_the_public_masks_keep_every_pixel(data):
    built = build(data / "masks")
    masks = [one for split in ("train", "val") for one in stored(built, split).values()]
    assert (len(masks), sum(map(np.count_nonzero, masks))) == (11, 2_931_744)
    assert len({*np.concatenate(list(map(np.unique, masks)))}) == 38
    assert sum(map(bool, built.schema["mask"].classes)) == 130


@pytest.mark.slow
def test_each_nucleus_is_an_object_with_its_own_mask(data):
    for record in build(data / "nuclei").numpy(masks=True):
        files = sorted((data / "nuclei" / record["path"]).parents[1].glob("masks/*"))
        assert np.array_equal(
            record["objects"]["masks"], [np.asarray(Image.open(f)) > 0 for f in files]
        )
