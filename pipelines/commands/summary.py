"""What a build says when it ends."""

import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from textwrap import TextWrapper

from schemas.errors import escaped, quoted
from schemas.version.manifest import Counts, ObjectCounts
from transforms.core.findings import Finding, count_of, some_of
from transforms.job.outcome import Outcome
from transforms.job.understood import Understood

from ..report.text import clipped

_FINDINGS_SHOWN = 12
_WIDTH = 88  # of a list in a line, which leaves room for its title
_PREFIXES = {"failed": "The build failed. ", "invalid": "Error: ", "conflict": "Conflict: "}
_HEADLINES = {
    "refused": "Refused: nothing was published.",
    "checked": "Checked: the data passes, and nothing was published.",
}


def closing_summary(outcome: Outcome, seconds: float, is_demo: bool, program: str) -> str:
    if outcome.path is None or outcome.report is None:
        return _PREFIXES.get(outcome.status, "") + outcome.message
    if outcome.status in ("refused", "checked"):
        lines = ["", _HEADLINES[outcome.status], f"  {account_line(outcome.counts, 'accepted')}"]
    else:
        shares = ", ".join(f"{name} {count:,}" for name, count in outcome.splits.items())
        lines = ["", f"Published {short(outcome.path)} in {seconds:.1f} s"]
        if outcome.status == "unchanged":
            lines = [f"Nothing has changed since {short(outcome.path)}. --force builds anyway."]
        lines += [f"  {account_line(outcome.counts)}", f"  Splits: {shares}"]
    if objects := outcome.objects:
        lines.append(
            f"  {objects_line(objects, 'accepted' if outcome.status in _HEADLINES else 'written')}"
        )
    if outcome.understood and outcome.status != "unchanged":
        lines += ["", "Understood:", *understood_lines(outcome.understood)]
    lines += [*finding_lines(outcome.findings), "", f"Report: {short(outcome.report)}"]
    if outcome.status in ("published", "unchanged"):
        root = short(outcome.path.rsplit("/", 2)[0])
        lines += ["", "Load it:", *(f"  {line}" for line in load_lines(root, outcome.splits))]
    if is_demo:
        command = f"{program} --input YOUR_FILES --output out/mine --splits train=0.8,test=0.2"
        lines += ["", "That was the demo, on generated data. For your own:", f"  {command}"]
    return "\n".join(lines)


def account_line(counts: Counts, kept: str = "written") -> str:
    added = f" and {counts.added:,} added" if counts.added else ""
    dropped = f", {counts.dropped:,} dropped" if counts.dropped else ""
    skipped = f"; {count_of(counts.skipped, 'file')} skipped" if counts.skipped else ""
    inputs = count_of(counts.inputs, "input") + added
    return f"{inputs}: {counts.written:,} {kept}, {counts.rejected:,} rejected{dropped}{skipped}"


def objects_line(counts: ObjectCounts, kept: str = "written") -> str:
    return (
        f"{count_of(counts.read, 'object')}: {counts.written:,} {kept}, {counts.dropped:,} dropped"
    )


def load_lines(root: str, splits: Iterable[str]) -> list[str]:
    split = min(splits, key=lambda name: name != "train")
    return ["import shardsmith", f"data = shardsmith.open_dataset({root!r}).tf({split!r})"]


def understood_lines(understood: Understood) -> list[str]:
    """At most eleven lines. Features of one type are listed together, and the targets first."""
    types: dict[str, list[str]] = {}
    for name in dict.fromkeys((*understood.targets, *understood.features)):
        role = "target: " if name in understood.targets else ""
        types.setdefault(role + understood.features[name], []).append(clipped(escaped(name), 40))
    features: list[str] = []
    for kind, names in types.items():
        text = f"{_within(names, 70)} ({kind})"
        if features and len(features[-1]) + len(text) < _WIDTH:
            text = f"{features.pop()}; {text}"
        features.append(text)
    classes = []
    for name in sorted(understood.classes, key=lambda name: name not in understood.targets):
        own = understood.classes[name]
        counts = [f"{quoted(one, 30)} {count:,}" for one, count in own.counts.items()]
        classes.append(f"{escaped(name)}, from {own.origin}: {_within(counts, _WIDTH, own.total)}")
    rows = {"Input": [understood.input], "Splits": [understood.splits]}
    rows |= {"Features": _first(features, 6), "Classes": _first(classes, 3)}
    return [
        f"  {'' if number else title:9} {line}"
        for title, lines in rows.items()
        for number, line in enumerate(lines)
    ]


def _within(items: list[str], width: int, total: int = 0) -> str:
    """The first item, as many more as fit, and a count of the rest."""
    ends = itertools.accumulate(len(item) + 2 for item in items)
    count = max(1, sum(end <= width for end in ends))
    rest = (total or len(items)) - count
    return ", ".join(items[:count]) + (f" and {rest:,} more" if rest > 0 else "")


def _first(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], "and more, in the report"]


def _for_terminal(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Leaves the notes about TFDS to the report, and joins the notes that have one code."""
    for (severity, code), run in itertools.groupby(findings, lambda f: (f.severity, f.code)):
        first, *others = run
        names = [one.feature for one in others if one.feature is not None]
        if severity == "note" and code == "tfds_limit":
            continue
        if severity == "note" and names and len(names) == len(others):
            yield replace(first, message=f"{first.message} So too {some_of(names)}.")
        else:
            yield from (first, *others)


def finding_lines(every: Iterable[Finding]) -> Iterator[str]:
    findings = list(_for_terminal(every))
    if findings:
        yield from ("", "Findings:")
    width = min(shutil.get_terminal_size().columns, 120) - 1
    wrapper = TextWrapper(
        width, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False
    )
    for finding in findings[:_FINDINGS_SHOWN]:
        about = "" if finding.feature is None else f" {quoted(finding.feature)}"
        line = f"  {finding.severity} [{finding.code}]{about}: {finding.message}"
        if sys.stderr.isatty():  # a log keeps one line for each, for grep
            line = wrapper.fill(line)
        yield line
    if len(findings) > _FINDINGS_SHOWN:
        yield f"  The report has {len(findings) - _FINDINGS_SHOWN:,} more."


def short(path: str) -> str:
    """Returns the path relative to the current folder, if it is inside it."""
    return path.removeprefix(os.getcwd() + "/")
