"""What a build says when it ends."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from textwrap import TextWrapper

from schemas.errors import quoted
from schemas.version.manifest import Counts
from transforms.core.findings import Finding, count_of
from transforms.job.outcome import Outcome

_FINDINGS_SHOWN = 12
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


def load_lines(root: str, splits: Iterable[str]) -> list[str]:
    split = min(splits, key=lambda name: name != "train")
    return ["from schemas import open_dataset", f"data = open_dataset({root!r}).tf({split!r})"]


def finding_lines(findings: tuple[Finding, ...]) -> Iterator[str]:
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
