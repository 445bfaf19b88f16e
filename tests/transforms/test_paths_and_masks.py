"""Tables that name files, paths that hold features, and segmentation masks."""

import io
import json
import os

import numpy as np
import pytest
from PIL import Image

from tests.harness import (
    build,
    column,
    findings,
    image_bytes,
    invalid,
    noise,
    read,
    rejects,
    same,
    table,
    write,
)

IDS = np.uint8([[0, 0, 7, 7], [0, 200, 200, 7]])


def png(image, **options):
    image.save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def with_palette(ids):
    image = Image.fromarray(ids).convert("P")
    image.putpalette(noise(256, 1).tobytes())
    return image


def masks(contents, shape=(2, 4), **options):
    write("photo.png", image_bytes(noise(*shape)))
    rows = "".join(f"photo.png,{write(f'{n}.png', one)}\n" for n, one in enumerate(contents))
    return table("image,m\n" + rows, type="m=mask", **options)


def test_a_mask_keeps_its_ids_however_it_was_saved():
    grey = Image.fromarray(IDS)
    np.save(array := io.BytesIO(), IDS.astype(int))
    forms = [grey, with_palette(IDS), grey.convert("RGB"), grey.convert("RGBA")]
    two = [png(Image.fromarray(IDS > 0)), png(with_palette(IDS % 3), bits=2)]
    dataset = masks([*map(png, forms), array.getvalue(), *two], image_encoding="jpeg")
    expected = [IDS] * 5 + [(IDS > 0).astype("u1"), IDS % 3]
    assert all(same(r["m"], ids[..., None]) for r, ids in zip(read(dataset), expected, strict=True))


def test_ids_past_255_widen_the_others_unscaled():
    deep = IDS.astype("u2") * 300
    first, second = read(masks([png(Image.fromarray(IDS)), png(Image.fromarray(deep))]))
    assert same(first["m"][..., 0], IDS.astype("u2")) and same(second["m"][..., 0], deep)


def test_colour_masks_are_kept_and_cannot_mix_with_a_palettes():
    colours = noise(2, 4)
    assert same(read(masks([image_bytes(colours)]))[0]["m"], colours)
    write("1.png", png(with_palette(IDS)))
    assert "Save them all alike" in invalid(write("t.csv", "m\n0.png\n1.png\n"), type="m=mask")


@pytest.mark.parametrize("mode", ["stretch", "crop", "pad", "shorter"])
def test_a_mask_is_resized_along_with_its_image_and_gets_no_new_id(mode):
    ids = np.kron(IDS, np.ones((20, 20), "u1"))
    write("photo.png", image_bytes(ids[..., None]))
    write("m.png", png(with_palette(ids)))
    (record,) = read(
        table("image,m\nphoto.png,m.png\n", type="m=mask", resize=30, resize_mode=mode)
    )
    assert set(np.unique(record["m"])) == {0, 7, 200}
    assert np.mean(np.abs(record["m"].astype(int) - record["image"]) < 50) > 0.93


def test_a_mask_of_another_size_is_a_reject_even_with_resize():
    dataset = masks([png(Image.fromarray(ids)) for ids in (IDS, IDS.T.copy())], resize=8)
    (reject,) = rejects(dataset)
    assert (reject["reason"], reject["line"]) == ("mask_size", 3) and "2 x 4" in reject["message"]


def test_the_public_masks_read_back(data):
    pairs = [
        (next(folder.parent.glob("images/*")), min(folder.iterdir()))
        for folder in sorted((data / "nuclei").rglob("masks"))
    ]
    dataset = table("image,m\n" + "".join(f"{a},{b}\n" for a, b in pairs), type="m=mask")
    assert len(pairs) == 10
    for record, (_, mask) in zip(read(dataset), pairs, strict=True):
        assert np.array_equal(record["m"][..., 0], np.asarray(Image.open(mask).convert("L")))


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("..\\photos\\train\\007.png", {}),
        ("train/007.png", {"path_root": "photos"}),
        ("007", {"path_template": "image=../photos/train/{}.png"}),
        ("007", {"path_template": "train/{}.png", "type": "image=image", "path_root": "photos"}),
    ],
)
def test_a_table_may_name_an_image_in_many_ways(cell, options):
    write("photos/train/007.png", image_bytes(noise(3, 3)))
    dataset = table(f"image,n\n{cell},1\n{cell.replace('7', '8')},2\n", "tables/t.csv", **options)
    assert same(read(dataset)[0]["image"], noise(3, 3))
    assert (
        rejects(dataset)[0]["reason"] == "missing_file"
        and "008.png" in rejects(dataset)[0]["message"]
    )


def test_a_template_may_make_a_new_column_and_leaves_the_id_out_of_the_inputs():
    write("cat/007.png", image_bytes(noise(3, 3)))
    dataset = table("id,pet\n007,cat\n", path_template="photo={pet}/{ID}.png", target="pet")
    assert read(dataset)[0]["id"] == "007" and dataset.schema.identifiers == ("id",)
    assert 'Did you mean "pet"' in invalid("t.csv", path_template="photo={pets}.png")
    assert "COLUMN={}.png" in invalid("t.csv", path_template="{}.png")


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_hugging_face_metadata_gives_its_columns(name):
    for n, path in enumerate(
        ["train/images/a.png", "train/images/b.png", "train/images/c.png", "test/a.png"]
    ):
        write(f"in/{path}", image_bytes(noise(2, 2, seed=n)))
    rows = {
        "train": [("images/b.png", "two", 2), ("./images/a.png", "one", 1), ("gone.png", "", 0)],
        "test": [("a.png", "x, y", 3)],
    }
    for split, own in rows.items():
        text = "file_name,text,n\n" + "".join(f'{a},"{b}",{c}\n' for a, b, c in own)
        objects = (dict(zip(("file_name", "text", "n"), row, strict=True)) for row in own)
        write(
            f"in/{split}/{name}",
            text if name.endswith("csv") else "\n".join(map(json.dumps, objects)),
        )
    dataset = build("in", "out", no_shuffle=True)
    assert list(dataset.schema) == ["image", "path", "text", "n"]
    assert (column(dataset, "text"), column(dataset, "n", "test")) == (["one", "two", None], [3])
    assert same(read(dataset)[1]["image"], noise(2, 2, seed=1))
    assert [(one["source"], one["reason"]) for one in rejects(dataset)] == [
        ("in/train/gone.png", "missing_file")
    ]
    assert "c.png" in findings(dataset)["not_in_metadata"]["message"]
    with open(f"in/test/{name}", "a") as file:
        file.write("\n")
    assert build("in", "out", no_shuffle=True).path != dataset.path


def test_parts_of_a_path_become_features():
    for path in ("AB/2023/a.csv", "NA/2024/b.csv"):
        write(f"in/{path}", "close\n1.5\n")
    dataset = build("in", path_pattern="{ticker}/{year}/*.csv", no_shuffle=True)
    assert (column(dataset, "ticker"), column(dataset, "year")) == (["AB", "NA"], [2023, 2024])
    assert "in/AB/2023/a.csv does not end like" in invalid("in", path_pattern="{x}/b.csv")
    assert '"close" by itself' in invalid("in", path_pattern="{close}.csv")


def test_an_images_name_may_hold_its_label():
    for n, name in enumerate(["dog.1", "cat.2"]):
        write(f"in/all/{name}.png", image_bytes(noise(2, 2, seed=n)))
    dataset = build("in", path_pattern="{label}.{id}.png", no_shuffle=True)
    assert dataset.schema.targets == ("label",) and dataset.schema["label"].classes == (
        "cat",
        "dog",
    )
    assert column(dataset, "id") == [2, 1]


def test_hive_folders_are_features_by_themselves():
    write("in/dt=2026-01-31/city=S%C3%A3o%20Paulo/part-0.csv", "n\n1\n")
    write("in/dt=2026-02-01/city=__HIVE_DEFAULT_PARTITION__/part-0.csv", "n\n2\n")
    write("in/_SUCCESS", "")
    for given in "in", "in/dt=*/*/*.csv", ["in/dt=2026-01-31", "in/dt=2026-02-01"]:
        dataset = build(given)
        found = sorted(
            (r["n"], str(r["dt"].astype("M8[us]"))[:10], r["city"]) for r in dataset.numpy()
        )
        assert found == [(1, "2026-01-31", "São Paulo"), (2, "2026-02-01", None)]


def test_odd_names_links_and_letter_case_are_followed():
    write("elsewhere/x.JPG", image_bytes(noise(8, 8), "PNG"))
    write("in/猫 [1]/deep/a (2).Jpeg", image_bytes(noise(8, 8, seed=1), "WEBP"))
    os.symlink("../elsewhere", "in/linked")
    dataset = build("in", no_shuffle=True)
    assert column(dataset, "path") == ["linked/x.JPG", "猫 [1]/deep/a (2).Jpeg"]
    assert dataset.schema["label"].classes == ("linked", "猫 [1]")


@pytest.mark.parametrize(("turn", "shape", "warns"), [(3, (2, 4), True), (6, (4, 2), False)])
def test_a_turn_of_the_image_that_the_masks_size_cannot_confirm_is_a_warning(turn, shape, warns):
    (exif := Image.Exif())[0x0112] = turn
    write("photo.jpg", image_bytes(noise(*shape), "JPEG", exif=exif))
    write("m.png", png(Image.fromarray(IDS)))
    assert ("mask_may_be_turned" in findings(table("i,m\nphoto.jpg,m.png", type="m=mask"))) == warns
