"""What stops a build, what lets it through, and what is left either way."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from pipelines.commands.flags import parse_flags
from pipelines.commands.summary import account_line
from schemas import open_dataset
from schemas.version.manifest import Counts
from tests.harness import (
    build,
    call,
    column,
    contents,
    findings,
    finish,
    image_bytes,
    invalid,
    noise,
    refused,
    rejects,
    start,
    table,
    write,
)


def numbers(count, name="t.csv", first=0):
    return write(name, "n,x\n" + "".join(f"{n},{n % 7}\n" for n in range(first, first + count)))


def errors(outcome):
    return [finding.code for finding in outcome.findings if finding.severity == "error"]


def status(source="t.csv", **options):
    return finish(start(source, "out", **options)).status


_BAD = {
    "too_many_rejects": lambda: {
        "input": write("u.csv", Path("t.csv").read_text() + "1,2,3\n" * 9)
    },
    "source_rejected": lambda: {"input": ["t.csv", write("u.csv", "n,x\n1,1\nx,1\ny,1\n")]},
    "empty_split": lambda: {"split_input": {"train": "t.csv", "test": write("u.csv", "n,x\n")}},
    "schema_change": lambda: {"input": "t.csv", "type": "x=drop"},
    "volume_change": lambda: {"input": numbers(200, "u.csv")},
    "too_few_records": lambda: {"input": "t.csv", "min_records": "train=401"},
}


@pytest.mark.parametrize("code", _BAD)
def test_an_error_leaves_the_current_version_and_names_the_flag_that_accepts_it(code):
    before, options = build(numbers(400), "out"), _BAD[code]()
    stored = contents("out/versions"), contents("out/log")
    outcome = refused(output="out", **options)
    assert (errors(outcome), outcome.exit_code) == ([code], 3)
    assert (contents("out/versions"), contents("out/log")) == stored
    assert Path(outcome.report).parent.parent == Path("out/builds").resolve()
    assert json.loads(Path(outcome.path, "report.json").read_text())["status"] == "refused"
    flag = re.search(r"give (--(?:accept|max_rejects) \S+)\.$", outcome.message)[1]
    assert (
        build(output="out", **options, **parse_flags(shlex.split(flag), "")[0]).path != before.path
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("n,x,y\n1,0.5,a\n2,1,b\n", "was int64, and now it is float32"),
        ("n,x,y\n1,1,a\n2,,b\n", "now it is optional, as at t.csv, line 3"),
        ("n,x,y\n1,[1],a\n2,[2],b\n", "now it is list of int64 [1]"),
        ("n,x,y\n1,1,b\n2,1,c\n", 'gave the id 0 to "a", and now it gives it to "b"'),
    ],
)
def test_each_breaking_change_from_a_baseline_is_spelt_out(text, said):
    table("n,x,y\n1,1,a\n2,2,b\n", output="first", target="y")
    assert said in refused(write("t.csv", text), target="y", baseline="first").message


def test_a_build_of_nothing_cannot_be_accepted():
    source = write("t.csv", "n\n1\n2\n")
    options = {"expect": {"n": {"min": 5}}, "accept": "too_many_rejects,empty_split"}
    assert "too_many_rejects" in errors(refused(source, severity="empty_split=off", **options))


def test_a_trial_build_is_neither_too_small_nor_the_baseline():
    build(numbers(400), "out")
    trial = build("t.csv", "out", limit=10, min_records=100)
    assert "volume_change" not in findings(trial)
    assert "had 400" in refused(numbers(150), "out").message
    assert "--limit" in invalid("t.csv", baseline=trial.path)


def test_strict_and_check_are_never_answered_by_an_unchanged_that_would_not_pass():
    write("t.csv", "n,flat\n" + "".join(f"{n},1\n" for n in range(20)))
    assert (status(), status(strict=True), status()) == ("published", "refused", "unchanged")
    assert status(strict=True, accept="constant_feature") == "unchanged"
    assert (status(check=True), status(check=True, strict=True)) == ("checked", "refused")
    grave = {"severity": "constant_feature=error"}
    assert (status(**grave), status(**grave, accept="constant_feature")) == ("refused", "published")
    assert (status(**grave), status(**grave, accept="constant_feature")) == ("refused", "unchanged")
    assert status(strict=True, severity="constant_feature=note") == "published"
    assert not findings(build("t.csv", severity="constant_feature=off"))


def test_an_accepted_change_is_unchanged_the_next_night_but_a_moved_baseline_is_not():
    build(numbers(400), "out")
    assert status(numbers(100), accept="volume_change") == "published"
    assert status(strict=True) == "unchanged"
    build("t.csv", "other")
    assert (status(baseline="other"), status(baseline="other")) == ("published", "unchanged")
    build(numbers(400, "u.csv"), "other")
    assert status(baseline="other") == "refused"


@pytest.mark.slow
def test_check_runs_the_whole_graph_and_publishes_nothing():
    source = write("t.csv", "id,n\n1,5\n2,6\n1,5\n2,7\n")
    config = write("c.yaml", "expect:\n  id: {unique: true}\nseverity: {duplicates_dropped: off}\n")
    flags = "--input", source, "--output", "out", "--config", config, "--deduplicate", "--check"
    result = call("build", *flags, "--json")
    outcome = json.loads(result.stdout)
    assert (result.returncode, outcome["status"]) == (0, "checked"), result.stderr
    assert "4 inputs: 2 accepted, 1 rejected, 1 dropped" in result.stderr
    assert [finding["code"] for finding in outcome["findings"]] == ["records_rejected"]
    assert [path.name for path in Path("out").iterdir()] == ["builds"]
    assert Path(outcome["report"]).is_file() and not list(Path("out").rglob("*.tfrecord"))
    with pytest.raises(ValueError, match="No published dataset"):
        open_dataset("out")


def test_the_summary_line_adds_up():
    line = account_line(Counts(inputs=5, added=3, written=5, rejected=1, dropped=2))
    assert line == "5 inputs and 3 added: 5 written, 1 rejected, 2 dropped"


@pytest.mark.parametrize(
    ("rules", "good", "bad", "reason"),
    [
        ("{type: int64}", ["1", ""], ["one", "two", "1.5"], "wrong_type"),
        ("{required: true}", ["0"], [""], "missing_value"),
        ("{min: -0.1, max: 0.1}", ["-0.1", "0.1", ""], ["0.11", "-1", "nan"], "out_of_range"),
        (
            "{min: 0.5, max: 9007199254740992}",
            ["1", str(2**53)],
            ["0", str(2**53 + 1)],
            "out_of_range",
        ),
        ("{max: 2024-01-31}", ["2024-01-31"], ["2024-02-01"], "out_of_range"),
        ("{max: 3}", ['"[1,3]"', "[]"], ['"[1,4]"'], "out_of_range"),
        ("{min: 0, max: 1}", ["ones.npy", "none.npy"], ["twos.npy"], "out_of_range"),
        ("{values: [no, 'a, b']}", ["no", '"a, b"', ""], ["No"], "not_allowed"),
        ("{values: [1, 2.50]}", ["1.0", "2.5"], ["2"], "not_allowed"),
        ("{values: [2024-01-31]}", ["2024-01-31"], ["2024-02-01"], "not_allowed"),
        ("{pattern: 'a|b[0-9]'}", ["a", "b1"], ["ab1", "b12", '"a\n"'], "pattern_mismatch"),
        ("{shape: [2]}", ['"[1,2]"'], ["[1]", "[]"], "wrong_shape"),
        ("{shape: [null, 3]}", ["ones.npy", "none.npy"], ["twos.npy"], "wrong_shape"),
        ("{shape: [4, '?', 3]}", ["a.png"], ["b.png"], "wrong_shape"),
    ],
)
def test_a_record_that_breaks_an_expectation_is_a_reject(rules, good, bad, reason):
    for name, array in {
        "ones": np.ones((2, 3)),
        "none": np.ones((0, 3)),
        "twos": np.full(3, 2.0),
    }.items():
        write(f"{name}.npy", array)
    write("a.png", image_bytes(noise(4, 5)))
    write("b.png", image_bytes(noise(5, 4)))
    text = "n,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(good + bad))
    dataset = table(text, config=write("c.yaml", f"expect:\n  x: {rules}\n"), max_rejects=1)
    assert column(dataset, "n") == list(range(len(good)))
    wanted = [(line + 2, reason) for line in range(len(good), len(good + bad))]
    assert [(one["line"], one["reason"]) for one in rejects(dataset)] == wanted
    assert all('"x"' in one["message"] for one in rejects(dataset))


def test_expectations_go_by_stored_names_and_reach_into_packs():
    expect = {"b": {"required": True, "max": 5}, "new": {"type": "float64"}}
    text = "old,a,b\n1,1.5,2\n2,1,\n3,1,6\n"
    dataset = table(text, expect=expect, pack="ab=a,b", rename="old=new", max_rejects=1)
    assert [one["reason"] for one in rejects(dataset)] == ["missing_value", "out_of_range"]
    assert dataset.schema["new"].dtype == "float64"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"expect": {"nmae": {"required": True}}}, 'Did you mean "name"?'),
        ({"expect": {"n": {"minimum": 1}}}, 'no setting "minimum"'),
        ({"expect": {"n": {"min": "low"}}}, '"low" is not a number'),
        ({"expect": {"n": {"values": ["a"]}}}, "its values are int64"),
        ({"expect": {"name": {"min": 1}}}, "has no range"),
        ({"expect": {"name": {"pattern": "a)(b"}}}, "RE2"),
        ({"expect": {"n": {"type": "int64"}}, "type": "n=string"}, "--type says string"),
        ({"severity": "drfit=error"}, 'Did you mean "drift"?'),
        ({"severity": "drift=fatal"}, "'error', 'warning', 'note' or 'off'"),
        ({"accept": "everything"}, 'no finding has the code "everything"'),
        ({"threshold": "new_class=1"}, "has no threshold"),
        ({"threshold": "drift=10"}, "from 0 to 1"),
        ({"baseline": "nowhere"}, "--baseline: No published dataset"),
    ],
)
def test_a_mistake_in_the_gates_settings_is_told_plainly(options, said):
    assert said in invalid(write("t.csv", "n,name\n1,a\n"), **options)


def test_the_manuals_config_does_what_it_says():
    manual = (Path(__file__).parents[2] / "docs/validation.md").read_text()
    rows = "".join(f"0{n},{n},{['no', 'yes'][n % 2]}\n" for n in range(10))
    write("sales.csv", f"zip,width,sold\n{rows}00,1,no\n7,1,no\n11,501,no\n12,1,maybe\n")
    dataset = build(
        config=write("c.yaml", re.search(r"(?s)```yaml(.*?)```", manual)[1]), max_rejects=1
    )
    reasons = [one["reason"] for one in rejects(dataset)]
    assert reasons == ["pattern_mismatch", "out_of_range", "not_allowed", "not_unique"]
