"""The doctor, on files that TensorFlow wrote and messages that TensorFlow gave."""

import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pipelines.doctor import main
from tests.foreign import claim, feature, offsets, overwrite, photo, write_records
from tests.harness import build, image_bytes, noise, same, write

Fixed = tf.io.FixedLenFeature
MAP = tf.data.Dataset.map
RANDOM = np.random.default_rng(0)


@pytest.fixture
def doctor(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == status
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in arguments else out

    return run


def run_code(source):
    """The records that the program reads."""
    Path("reader.py").write_text(source, encoding="utf-8")  # AutoGraph wants the source
    scope = {"__name__": "reader"}
    exec(compile(source, "reader.py", "exec"), scope)
    return list(scope["dataset"])


@pytest.fixture(autouse=True)
def _no_autograph(monkeypatch):
    """It would only cost time, and one test runs a program as it stands."""
    convert = tf.autograph.experimental.do_not_convert
    monkeypatch.setattr(tf.data.Dataset, "map", lambda data, f: MAP(data, convert(f)))


def by_name(result):
    return {one["name"]: one for one in result["features"]}


def failure(path, spec, then=lambda example: None, compression=""):
    """TensorFlow's message on reading the file so."""
    with pytest.raises(tf.errors.OpError) as caught:
        for record in tf.data.TFRecordDataset(path, compression):
            then(tf.io.parse_single_example(record, spec) if spec else record)
    return str(caught.value)


def mended(path, spec, explanation):
    """Each record, read with the lines that the doctor gave."""
    entries = [line for line in explanation["lines"] if line.endswith(",")]
    spec = spec | eval("{" + "".join(entries) + "}")
    for record in tf.data.TFRecordDataset(path):
        scope = {"tf": tf, "example": tf.io.parse_single_example(record, spec)}
        exec("\n".join(line for line in explanation["lines"] if line not in entries), scope)
        yield scope


def explained(doctor, path, message, status=0):
    (explanation,) = doctor(path, "--error", message, "--json", status=status)["explanations"]
    return explanation


def test_it_sees_types_lengths_presence_and_what_bytes_hold(doctor):
    def record(n):
        array = io.BytesIO()
        np.save(array, np.full((2, 3), n, np.uint32))
        return {
            "id": n,
            "xy": [0.5, 1.5],
            "tokens": [1] * (n + 1),
            "name": f"né {n}".encode(),
            "jpeg": image_bytes(noise(8 + n, 6), "JPEG"),
            "tensor": tf.io.serialize_tensor(np.ones((n + 1, 2))).numpy(),
            "npy": array.getvalue(),
        } | ({"rare": image_bytes(noise(2, 2))} if n == 1 else {})

    write_records("a/x.tfrecord", map(record, range(3)), "ZLIB")
    write_records("a/unnamed", map(record, range(2)), "GZIP")
    write("a/notes.txt", "not records")
    result = doctor("a", "--json", "--code")
    files = [(f["compression"], f["format"], f["records"]) for f in result["files"]]
    assert files == [("gzip", "Example", 2), ("zlib", "Example", 3)]
    assert [finding["code"] for finding in result["findings"]] == ["mixed_compression"]
    assert {
        name: (f["types"], f["length"], f["present"], f["holds"], f.get("shape"))
        for name, f in by_name(result).items()
    } == {
        "id": (["int64"], [1, 1], 5, None, None),
        "xy": (["float32"], [2, 2], 5, None, None),
        "tokens": (["int64"], [1, 3], 5, None, None),
        "name": (["bytes"], [1, 1], 5, "text", None),
        "jpeg": (["bytes"], [1, 1], 5, "image", [None, 6, 3]),
        "tensor": (["bytes"], [1, 1], 5, "tensor", [None, 2]),
        "npy": (["bytes"], [1, 1], 5, "npy", [2, 3]),
        "rare": (["bytes"], [1, 1], 2, "image", [2, 2, 3]),
    }
    assert "JPEG image, uint8 [?, 6, 3]" in doctor("a/*")
    last = run_code(result["code"])[4]
    assert last["jpeg"].shape == (10, 6, 3) and last["rare"].shape == (0,)
    assert same(last["tensor"].numpy(), np.ones((3, 2)))
    assert same(last["npy"].numpy(), np.full((2, 3), 2, np.uint32))


ARRAYS = {
    "float64": [
        RANDOM.normal(size=500),
        RANDOM.integers(0, 256, 500),
        np.float32(RANDOM.random(500)),
    ],
    "float32": [
        RANDOM.normal(size=500),
        RANDOM.integers(0, 256, 500),
        RANDOM.random((250, 2)) * [1, 900],
    ],
    "float16": [RANDOM.normal(size=500)],
    "int64": [RANDOM.integers(0, 30000, 500), RANDOM.integers(-5, 5, 500)],
    "int32": [RANDOM.integers(0, 30000, 500), RANDOM.integers(0, 2, 500)],
    "uint16": [RANDOM.integers(0, 4096, 500)],
    "int16": [RANDOM.normal(size=500) * 900],
    "uint8": [
        photo(24, 24),
        RANDOM.integers(0, 2, 800) * 255,
        np.dstack([photo(24, 24), np.full((24, 24), 255)]),
    ],
}


@pytest.mark.parametrize(("dtype", "n"), [(d, n) for d in ARRAYS for n in range(len(ARRAYS[d]))])
def test_a_raw_arrays_dtype_shows_in_its_values(doctor, dtype, n):
    path = write_records("t", [{"x": ARRAYS[dtype][n].astype(dtype).tobytes()}])
    assert by_name(doctor(path, "--json"))["x"]["guesses"][0]["dtype"] == dtype


@pytest.mark.parametrize("data", [bytes(4096), RANDOM.bytes(4096), np.float32([1, 2]).tobytes()])
def test_it_says_when_the_values_do_not_tell(doctor, data):
    assert "Cannot be sure of the dtype" in doctor(write_records("t", [{"x": data}]))


@pytest.mark.parametrize("shape", [(60, 80, 3), (80, 60, 3), (48, 100, 1)])
def test_a_photos_shape_shows_in_its_rows(doctor, shape):
    path = write_records("t", [{"x": photo(*shape).tobytes()}])
    found = by_name(doctor(path, "--json"))["x"]
    assert found["guesses"][0] == {"dtype": "uint8", "shape": [n for n in shape if n > 1]}
    assert not found["shape_is_clear"]


def test_sizes_come_from_the_features_beside_an_array_only_if_every_record_agrees(doctor):
    arrays = [RANDOM.normal(size=(n, 7, 2)).astype("float32") for n in (5, 9)]
    records = [{"x": a.tobytes(), "x/shape": list(a.shape)} for a in arrays]
    read = run_code(doctor(write_records("t", records), "--code"))
    assert all(same(r["x"].numpy(), a) for r, a in zip(read, arrays, strict=True))
    write_records("t", [*records, records[0] | {"x/shape": [1, 2, 3]}])
    assert "but not at t, record 2" in doctor("t")
    assert [r["x"].shape for r in run_code(doctor("t", "--code"))] == [(70,), (126,), (70,)]


NAMES = st.text(st.characters(codec="utf-8"), max_size=6) | st.sampled_from(
    ['"""', "a\\", "x\nimport os", "class", "image/encoded", "{0}", "example", "é\u2028"]
)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(NAMES, min_size=4, max_size=4, unique=True))
def test_the_program_runs_whatever_the_names(doctor, names):
    array = np.arange(100, dtype=np.float32)
    first = dict(zip(names, [7, array.tobytes(), image_bytes(noise(2, 2)), 1], strict=True))
    second = {names[0]: 8, names[1]: array.tobytes(), names[3]: b"another type"}
    path = write_records('it\'s "a"\n[file]', [first, second])
    records = run_code(doctor(path, "--code"))
    assert [int(record[names[0]]) for record in records] == [7, 8]
    assert same(records[1][names[1]].numpy(), array)


def test_the_command_needs_neither_beam_nor_tensorflow_and_its_program_stands_alone():
    for n in range(9):
        write_records(f"d[1]/{n}.tfrecord", [{"x": image_bytes(noise(2, 3))}])
    line = [sys.executable, "-X", "importtime", "-m", "pipelines.doctor", "d[1]", "--code"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=100, check=True)
    assert "apache_beam" not in done.stderr and "tensorflow" not in done.stderr
    assert "glob" in done.stdout
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tf.data.Dataset, "map", MAP)
        assert [record["x"].shape for record in run_code(done.stdout)] == [(2, 3, 3)] * 9


def test_records_that_are_tensors_and_not_examples_are_no_damage(doctor):
    path = write_records("t", [tf.io.serialize_tensor([n, 2]).numpy() for n in range(2)])
    assert "not Examples. They hold: serialized tensor, int32 [2]" in doctor(path)
    assert [record.numpy().tolist() for record in run_code(doctor(path, "--code"))] == [
        [0, 2],
        [1, 2],
    ]


def test_one_photo_reshaped_with_anothers_size(doctor):
    photos = [np.tile(photo(599, 891), (3, 3, 1)), photo(240, 320)]
    path = write_records(
        "t", [{"height": p.shape[0], "width": p.shape[1], "image_raw": p.tobytes()} for p in photos]
    )
    spec = {
        "image_raw": Fixed([], tf.string),
        **dict.fromkeys(("height", "width"), Fixed([], tf.int64)),
    }
    message = failure(
        path, spec, lambda e: tf.reshape(tf.io.decode_raw(e["image_raw"], tf.uint8), [240, 320, 3])
    )
    assert "14410143 values, but the requested shape has 230400" in message
    explanation = explained(doctor, path, message)
    assert "at t, record 0, and 230,400 at t, record 1" in explanation["cause"]
    for scope, pixels in zip(mended(path, spec, explanation), photos, strict=True):
        assert same(scope["example"]["image_raw"].numpy(), pixels)


def test_a_float64_array_decoded_as_float32(doctor):
    target, spec = RANDOM.normal(size=(1, 896, 1643)), {"target": Fixed([], tf.string)}
    path = write_records("t", [{"target": target.tobytes(), "image": np.float32(target).tobytes()}])
    message = failure(
        path, spec, lambda e: tf.reshape(tf.io.decode_raw(e["target"], tf.float32), target.shape)
    )
    short = "2944256 values, but the requested shape has 1472128"
    assert short in message
    assert '"target" holds float64 and was decoded as float32' in doctor(path, "--error", short)
    (scope,) = mended(path, spec, explained(doctor, path, message))
    assert same(scope["example"]["target"].numpy(), target.ravel())


def test_fourteen_packed_columns_read_as_a_scalar(doctor):
    path = write_records("t", [{"features": [n / 2 for n in range(14)], "label": 1.0}])
    spec = {"features": Fixed([], tf.float32)}
    batched = failure(path, None, lambda record: tf.io.parse_example([record], spec))
    assert "Number of float values != expected" in batched
    for message in (batched, failure(path, spec), "Number of float values != expected"):
        explanation = explained(doctor, path, message)
        assert '"features" has 14 float32 values in each record' in explanation["cause"]
        (scope,) = mended(path, spec, explanation)
        assert scope["example"]["features"].shape == [14]


@pytest.mark.parametrize(
    "message",
    [
        "ValueError: features should be a dictionary of `Tensor`s. Given type: <class 'Tensor'>",
        "ValueError: Feature PetalLength is not in features dictionary.",
    ],
)
def test_four_packed_columns_needed_by_name(doctor, message):
    path = write_records("t", [{"features": [5.0, 3.5, 1.5, 0.25], "label": 0}])
    explanation = explained(doctor, path, message)
    assert '"features" packs 4 values' in explanation["cause"]
    (scope,) = mended(path, {}, explanation)
    assert [float(value) for value in scope["features"].values()] == [5.0, 3.5, 1.5, 0.25]


def test_an_array_given_as_bytes(doctor):
    with pytest.raises(TypeError) as caught:
        tf.train.BytesList(value=[noise(2, 2)])
    for message in (str(caught.value), "has type numpy.ndarray, but expected one of: bytes"):
        assert "comes from writing" in explained(doctor, write_records("t", [{}]), message)["cause"]


@pytest.mark.parametrize("written", ["", "GZIP", "ZLIB"])
def test_a_compression_mismatch(doctor, written):
    path = write_records("t", [{"x": 1}], written)
    for read in {"", "GZIP", "ZLIB"} - {written}:
        scope = {"tf": tf, "files": path}
        exec(*explained(doctor, path, failure(path, None, compression=read))["lines"], scope)
        assert len(list(scope["records"])) == 1


def test_other_mistakes_in_reading(doctor):
    def record(n):
        return {
            "label": n,
            "ids": [1] * (n + 1),
            "png": image_bytes(noise(5 + n, 5)),
            "raw": photo(9, 11 + 2 * n).tobytes(),
            "tensor": tf.io.serialize_tensor(np.ones(3)).numpy(),
        } | ({} if n else {"age": 1.0})

    path, text = write_records("t", map(record, range(2))), Fixed([], tf.string)
    io, reshape = tf.io, tf.reshape
    for key, spec, then, said in [
        ("label", Fixed([], tf.float32), None, "stored as int64, and was read as float32"),
        ("lable", Fixed([], tf.int64), None, 'Did you mean "label"?'),
        ("age", Fixed([], tf.float32), None, "missing from 1 of 2 records"),
        ("ids", Fixed([], tf.int64), None, "1 at t, record 0 and 2 at t, record 1"),
        ("png", text, lambda x: reshape(io.decode_raw(x, tf.uint8), [5, 5, 3]), "PNG image"),
        ("png", text, lambda x: reshape(io.decode_png(x), [5, 5, 3]), "[6, 5, 3] at t, record 1"),
        ("raw", text, lambda x: io.decode_raw(x, tf.float32), "297 bytes at t, record 0"),
        ("raw", text, io.decode_jpeg, '"raw" is not an encoded image'),
        ("tensor", text, lambda x: io.parse_tensor(x, tf.float32), "tensor of float64"),
    ]:
        message = failure(path, {key: spec}, lambda e, key=key, then=then: then and then(e[key]))
        assert said in doctor(path, "--error", message), message
    data = tf.data.TFRecordDataset(path).map(lambda r: io.parse_single_example(r, {"png": text}))
    with pytest.raises(tf.errors.OpError) as caught:
        list(data.map(lambda example: io.decode_png(example["png"])).batch(2))
    assert explained(doctor, path, str(caught.value))["feature"] == "png"


@pytest.mark.parametrize("shape", [[224, 224, 3], [20, 30], [28, 28]])
def test_the_lines_for_an_image_give_the_size_that_was_asked_for(doctor, shape):
    path = write_records("t", [{"image": image_bytes(noise(20, 30), "JPEG")}])
    spec = {"image": Fixed([], tf.string)}
    message = failure(path, spec, lambda e: tf.reshape(tf.io.decode_jpeg(e["image"]), shape))
    (scope,) = mended(path, spec, explained(doctor, path, message))
    assert tf.size(scope["example"]["image"]) == np.prod(shape)


def test_the_one_grey_image_is_named(doctor):
    images = (image_bytes(noise(20, 30, 1 if n == 4 else 3, n), "JPEG") for n in range(6))
    path = write_records("t", ({"image": image} for image in images))

    def decode(example):
        tf.reshape(tf.io.decode_jpeg(example["image"]), [20, 30, 3])

    message = failure(path, {"image": Fixed([], tf.string)}, decode)
    assert "at t, record 4, the only such record" in explained(doctor, path, message)["cause"]


@pytest.mark.parametrize("count", [6, 600])  # each is counted in its own way
@pytest.mark.parametrize(
    ("low", "high", "said"),
    [(1, 3, "Subtract 1, or use 4 outputs"), (0, 4, "4 at t, record 4. Use 5"), (-1, 2, "-1 at t")],
)
def test_labels_outside_the_models_range(doctor, count, low, high, said):
    labels = [low + n % (high - low + 1) for n in range(count)]
    path = write_records("t", ({"label": label, "n": n} for n, label in enumerate(labels)))

    def loss(example):
        tf.nn.sparse_softmax_cross_entropy_with_logits([example["label"]], [[0.0, 0.0, 0.0]])

    spec = {"label": Fixed([], tf.int64)}
    explanation = explained(doctor, path, failure(path, spec, loss))
    assert f"runs from {low} to {high}" in explanation["cause"] and said in explanation["cause"]
    for scope in mended(path, spec, explanation) if low == 1 else ():
        loss(scope["example"])


@pytest.mark.parametrize(
    ("text", "said"),
    [("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), ("<html>" * 9, "web page")],
)
def test_a_failed_download_is_named(doctor, text, said):
    path = write("t.tfrecord", text)
    assert said in doctor(path, status=3)
    assert said in explained(doctor, path, failure(path, None), status=3)["cause"]


def test_a_sequence_example_read_as_an_example(doctor):
    lists = {"feature_list": {"steps": {"feature": [feature([1, 2]), feature(3)]}}}
    path = write_records("t", [tf.train.SequenceExample(feature_lists=lists).SerializeToString()])
    message = failure(path, {"steps": Fixed([], tf.int64)})
    assert "are SequenceExamples" in explained(doctor, path, message)["cause"]
    ((_, read),) = run_code(doctor(path, "--code"))
    assert read["steps"].to_list() == [[1, 2], [3]]


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory",
        "",
        "2944256 values, but the requested shape has 1472128",
        "corrupted record at 0",
        "corrupted record at 4711",
        "Key: other, Index: 0.  Number of float values != expected.  Values size: 2 but",
        "Number of int64 values != expected",
        "Feature: x (data type: float) is required but could not be found.",
        "Invalid JPEG data or crop window",
    ],
)
def test_what_these_files_would_not_cause_is_no_match(doctor, message):
    path = write_records("t", [{"x": [1.0, 2.0], "raw": np.arange(99.0).tobytes(), "label": 1}])
    assert doctor(path, "--error", message).startswith("No match")


def test_damage_is_found_by_file_record_and_offset(doctor):
    jpeg = image_bytes(photo(40, 40), "JPEG")
    records = [{"n": n, "image": jpeg[:800] if n == 7 else jpeg} for n in range(10)]
    write_records("d/a.tfrecord", records[:7])
    path = write_records("d/b.tfrecord", [*records[:8], b"plain text", records[9]])
    at = offsets(path)
    overwrite(path, at[1] + 20)
    overwrite(path, at[3] + 3)
    claim(path, at[5], 3 << 30)
    Path(path).write_bytes(Path(path).read_bytes()[:-3])
    result = doctor("d", "--json", "--code", status=3)
    places = sorted((d["file"], d["record"], d["offset"]) for d in result["damage"])
    assert places == [(path, n, at[n]) for n in (1, 3, 5, 7, 8, 9)]
    assert f"record 5, offset {at[5]}: the record claims 3,221,225,472" in doctor(path, status=3)
    assert "b.tfrecord, record 1," in explained(doctor, "d", failure(path, None), 3)["cause"]
    with pytest.raises(tf.errors.OpError) as caught:
        tf.io.decode_jpeg(jpeg[:800])
    assert "record 7" in explained(doctor, "d", str(caught.value), 3)["cause"]
    assert [int(record["n"]) for record in run_code(result["code"])] == [*range(7), 0]


def test_a_cut_gzip_file_is_damage_and_not_a_mismatch(doctor):
    path = write_records("t", [{"n": n} for n in range(200)], "GZIP")
    Path(path).write_bytes(Path(path).read_bytes()[:-100])
    message = failure(path, None, compression="GZIP")
    assert "gzip stream is cut off" in explained(doctor, path, message, 3)["cause"]


@pytest.mark.parametrize(
    ("shards", "codes"),
    [
        ([RANDOM.integers(0, 3, 50) for _ in range(4)], []),
        ([RANDOM.integers(0, 50, 60) for _ in range(4)], []),
        ([[0] * 20 + [1] * 20], ["sorted_by_class"]),
        ([RANDOM.integers(0, 5, 50), RANDOM.integers(5, 10, 50)], ["sorted_by_class"]),
        ([RANDOM.integers(0, 3, 50), RANDOM.integers(0, 3, 20)], ["unequal_shards"]),
    ],
)
def test_unequal_and_sorted_shards_are_flagged(doctor, shards, codes):
    for n, labels in enumerate(shards):
        write_records(f"d/train-{n}.tfrecord", [{"label": int(label)} for label in labels])
    write_records("d/test-0.tfrecord", [{"label": 0}])
    assert [finding["code"] for finding in doctor("d", "--json")["findings"]] == codes


def test_a_sample_reads_only_the_starts_and_says_so(doctor):
    for n in range(2):
        path = write_records(f"d/{n}.tfrecord", [{"n": n} for n in range(50)])
    overwrite(path, offsets(path)[40])
    assert doctor("d", "--sample", 10, "--json")["records"] == 10
    assert "No damage in the sample" in doctor("d", "--sample", 10)


def test_what_is_not_records_is_said_plainly(doctor):
    doctor("absent", status=2)
    assert "0 records" in doctor(write("empty.tfrecord", b""))
    doctor("empty.tfrecord", "--code", status=2)
    assert "may not be a TFRecord file" in doctor(write("t.csv", "a,b\n" * 9), "--code", status=3)


@pytest.mark.parametrize(
    ("name", "form", "counts", "codes"),
    [
        ("tfx-penguin", "Example", [100, 234], ["sorted_by_class"]),
        ("tfx-sequence", "SequenceExample", [15000], []),
        ("tfx-taxi", "Example", [9988, 5012], ["unequal_shards"]),
        ("torchdata/example.tfrecord", "Example", [4], []),
        ("torchdata/sequence_example.tfrecord", "SequenceExample", [4], []),
    ],
)
def test_other_tools_files(doctor, data, name, form, counts, codes):
    result = doctor(data / "tfrecords" / name, "--json", "--code")
    assert [(file["format"], file["records"]) for file in result["files"]] == [
        (form, n) for n in counts
    ]
    assert [finding["code"] for finding in result["findings"]] == codes
    scope = {}
    exec(result["code"], scope)
    read = scope["dataset"].take(1500).reduce(0, lambda count, _: count + 1)
    assert read == min(1500, sum(counts))


def test_real_photos_as_raw_pixels(doctor, data):
    for file in sorted(data.glob("flowers/images/*/*.jpg"))[::150]:
        pixels = np.asarray(Image.open(file))
        found = by_name(doctor(write_records("t", [{"x": pixels.tobytes()}]), "--json"))["x"]
        assert found["guesses"][0] == {"dtype": "uint8", "shape": list(pixels.shape)}


def test_the_manuals_examples_run(doctor):
    pixels, target = photo(8, 9), RANDOM.normal(size=(1, 20, 30))
    record = {"height": 8, "width": 9, "image_raw": pixels.tobytes(), "target": target.tobytes()}
    write_records("old/a.tfrecord", [record | {"label": n} for n in range(2)])
    page = (Path(__file__).parents[2] / "docs" / "troubleshooting.md").read_text()
    *looks, rebuild = re.findall(r"(?m)^shardsmith \w+ (.*?)(?: +[#>].*)?$", page)
    said = [doctor(*shlex.split(line)) for line in looks]
    assert 'Very likely: uint8 ["height", "width", 3]' in said[0]
    assert same(run_code(said[2])[0]["image_raw"].numpy(), pixels)
    assert "holds float64 and was decoded as float32" in said[3]
    words = shlex.split(rebuild)
    flags = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
    assert len(build(**flags).splits["train"].shards) == 2
    (config,) = re.findall(r"(?s)```yaml\n(.*?)```", page)
    assert same(build(config=write("c.yaml", config)).numpy("train")[0]["target"], target)
