"""Public datasets build, and read back whole."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from pipelines import build_dataset
from schemas import open_dataset
from tests.harness import build, column, examples, findings, invalid, read, refused


@pytest.mark.slow
def test_flowers_are_stored_untouched_under_their_folders_classes(data):
    images = data / "flowers" / "images"
    outcome = build_dataset(images, "out", splits="train=0.8,test=0.2")
    dataset = open_dataset("out")
    assert outcome.splits == {"train": 487, "test": 122}
    classes = dataset.schema["label"].classes
    assert classes == ("daisy", "dandelion", "roses", "sunflowers", "tulips")
    seen = set()
    for split in dataset.splits:
        for record, stored in zip(read(dataset, split), examples(dataset, split), strict=True):
            assert stored["image"].bytes_list.value[0] == (images / record["path"]).read_bytes()
            assert record["path"].startswith(classes[record["label"]] + "/")
            seen.add(images / record["path"])
    assert seen == set(images.glob("*/*.jpg"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "dtypes"),
    [
        ("titanic_train.csv", 891, {"Age": "float32", "Ticket": "string", "Survived": "int64"}),
        ("chicago_taxi.csv", 15002, {"fare": "float32", "dropoff_census_tract": "int64"}),
    ],
)
def test_every_cell_of_a_table_reads_back(data, name, rows, dtypes):
    source = data / "tables" / name
    dataset = open_dataset(build_dataset(source, "out", no_shuffle=True, chunk_bytes=300_000).path)
    assert {key: dataset.schema[key].dtype for key in dtypes} == dtypes
    with open(source, newline="") as file:
        expected = list(csv.DictReader(file))
    assert len(expected) == rows
    for record, row in zip(read(dataset), expected, strict=True):
        for key, value in record.items():
            cell = row[key].strip(" ") if row[key].strip(" ") == value else row[key]
            assert value == (type(value)(cell) if cell else None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "feature", "dtype", "holds"),
    [
        ("iris.csv", 150, "column_1", "float32", np.float32(5.1)),
        ("penguins.csv", 344, "body_mass_g", "int64", None),
        ("penguins_raw.csv", 344, "Culmen Length (mm)", "float32", None),
        ("adult.test", 2000, "column_2", "string", "?"),
        ("winequality-red.csv", 1599, "total sulfur dioxide", "float32", 77.5),
        ("country_codes.csv", 249, "ISO3166-1-Alpha-2", "string", "NA"),
        ("zipcodes.csv", 42049, "zip_code", "string", "00501"),
        ("vix_daily.csv", None, "CLOSE", "float32", np.float32(17.24)),
    ],
)
def test_tables_give_what_their_publishers_meant(data, name, rows, feature, dtype, holds):
    dataset = build(data / "tables" / name)
    lines = len((data / "tables" / name).read_bytes().splitlines())
    assert dataset.manifest.counts.written == (rows or lines - 1)
    assert dataset.manifest.counts.rejected == 0
    assert dataset.schema[feature].dtype == dtype
    assert holds in [record[feature] for record in dataset.numpy()]


def test_shift_jis_asks_for_its_encoding(data):
    source = data / "tables" / "japan_holidays_shift_jis.csv"
    message = invalid(source)
    assert source.name in message and "--encoding" in message
    day, name = build(source, encoding="shift_jis", no_shuffle=True).numpy()[0].values()
    assert (day.astype("datetime64[us]"), name) == (np.datetime64("1955-01-01"), "元日")


def test_the_census_has_no_header_and_its_own_word_for_missing(data):
    dataset = build(data / "tables" / "adult.data", null="?", target="column_15", no_shuffle=True)
    assert dataset.manifest.counts.written == 32561
    assert dataset.schema["column_15"].classes == ("<=50K", ">50K")
    assert [dataset.numpy()[row]["column_2"] for row in (0, 27)] == ["State-gov", None]


def test_boxes_find_their_images_under_a_root(data):
    folder = data / "bccd"
    dataset = build(folder / "boxes.csv", path_root=folder / "JPEGImages", limit=30)
    assert dataset.schema["image"].shape == (480, 640, 3) and dataset.schema.objects()
    dataset = build(folder / "boxes.csv", path_root=folder / "JPEGImages", limit=30, layout="flat")
    assert dataset.schema["filename"].shape == (480, 640, 3)
    assert build(folder / "boxes.csv", type="filename=string").manifest.counts.written == 4888


def test_odd_public_tables_give_pythons_cells_or_say_why_not(data):
    asked = {
        "defective-rows.csv": "2 of the table's 3 cells",
        "empty.csv": "no records",
        "without-rows.csv": "no records",
        "latin1.csv": "--encoding",
        "table-infer-iso-8859-7.csv": "--encoding",
    }
    folder = data / "csv-frictionless"
    for source in sorted({*folder.rglob("*.csv")} - {*folder.rglob("wide.csv")}):
        if source.name in asked:
            said = refused(source).message if "defect" in source.name else invalid(source)
            assert asked[source.name] in said
            continue
        dataset = build(source, no_shuffle=True)
        text = source.read_text("utf-8-sig").replace('\\"', '""')
        delimiter = max(",;", key=text.partition("\n")[0].count)
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True)
        ]
        records = dataset.numpy()
        for n, record in enumerate(records):
            cells = rows[records.origin(n).line - 1]
            for (name, value), cell in zip(record.items(), cells, strict=False):
                if dataset.schema[name].kind == "scalar" and not isinstance(value, np.bool_):
                    value = value.strip() if isinstance(value, str) else value
                    assert value is None or value == type(value)(cell), (source.name, n, name)
                    assert value is not None or cell in ("", "NA")


def test_an_unlabelled_test_table_joins_the_training_table(data):
    inputs = {split: data / "tables" / f"titanic_{split}.csv" for split in ("train", "test")}
    dataset = build(split_input=inputs, target="Survived")
    assert set(column(dataset, "Survived", "test")) == {None}
    assert set(column(dataset, "Survived")) == {0, 1}
    assert findings(dataset)["unlabelled_split"]["feature"] == "Survived"
    with pytest.raises(ValueError, match="lack the target"):
        dataset.tf("test", supervised=True)


def test_csv_spectrum_gives_its_expected_cells(data):
    sources = sorted((data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert len(sources) == 11
    for source in sources:
        rows = json.loads(Path(source.parents[1], "json", source.stem + ".json").read_text())
        dataset = build(source, type=dict.fromkeys(rows[0], "string"), no_shuffle=True)
        assert read(dataset) == [{key: cell or None for key, cell in row.items()} for row in rows]
