"""Random nights of edits, builds and mishaps, against a model of who is in which split."""

import csv
import io
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from hypothesis import event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from pipelines import versions
from schemas import open_dataset
from tests.harness import finish, start, write
from tests.inline import InlineFlow
from transforms.appending.conditions import earlier_version
from transforms.execution.graph import from_files
from transforms.job.job import Earlier

LABELS = ["1.0", "2.0", "3.0"]
SHARES = [{"train": 0.5, "val": 0.25, "test": 0.25}, {"train": 0.4, "val": 0.3, "test": 0.3}]
STYLES = st.fixed_dictionaries(
    {
        "hash": st.sampled_from([{}, {}, {"key": ["n", "g"]}, {"group_by": ["g"]}]),
        "stratify": st.booleans(),
        "folds": st.sampled_from([None, None, 2]),
        "transform": st.booleans(),
        "rename": st.booleans(),
        "index": st.booleans(),
    }
)
ANY_ROW = st.integers(0, 10_000)


class Nights(RuleBasedStateMachine):
    """The model: a record keeps its split from one full version to the next, and a label its id."""

    @initialize(style=STYLES)
    def first_night(self, style):
        self.home = os.getcwd()
        os.chdir(tempfile.mkdtemp(dir="."))
        write("steps.py", "def step(row): return row")
        self.style, self.shares, self.columns = style, SHARES[0], ["n", "g", "x", "y"]
        self.rows, self.made = [], 0
        self.sides, self.inputs, self.rules = {}, {}, {}  # by version: splits, rows and shares
        self.ids, self.full, self.current = {}, None, None
        self.add(40, LABELS)
        self.build(None, None, False, True)

    def teardown(self):
        os.chdir(getattr(self, "home", "."))

    @rule(count=st.integers(1, 12), labels=st.sampled_from([LABELS, ["other"], ["0.5", "2.0"]]))
    def add(self, count, labels):
        for n in range(self.made, self.made + count):
            y = self.spelt(labels[n % len(labels)])
            self.rows.append({"": n, "n": n, "g": n % 17, "x": n / 8, "y": y, "z": -n})
            self.rows[-1]["file"] = f"t/{self.made:04}.csv"
        self.made += count

    @precondition(lambda self: len(self.rows) > 30)
    @rule(at=ANY_ROW)
    def delete(self, at):
        del self.rows[at % len(self.rows)]

    @rule(at=ANY_ROW, step=st.integers(2, 9), label=st.sampled_from([*LABELS, "other"]))
    def relabel(self, at, step, label):
        for row in self.rows[at % step :: step]:
            row["y"] = self.spelt(label)

    @rule(random=st.randoms(use_true_random=True))
    def reorder(self, random):
        random.shuffle(self.rows)
        self.rows.sort(key=lambda row: row["file"])
        random.shuffle(self.columns)
        self.shares = dict(random.sample(list(self.shares.items()), 3))
        self.style["hash"] = {flag: names[::-1] for flag, names in self.style["hash"].items()}

    @precondition(lambda self: "z" not in self.columns)
    @rule()
    def add_a_column(self):
        self.columns.append("z")

    @rule(shares=st.sampled_from(SHARES))
    def change_the_shares(self, shares):
        self.shares = shares

    def spelt(self, label):
        """A function's input keeps its type, so there a word among numbers would be a reject."""
        return f"class {label}" if self.style["transform"] else label

    def job(self, **options):
        """Writes only the files that have changed, so that a build may append."""
        for path in {*map(str, Path().glob("t/*")), *(row["file"] for row in self.rows)}:
            names = [""] * self.style["index"] + self.columns
            table = csv.DictWriter(text := io.StringIO(), names, extrasaction="ignore")
            table.writeheader()
            table.writerows(row for row in self.rows if row["file"] == path)
            if not os.path.exists(path) or Path(path).read_bytes() != text.getvalue().encode():
                write(path, text.getvalue())
        self.label = "label" if self.style["rename"] else "y"
        return start(
            "t",
            "out",
            splits=self.shares,
            folds=self.style["folds"],
            stratify=self.style["stratify"],
            target=self.label,
            type={self.label: "class"},
            rename={"y": "label"} if self.style["rename"] else {},
            transform="steps.py:step" if self.style["transform"] else None,
            accept="empty_split,volume_change,schema_change",
            **self.style["hash"],
            **options,
        )

    @rule(
        limit=st.sampled_from([None, None, None, 9]),
        keep=st.sampled_from([None, 1, 2]),
        on_cluster=st.booleans(),
        append=st.booleans(),
    )
    def build(self, limit, keep, on_cluster, append):
        outcome = finish(self.job(limit=limit, keep=keep, on_cluster=on_cluster, append=append))
        assert outcome.status in ("published", "unchanged"), outcome.message
        event(f"appended: {'appended' in {finding.code for finding in outcome.findings}}")
        dataset = open_dataset("out")
        records = [(split, one) for split in dataset.splits for one in dataset.numpy(split)]
        sides = {int(record["n"]): split for split, record in records}
        labels = {row["n"]: row["y"] for row in self.rows[:limit]}
        assert len(records) == len(sides) and sides.keys() == labels.keys()

        # A note is only of the versions that a rollback has undone.
        said = any(x.code == "splits_changed" and x.severity != "note" for x in outcome.findings)
        assert said == (self.full is not None and self.shares != self.rules[self.full])
        for n, split in self.sides.get(self.full, {}).items() if not said else ():
            assert sides.get(n, split) == split, f"record {n} moved"
        ids = dict(self.ids)
        for _, record in records:
            class_id = int(record[self.label])
            assert ids.setdefault(labels[int(record["n"])], class_id) == class_id
        assert len(set(ids.values())) == len(ids)

        self.current = version = dataset.manifest.version
        self.inputs[version] = len(records)
        if limit is None:
            self.sides[version], self.rules[version] = sides, self.shares
            self.full, self.ids = version, ids

    @rule(labels=st.sampled_from([LABELS, ["0.5"]]), keep=st.sampled_from([None, 1]))
    def append_a_night(self, labels, keep):
        self.add(7, labels)
        self.build(None, keep, False, True)

    @rule(on_cluster=st.booleans(), append=st.booleans())
    def crash(self, on_cluster, append):
        job = self.job(on_cluster=on_cluster, append=append)
        if append and isinstance(earlier := earlier_version(job), Earlier):
            job = replace(job, appended_to=earlier)
        from_files(InlineFlow(job), None)

    @rule(at=ANY_ROW)
    def roll_back(self, at):
        stored = sorted(os.listdir("out/versions"))
        self.current = stored[at % len(stored)]
        assert versions.main(["rollback", "out", self.current]) == 0
        self.full = self.current if self.current in self.sides else self.full

    @rule(keep=st.integers(1, 2))
    def prune(self, keep):
        assert versions.main(["prune", "out", "--keep", str(keep)]) == 0

    @invariant()
    def the_current_and_the_last_full_version_are_there(self):
        dataset = open_dataset("out")
        assert dataset.manifest.version == self.current
        assert (
            sum(len(dataset.numpy(split)) for split in dataset.splits) == self.inputs[self.current]
        )
        assert open_dataset(f"out/versions/{self.full}").splits


TestNights = Nights.TestCase
TestNights.settings = settings(
    max_examples=int(os.environ.get("MODEL_EXAMPLES", 12)), stateful_step_count=24
)
