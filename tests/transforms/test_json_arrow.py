"""Arrow's JSON parser gives the cells that Python's does, or leaves the lines to it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import build, column, rejects, shard_bytes, write
from transforms.parsing.objects import flatten
from transforms.parsing.rows import RecordBuffer
from transforms.sources.json_arrow import read_cells

FLOATS = st.floats(allow_infinity=False) | st.integers(-(10**5), 10**5).map(lambda n: n / 100)
TEXTS = st.text(max_size=4) | st.sampled_from(["12", "NA", "2026-01-01", "true", "[1]", "-"])
SORTS = [
    *(st.integers(-(2**63), 2**63 - 1), FLOATS, FLOATS | st.integers(), TEXTS, st.booleans()),
    st.lists(st.integers(-99, 99), max_size=3),
    st.fixed_dictionaries({"x": FLOATS, "y": TEXTS | st.none()}),
]


@st.composite
def records(draw):
    sorts = draw(st.lists(st.sampled_from(SORTS), min_size=1, max_size=4))
    values = {
        key: sort | st.none() if draw(st.booleans()) else sort
        for key, sort in zip("aBcd", sorts, strict=False)
    }
    always = {"a": values.pop("a")}
    return draw(st.lists(st.fixed_dictionaries(always, optional=values), min_size=1, max_size=6))


@settings(max_examples=300)
@given(records())
def test_the_cells_are_pythons(given):
    found = read_cells([json.dumps(record).encode() for record in given], ())
    if found is None:  # only an object that is missing somewhere may make it give up
        nested = {key for one in given for key in one if isinstance(one[key], dict)}
        assert any(one.get(key) is None for one in given for key in nested)
        return
    rows = RecordBuffer("t")
    for record in given:
        rows.add(flatten(record))
    batch = rows.finish(None, None)
    for ours, pythons in zip(found, (batch.columns, batch.nans), strict=True):
        assert [(name, cells.to_pylist()) for name, cells in ours.items()] == [
            (batch.heading.names[key], cells.to_pylist()) for key, cells in pythons.items()
        ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "odd",
    [
        *('{"n": 1, "n": 2}', '{"x": 1e999}', '{"x": Inf}', '{"x": -NaN}', '{"s": "\\udc00"}'),
        *('{"n": 1}{"n": 2}', '{"n": 01}', '{"s": "\t"}', '{"n": 1,}', '{"s": "\\ud800"}'),
        *('{"n": 9223372036854775808}', '{"n": 1.5}', '{"N": 1}', '{"new": null}', '{"s": 5}'),
        *('{"x": 3}', '{"x": -0}', '{"x": -0.0}', '{"x": 1E2}', '{"x": NaN}', '{"x": 1e-400}'),
        *('{"n": -0}', '{"l": [1, null]}', '{"l": [1.0]}', '{"l": []}', '{"s": "-"}', "{}"),
        *('{"x": 0.1000000000000000055511151231257827}', '{"s": "a\\u0000b"}', '{"n": true}'),
        '{"n": 1}\0{"n": 2}',
    ],
)
def test_an_odd_line_far_down_is_read_as_python_reads_it(odd):
    lines = [json.dumps({"n": n, "x": n + 0.5, "s": f"t{n}", "l": [n]}) for n in range(600)]
    lines[500] = odd
    options = {"splits": "train=0.5,test=0.5", "null": "-", "type": "x=string"}
    source = write("t.jsonl", "\n".join(lines))
    by_arrow, by_python = (build(source, chunk_bytes=n, **options) for n in (1 << 20, 15_000))
    assert shard_bytes(by_arrow) == shard_bytes(by_python)
    assert (by_arrow.schema, rejects(by_arrow)) == (by_python.schema, rejects(by_python))


def test_regular_lines_take_the_fast_path_and_keep_their_line_numbers():
    lines = [json.dumps({"n": n, "at": {"x": n / 8}}) for n in range(600)]
    assert list(read_cells([line.encode() for line in lines], ())[0]) == ["n", "at.x"]
    dataset = build(write("t.jsonl", "\n\n".join(lines)), no_shuffle=True)
    assert column(dataset, "at.x") == [n / 8 for n in range(600)]
    assert dataset.numpy().origin(599).line == 1199
