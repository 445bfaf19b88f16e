"""Images: what is stored, what is converted, and what is rejected."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.harness import (
    build,
    column,
    examples,
    findings,
    image_bytes,
    noise,
    read,
    rejects,
    same,
    write,
)
from transforms.media import geometry
from transforms.media.picture import picture_of

PHOTO = image_bytes(noise(96, 128), "JPEG", quality=90)


def images(*files, **options):
    for number, content in enumerate(files):
        write(f"in/{number}.jpg", content)
    return build("in", no_shuffle=True, **options)


def distance(left, right):
    return np.abs(np.asarray(left, float) - np.asarray(right, float)).mean()


def scene(width, height):
    x, y = np.meshgrid(np.linspace(0, 1, width), np.linspace(0, 1, height))
    return (np.dstack([x, y, (x < 0.3) & (y < 0.6)]) * 255).astype(np.uint8)


def turned(pixels, orientation, form="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return image_bytes(pixels, form, exif=exif, quality=95)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "bad_image"),
        (PHOTO[:40], "bad_image"),
        (PHOTO[:-300], "bad_image"),
        (PHOTO[:3000] + PHOTO[5000:], "bad_image"),
        (image_bytes(noise(20, 20))[:-30], "bad_image"),
        (
            image_bytes(noise(20, 20))[:-16] + b"\0\0\0\0" + image_bytes(noise(20, 20))[-12:],
            "bad_image",
        ),
        (b"<html>404</html>", "unsupported_image"),
        (PHOTO.replace(b"\x08\x00\x60\x00\x80", b"\x08\xf0\x00\xf0\x00"), "image_size"),
    ],
    ids=["empty", "header", "truncated", "cut", "png truncated", "png crc", "html", "huge"],
)
@pytest.mark.parametrize("resize", [None, "16x16"])
def test_a_bad_image_is_a_reject(content, reason, resize):
    dataset = images(PHOTO, content, resize=resize)
    assert [(r["source"], r["line"], r["reason"]) for r in rejects(dataset)] == [
        ("in/1.jpg", None, reason)
    ]
    assert column(dataset, "path") == ["0.jpg"]


def test_harmless_oddities_are_stored_as_they_are():
    table_at = PHOTO.index(b"\xff\xdb")
    odd = [
        PHOTO[:table_at] + b"\0\0\0" + PHOTO[table_at:],
        PHOTO + b"trailer",
        image_bytes(noise(9, 9)),
    ]
    dataset = images(*odd)
    assert [stored["image"].bytes_list.value[0] for stored in examples(dataset)] == odd
    assert [record["image"].shape for record in read(dataset)] == [(96, 128, 3)] * 2 + [(9, 9, 3)]


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("resize", [None, "20x30"])
def test_exif_rotation_is_applied(form, resize):
    files = [turned(scene(160, 96), orientation, form) for orientation in range(1, 9)]
    for record, file in zip(read(images(*files, resize=resize)), files, strict=True):
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
        assert distance(record["image"], upright.resize((20, 30) if resize else upright.size)) < 3


@pytest.mark.parametrize(
    ("mode", "reference"),
    [
        ("stretch", lambda image: image.resize((40, 30))),
        ("crop", lambda image: ImageOps.fit(image, (40, 30))),
        ("pad", lambda image: ImageOps.pad(image, (40, 30))),
        ("shorter", lambda image: ImageOps.cover(image, (30, 30))),
    ],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_each_resize_mode_matches_pillows(mode, reference, orientation):
    file = turned(scene(602, 301), orientation)
    dataset = images(file, resize="40x30", resize_mode=mode, image_encoding="png")
    expected = reference(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert dataset.schema["image"].shape == (expected.height, expected.width, 3)
    assert distance(read(dataset)[0]["image"], expected) < (8 if mode == "pad" else 2)


@pytest.mark.parametrize(("encoding", "start"), [("jpeg", b"\xff\xd8"), ("png", b"\x89PNG")])
def test_an_encoding_applies_to_every_image(encoding, start):
    files = [image_bytes(scene(32, 32), form) for form in ("PNG", "JPEG", "BMP")]
    dataset = images(*files, image_encoding=encoding)
    assert all(
        stored["image"].bytes_list.value[0].startswith(start) for stored in examples(dataset)
    )
    assert all(distance(record["image"], scene(32, 32)) < 5 for record in read(dataset))


@pytest.mark.parametrize("encoding", ["original", "raw"])
@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (4, "uint8"), (1, "uint16")])
def test_what_every_image_has_is_kept(channels, dtype, encoding):
    pixels = noise(5, 7, channels, dtype=dtype)
    assert same(read(images(image_bytes(pixels), image_encoding=encoding))[0]["image"], pixels)


@pytest.mark.parametrize("encoding", ["original", "raw"])
def test_a_mixed_set_becomes_8_bit_colour_and_says_so(encoding):
    color, grey = noise(2, 2), noise(2, 2, 1)
    clear = np.dstack([color, np.uint8([[0, 255], [0, 255]])])
    files = map(image_bytes, [color, grey, clear, grey.astype(np.uint16) * 257])
    dataset = images(*files, image_encoding=encoding)
    expected = [color, grey.repeat(3, 2), np.where(clear[..., 3:], color, 255), grey.repeat(3, 2)]
    assert all(same(r["image"], e) for r, e in zip(read(dataset), expected, strict=True))
    assert {"alpha_flattened", "depth_scaled"} <= findings(dataset).keys()


def test_a_table_names_images_and_may_lack_some():
    write("data/pics/a b.JPG", PHOTO)
    text = "file,n\npics/a b.JPG,1\n,2\npics\\a b.JPG,3\npics/gone.jpg,4\n"
    dataset = build(write("data/t.csv", text), no_shuffle=True)
    assert [r["file"] is None for r in read(dataset)] == [False, True, False]
    (reject,) = rejects(dataset)
    assert (reject["line"], reject["reason"]) == (5, "missing_file")
    assert '"pics/gone.jpg"' in reject["message"]


@pytest.mark.slow
def test_paths_that_start_late_in_a_table_are_still_followed():
    write("a.jpg", PHOTO)
    text = "n,file\n" + "".join(f"{n},\n" for n in range(3000)) + "0,a.jpg\n"
    assert build(write("t.csv", text), chunk_bytes=9999).schema["file"].kind == "image"


def test_names_of_files_that_are_not_there_stay_text_with_a_warning():
    dataset = build(write("t.csv", "file,n\na.jpg,1\n"))
    assert column(dataset, "file") == ["a.jpg"]
    assert findings(dataset)["paths_not_found"]["severity"] == "warning"


@pytest.mark.slow
def test_every_public_image_reads_alike_in_tensorflow_and_numpy(data):
    for folder, count, rejected in [
        ("pngsuite", 161, []),
        ("image-formats", 45, ["testorig12.jpg"]),
    ]:
        dataset = build(data / folder)
        assert [Path(reject["source"]).name for reject in rejects(dataset)] == rejected
        records = read(dataset)
        assert len(records) == count - len(rejected)
        for record in records:
            with Image.open(data / folder / record["path"]) as image:
                if not image.mode.startswith("I"):  # Pillow is no oracle for 16-bit grey
                    upright = ImageOps.exif_transpose(image).convert("RGBA")
                    white = Image.new("RGBA", upright.size, "white")
                    expected = Image.alpha_composite(white, upright).convert("RGB")
                    key16 = "transparency" in image.info and "16" in record["path"]
                    assert key16 or distance(record["image"], expected) < 3, record["path"]


def test_16_bit_colour_is_kept(data):
    import imagecodecs

    source = next(data.glob("pngsuite/**/basn2c16.png"))
    pixels = imagecodecs.png_decode(source.read_bytes())
    assert pixels.dtype == np.uint16 and (pixels % 257).any()
    for encoding in ("original", "raw"):
        assert same(read(build(source, image_encoding=encoding))[0]["image"], pixels)
    assert read(build(source, resize="8x8"))[0]["image"].dtype == np.uint16


@pytest.mark.parametrize("mode", ["stretch", "crop", "pad", "shorter"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_placement_moves_a_point_to_where_resizing_moves_its_pixels(mode, orientation):
    pixels = np.zeros((120, 200, 3), np.uint8)
    pixels[40:50, 70:80] = 255
    picture = picture_of(pixels)._replace(orientation=orientation)

    def centre(image):
        weights = image[..., 0] / image[..., 0].sum()
        return np.array([(weights * (at + 0.5)).sum() for at in np.indices(weights.shape)[::-1]])

    upright, resized = (geometry.shaped(picture, size, mode) for size in (None, (64, 48)))
    placed = geometry.Placement.of(upright.shape[1::-1], (64, 48), mode)
    assert placed.result == resized.shape[1::-1]
    assert placed.moved(centre(upright)) == pytest.approx(centre(resized), abs=0.1)
