"""A wide table's report is the same, whether the workers or the gate make its figures."""

import pickle
import random

import pytest

from schemas.storage import locate
from tests.harness import build, findings, refused, report, start, write
from transforms.core import work_sizes
from transforms.stages import wide
from transforms.stats import partitions


def day(number, scale=1):
    chance, rows = random.Random(number), ["size,same,gappy,odd,tell,shop,label"]
    for n in range(200):
        label, gappy = chance.choice(["cat", "dog"]), "" if n % 4 else n % 7
        odd = "inf" if n == 9 else round(chance.random(), 4)
        shop = chance.choice("xyz" if scale > 1 else "abc")
        size = round(chance.gauss(50, 5) * scale, 3)
        rows.append(f"{size},1,{gappy},{odd},{label == 'cat'},{shop},{label}")
    write(f"days/dt=2025-01-{number:02}/part.csv", "\n".join(rows) + "\n")


@pytest.fixture
def both_ways(monkeypatch):
    """Calls a function as for a narrow table, and then with the workers describing columns."""
    blocks, describe = [], wide.describe
    monkeypatch.setattr(work_sizes, "DESCRIBED_AT_ONCE", 3)
    monkeypatch.setattr(wide, "describe", lambda *x: (blocks.append(x), describe(*x))[1])

    def call(function):
        blocks.clear()
        narrow = function("narrow")
        assert not blocks
        with monkeypatch.context() as patch:
            patch.setattr(work_sizes, "WIDE_FEATURES", 2)
            made = function("wide")
        assert len(blocks) == 3
        return narrow, made

    return call


def said(dataset):
    own = {k: v for k, v in report(dataset).items() if k not in ("version", "baseline")}
    del own["understood"]  # which names the output
    return own, (dataset.folder / "statistics.pb").read(), dataset.splits


def test_every_finding_and_figure_is_the_same_in_a_build_and_a_rebuild(both_ways):
    options = {"target": "label", "splits": "train=0.7,test=0.3", "chunk_bytes": 4000}
    for number in range(1, 13):
        day(number)
    first, second = both_ways(lambda output: build("days", output, **options))
    assert said(first) == said(second)
    assert {"target_leak", "constant_feature", "mostly_missing", "non_finite"} <= {
        *findings(second)
    }

    for number in 13, 14, 15:
        day(number, scale=10)
    options |= {"accept": "partition_drift"}
    first, second = both_ways(lambda output: build("days", output, **options))
    assert said(first) == said(second)
    assert {"drift", "partition_drift"} <= {*findings(second)}


def test_splits_that_differ_and_targets_in_any_block_give_the_same_findings(both_ways):
    chance = random.Random(0)
    for split, step in ("train", 0), ("test", 1):
        rows = ["price,moved,nearly,cents,kind,gappy,label"]
        for n in range(500):
            price, label = chance.randrange(100, 9000), chance.choice(["cat", "dog"])
            moved, nearly = (round(chance.gauss(far * step, 1), 3) for far in (2, 0.4))
            gappy = "" if step and n % 2 else n % 5
            rows.append(f"{price / 100},{moved},{nearly},{price},{label[0]},{gappy},{label}")
        write(f"parts/{split}.csv", "\n".join(rows) + "\n")
    inputs = [{"path": f"parts/{name}.csv", "split": name} for name in ("train", "test")]
    first, second = both_ways(lambda output: build(inputs, output, target=["price", "label"]))
    assert said(first) == said(second)
    found = {(one["code"], one["feature"]) for one in report(second)["findings"]}
    assert {("skew", "moved"), ("skew", "gappy")} <= found
    assert {name for code, name in found if code == "target_leak"} == {"cents", "kind"}


def test_a_refused_build_has_the_same_report(both_ways):
    day(1)
    severity = {"constant_feature": "error"}
    outcomes = both_ways(lambda output: refused("days", output, severity=severity))
    first, second = ((locate(one.path) / "statistics.pb").read() for one in outcomes)
    assert outcomes[0].findings == outcomes[1].findings and first == second != b""


@pytest.mark.parametrize("most", [3, 200])
def test_the_checklist_says_if_only_some_columns_are_compared_between_days(most, monkeypatch):
    monkeypatch.setattr(partitions, "_MOST_COLUMNS", most)
    for number in range(1, 6):
        day(number)
    (what,) = (x["what"] for x in report(build("days"))["checks"] if x["code"] == "partition_drift")
    assert what == "New days unlike the others" + (", in the first 3 columns" if most == 3 else "")


def test_what_a_rebuild_inherits_is_unpickled_once_in_a_process():
    day(1)
    build("days", "out")
    job = start("days", "out")
    first, second = (pickle.loads(pickle.dumps(job)).inherited for _ in range(2))
    assert first is second and first == job.inherited and "size" in first.kinds
