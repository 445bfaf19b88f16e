"""Images and masks keep their values, and what is left out or blurred gets a warning."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from tests.harness import build, findings, image_bytes, noise, read, rejects, same, write

GREY = np.uint16([[0, 1, 2, 3], [100, 500, 1000, 1023]]).repeat(4, 0).repeat(2, 1)[..., None]
COLOR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
IDS = (GREY % 7).astype(np.uint8)
SUBFILE, BITS, COMPRESSION, PHOTOMETRIC, PLANAR, EXTRA, FORMAT = 254, 258, 259, 262, 284, 338, 339


def tiff(*pages, order="<"):
    """A TIFF of (pixels, tags) pages, in forms that Pillow does not write."""
    file = bytearray(b"II*\0\0\0\0\0" if order == "<" else b"MM\0*\0\0\0\0")
    link = 4
    for pixels, own in pages:
        height, width, bands = pixels.shape
        tags = {256: width, 257: height, BITS: 8 * pixels.itemsize, 277: bands, COMPRESSION: 1}
        tags |= {PHOTOMETRIC: 1 if bands == 1 else 2, FORMAT: 1 + (pixels.dtype.kind == "i"), **own}
        strip = pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
        if tags[BITS] % 8:
            bits = pixels.reshape(-1, 1) >> np.arange(tags[BITS])[::-1] & 1
            strip = np.packbits(bits).tobytes()
        strip = zlib.compress(strip) if tags[COMPRESSION] == 8 else strip
        tags |= {273: len(file), 279: len(strip)}
        file += strip + bytes(len(strip) % 2)
        struct.pack_into(f"{order}I", file, link, len(file))
        file += struct.pack(f"{order}H", len(tags))
        for tag, value in sorted(tags.items()):
            file += struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0)
        link = len(file)
        file += bytes(4)
    return bytes(file)


def netpbm(pixels, top, plain=False):
    height, width, bands = pixels.shape
    head = f"P{(2 if plain else 5) + (bands == 3)}\n# made up\n{width} {height}\n{top}\n".encode()
    if plain:
        return head + " ".join(map(str, pixels.flat)).encode()
    return head + pixels.astype(">u2" if top > 255 else "u1").tobytes()


def jpeg2000(pixels, bits, form="jp2"):
    pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    return imagecodecs.jpeg2k_encode(pixels, 0, codecformat=form, bitspersample=bits, planar=False)


def avif(pixels, bits):
    pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    return imagecodecs.avif_encode(pixels, 100, bitspersample=bits, speed=10)


def animation(form, count=4, **options):
    first, *rest = (Image.fromarray(IDS[..., 0] + 40 * n) for n in range(count))
    first.save(file := io.BytesIO(), form, save_all=True, append_images=rest, **options)
    return file.getvalue()


def as_image(*files, **options):
    for number, content in enumerate(files):
        write(f"in/{number}.tif", content)
    return build("in", no_shuffle=True, **options)


def as_mask(*files, **options):
    names = [write(f"{number}.tif", content) for number, content in enumerate(files)]
    source = write("t.csv", "\n".join(["m", *names]))
    return build(source, type="m=mask", no_shuffle=True, **options)


EXACT = {
    "jp2 grey 16": (jpeg2000(GREY * 64, 16), GREY * 64),
    "jp2 grey 12": (jpeg2000(GREY * 4, 12), GREY * 4),
    "jp2 grey 9": (jpeg2000(GREY // 2, 9), GREY // 2),
    "jp2 grey 4": (jpeg2000(IDS, 4), IDS),
    "jp2 signed": (jpeg2000(GREY.astype("i2"), 16), GREY),
    "j2k grey 12": (jpeg2000(GREY, 12, "j2k"), GREY),
    "jp2 colour 16": (jpeg2000(COLOR * 4, 16), COLOR * 4),
    "avif grey 10": (avif(GREY, 10), GREY),
    "avif colour 10": (avif(COLOR, 10), COLOR),
    "avif colour 12": (avif(COLOR * 4, 12), COLOR * 4),
    "avif sequence": (avif(np.stack([COLOR, COLOR // 2, COLOR // 3]), 10), COLOR),
    "pgm 4095": (netpbm(GREY * 4, 4095), GREY * 4),
    "pgm 100": (netpbm(IDS, 100), IDS),
    "pgm plain": (netpbm(GREY, 1023, plain=True), GREY),
    "ppm 100": (netpbm(COLOR % 100, 100), (COLOR % 100).astype("u1")),
    "ppm 4095": (netpbm(COLOR, 4095), COLOR),
    "tiff 12": (tiff((GREY * 4, {BITS: 12})), GREY * 4),
    "tiff signed 8": (tiff((IDS.astype("i1"), {})), IDS),
    "tiff signed 16": (tiff((GREY.astype("i2"), {})), GREY),
    "tiff big-endian": (tiff(((GREY % 100).astype("i2"), {COMPRESSION: 8}), order=">"), GREY % 100),
    "tiff planar grey": (tiff((GREY, {PLANAR: 2})), GREY),
    "tiff colour 16": (tiff((COLOR, {})), COLOR),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXACT)
def test_an_image_of_any_depth_keeps_its_values(name):
    content, pixels = EXACT[name]
    assert same(read(as_image(content))[0]["image"], pixels)


def test_a_mask_of_any_depth_keeps_its_ids():
    cases = [case for case in EXACT.values() if case[1].shape[-1] == 1]
    cases += [
        (tiff((IDS, {BITS: 4})), IDS),
        (tiff((IDS % 4, {BITS: 2, PHOTOMETRIC: 0})), IDS % 4),
        (tiff((IDS % 2, {BITS: 1, PHOTOMETRIC: 0})), IDS % 2),
        (tiff((IDS, {PHOTOMETRIC: 0})), IDS),
        (tiff((GREY.repeat(3, 2), {})), GREY),
    ]
    files, ids = zip(*cases, strict=True)
    assert [r["m"].tolist() for r in read(as_mask(*files))] == [one.tolist() for one in ids]


NEGATIVE = IDS.astype("i1") - 1


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (tiff((NEGATIVE, {})), NEGATIVE),
        (jpeg2000(NEGATIVE.astype("i2"), 12), NEGATIVE.astype("i2")),
        (tiff((noise(8, 8, 4), {EXTRA: 0})), noise(8, 8, 4)),
        (tiff((GREY.repeat(4, 2), {PHOTOMETRIC: 5})), GREY.repeat(4, 2)),
    ],
    ids=["negative tiff", "negative jp2", "infrared band", "cmyk 16"],
)
def test_values_that_no_image_holds_are_rejected_and_kept_as_an_array(content, values):
    (reject,) = rejects(as_image(image_bytes(IDS), content))
    assert reject["source"] == "in/1.tif" and "Save it as a .npy file" in reject["message"]
    assert len(rejects(as_mask(image_bytes(IDS), content))) == 1
    write("arrays/1.npy", values)
    assert same(read(build("arrays", array_records="files"))[0]["array"], values)


def test_a_damaged_pgm_is_a_reject():
    files = netpbm(GREY, 4095)[:-3], netpbm(GREY, 1000), netpbm(GREY, 1023, plain=True)[:-9]
    for content in files:
        assert [r["reason"] for r in rejects(as_image(image_bytes(IDS), content))] == ["bad_image"]


@pytest.mark.parametrize("options", [{}, {"image_encoding": "raw"}, {"image_encoding": "jpeg"}])
def test_among_8_bit_images_a_deeper_one_is_scaled_from_its_own_white(options):
    light = np.full((8, 8, 3), 800, np.uint16)
    dataset = as_image(
        image_bytes(noise(8, 8)), avif(light, 10), netpbm(light * 4, 4095), **options
    )
    assert [set(record["image"].flat) for record in read(dataset)[1:]] == [{199}] * 2
    assert "2 images" in findings(dataset)["depth_scaled"]["message"]


def test_resizing_stays_within_an_images_range():
    assert read(as_image(netpbm(GREY, 1023), resize=32))[0]["image"].max() == 1023


@pytest.mark.parametrize("form", ["TIFF", "GIF", "WEBP", "PNG", "AVIF", "PPM"])
def test_further_pages_and_frames_get_a_warning(form):
    exact = {"WEBP": {"lossless": True}, "AVIF": {"quality": 100}, "GIF": {"optimize": False}}
    content = netpbm(IDS, 255) * 4 if form == "PPM" else animation(form, **exact.get(form, {}))
    for dataset, name in (as_image(content), "image"), (as_mask(content), "m"):
        found = findings(dataset)["frames_left_out"]
        assert found["severity"] == "warning"
        assert f"3 of 4 {'pages' if form == 'TIFF' else 'frames'} are left out" in found["message"]
        assert same(read(dataset)[0][name][..., :1], IDS)


def test_a_cached_image_still_gets_the_warning():
    as_image(animation("TIFF"), output="out")
    write("in/more.png", image_bytes(IDS))
    message = findings(build("in", "out"))["frames_left_out"]["message"]
    assert "1 image, such as at in/0.tif, where 3 of 4 pages" in message


def test_thumbnails_and_previews_are_not_pages():
    page, small = (IDS, {}), (IDS[::2, ::2], {SUBFILE: 1})
    clear = (IDS % 2, {SUBFILE: 4, BITS: 1, PHOTOMETRIC: 4})
    dataset = as_image(tiff(page, small, clear), tiff(small, page), animation("MPO", 2))
    assert "frames_left_out" not in findings(dataset)
    assert [same(record["image"], IDS) for record in read(dataset)[:2]] == [True, True]


def test_an_animation_that_is_cut_off_later_still_gives_its_first_frame():
    whole = animation("GIF")
    dataset = as_image(*(whole[:-cut] for cut in range(1, 120, 7)))
    assert not rejects(dataset) and all(same(r["image"][..., :1], IDS) for r in read(dataset))


@pytest.mark.parametrize(
    "function",
    [
        lambda record: record,
        lambda record: record | {"width": record["image"].width},
        lambda record: {"pixels": np.asarray(record["image"])},
    ],
    ids=["untouched", "looked at", "consumed"],
)
def test_pages_that_a_function_does_not_get_are_counted_once(function):
    message = findings(as_image(animation("TIFF"), transform=function))["frames_left_out"][
        "message"
    ]
    assert "of 1 image, " in message and "3 of 4 pages" in message


def test_a_function_gets_deep_grey_exactly_and_deep_colour_with_a_warning():
    def pixels(record):
        return {"x": np.atleast_3d(record.get("image", record.get("array")))}

    grey = as_image(netpbm(GREY, 4095), transform=pixels)
    assert same(read(grey)[0]["x"], GREY) and "transform_got_8_bits" not in findings(grey)
    color = as_image(avif(COLOR, 10), transform=pixels)
    assert read(color)[0]["x"].max() == 255 and "transform_got_8_bits" in findings(color)
    write("arrays/0.npy", COLOR)
    assert same(read(build("arrays", array_records="files", transform=pixels))[0]["x"], COLOR)


def pair(picture, **options):
    write("x.png", image_bytes(IDS))
    write("y.png", image_bytes(picture))
    return build(write("t.csv", "x,y\nx.png,y.png\n"), **options)


@pytest.mark.parametrize(
    "ids", [IDS * 30, GREY, (COLOR % 256).astype("u1")], ids=["8", "16", "rgb"]
)
def test_a_flat_target_that_resizing_blurs_gets_a_warning_whose_cure_works(ids):
    found = findings(pair(ids, target="y", resize=5))["blurred_target"]
    assert (found["severity"], found["feature"]) == ("warning", "y")
    assert "--type y=mask" in found["message"]
    cured = pair(ids, target="y", resize=5, type="y=mask")
    assert "blurred_target" not in findings(cured)
    assert set(read(cured)[0]["y"].flat) <= set(ids.flat)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (noise(8, 8, 1), {"resize": 5}),
        (IDS * 0, {"resize": 5}),
        (IDS, {}),
        (IDS, {"resize": "8x12", "resize_mode": "pad"}),
    ],
    ids=["photo", "blank", "not resized", "only padded"],
)
def test_other_targets_get_no_warning_of_blur(target, options):
    assert "blurred_target" not in findings(pair(target, target="y", **options))


def test_the_warning_of_blur_follows_the_target_whatever_is_cached():
    pair(IDS, output="out", resize=5)
    for target in "y", "x", "y":
        dataset = build("t.csv", "out", resize=5, target=target)
        assert findings(dataset)["blurred_target"]["feature"] == target
