"""Parquet and Arrow input: repeats do not fill the memory, and dropped columns are not read."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.storage import locate
from tests.harness import build, column, shard_bytes, start
from transforms.core.batch import Batch
from transforms.listing.chunks import list_chunks
from transforms.parsing.typed import flatten_table
from transforms.sources import Chunk
from transforms.sources.spool import spool

BUDGET, ROWS = 1 << 18, 8000
TEXTS = pa.array(["short", *(letter * 1000 for letter in "abcd")])
# The long values come late, so that neither the first rows nor the mean give their size.
CODES = pa.array([None] * 1500 + [0] * 2500 + [1, 2, 3, 4] * 1000, pa.int32())
REPEATS, CATEGORIES = TEXTS.take(CODES), pa.DictionaryArray.from_arrays(CODES, TEXTS)


def listed(values):
    return pa.ListArray.from_arrays(np.arange(ROWS + 1), values, mask=CODES.is_null())


def nested(values):
    return pa.StructArray.from_arrays([listed(values)], ["inner"])


def parquet(table, **options):
    pq.write_table(pa.table(table), "t.parquet", **options)
    return "t.parquet"


def texts_of(batches):
    """Every value of the batches' one text column, whether or not it is in a list."""
    columns = (b.columns[key] for b in batches for key in b.columns if key[0] == "x")
    cells = [cell for values in columns for cell in values.to_pylist()]
    return [cell[0] if isinstance(cell, list) else cell for cell in cells]


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (REPEATS, {}),
        (REPEATS, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (REPEATS.cast(pa.json_()), {}),
        (CATEGORIES, {}),
        (listed(REPEATS), {}),
        (nested(REPEATS), {}),
        (nested(CATEGORIES), {"row_group_size": 7000}),
    ],
    ids=["text", "delta", "json", "categories", "list", "struct", "nested categories"],
)
def test_parquet_is_read_in_batches_of_bounded_decoded_size(values, options):
    job = start(parquet({"x": values}, **options), chunk_bytes=BUDGET)
    (chunk,) = (one for one in list_chunks(job) if isinstance(one, Chunk))
    batches = list(chunk.source.read(chunk, job, {}))
    assert max(batch.nbytes for batch in batches) < 6 * BUDGET
    assert texts_of(batches) == REPEATS.to_pylist()
    assert [n for b in batches for n in b.origins["line"].to_pylist()] == list(range(ROWS))


@pytest.mark.parametrize(
    "data",
    [
        pa.table({"x": CATEGORIES}),
        pa.table({"x": nested(CATEGORIES)}),
        pa.table({"x": REPEATS.cast(pa.string_view())}),
        pa.table({"x": pa.DictionaryArray.from_arrays(CODES, TEXTS.cast(pa.string_view()))}),
        pd.DataFrame({"x": CATEGORIES.to_pandas()}),
        pd.DataFrame({"x": CATEGORIES.to_pandas(), "objects": [[1]] * ROWS}),
    ],
    ids=["dictionary", "nested", "views", "dictionary of views", "frame", "frame with objects"],
)
def test_data_from_python_is_saved_in_batches_of_bounded_decoded_size(data):
    spool(data, locate("saved"), start(parquet({"n": [1]}), chunk_bytes=BUDGET).settings)
    batches = [Batch.read(locate(str(file))) for file in sorted(Path("saved").iterdir())]
    assert max(batch.nbytes for batch in batches) < 3 * BUDGET
    assert texts_of(batches) == REPEATS.to_pylist()
    assert [n for b in batches for n in b.origins["line"].to_pylist()] == list(range(ROWS))


def test_the_shards_do_not_depend_on_the_size_of_batches():
    source = parquet({"x": REPEATS[3900:4300], "n": range(400), "c": CATEGORIES[3900:4300]})
    small = build(source, chunk_bytes=20_000)
    assert shard_bytes(small) == shard_bytes(build(source))
    assert sorted(column(small, "n")) == list(range(400))


def test_dropped_columns_and_fields_are_not_read():
    table = {
        "Big": ["a", "b"],
        "user": [{"bio": "c", "age": 3}, {"bio": "d", "age": 4}],
        "boxes": [[{"note": "e", "at": 1}], [{"note": "f", "at": 2}]],
        "gone": [{"only": 1}, {"only": 2}],
        "n": [5, 6],
    }
    source = parquet(table)
    data, group = bytearray(Path(source).read_bytes()), pq.read_metadata(source).row_group(0)
    for chunk in map(group.column, (0, 1, 3, 5)):
        at, size = chunk.dictionary_page_offset, chunk.total_compressed_size
        data[at : at + size] = b"\xff" * size
    Path(source).write_bytes(data)
    types = dict.fromkeys(["big", "user.bio", "boxes.note", "gone.only"], "drop")
    dataset = build(source, type=types, no_shuffle=True)
    found = {name: column(dataset, name) for name in dataset.schema}
    assert found == {"user.age": [3, 4], "boxes.at": [[1], [2]], "n": [5, 6]}


def test_a_file_that_has_only_dropped_columns_still_gives_its_rows():
    Path("in").mkdir()
    pq.write_table(pa.table({"n": [1], "x": ["a"]}), "in/a.parquet")
    pq.write_table(pa.table({"x": ["b", "c"]}), "in/b.parquet")
    assert column(build("in", type="x=drop", no_shuffle=True), "n") == [1, None, None]


def test_ordered_categories_keep_the_users_order_in_every_row_group():
    order = ["low", "unused", "mid", "high"]
    sizes = pd.Categorical(["high", "high", None, None, "mid", "low"], order, ordered=True)
    frame = pd.DataFrame({"Size": sizes, "unordered": sizes.as_unordered()})
    frame.to_parquet("t.parquet", row_group_size=2)
    file = pq.ParquetFile("t.parquet")
    for table in [pa.table(frame), *map(file.read_row_group, range(3))]:
        assert flatten_table(table, "t", frozenset()).categories == {"size": tuple(order)}


def test_ordered_categories_of_numbers_are_given_as_text():
    frame = pd.DataFrame({"n": pd.Categorical([1, 10], [10, 2, 1], ordered=True)})
    flat = flatten_table(pa.table(frame), "t", frozenset())
    assert (flat.categories, flat.columns["n"].to_pylist()) == ({"n": ("10", "2", "1")}, [1, 10])
