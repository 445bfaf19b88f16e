"""Checks for clips that are silent or clipped."""

from collections.abc import Iterator

from schemas.kinds import Audio

from ..core.findings import Finding, FindingType, count_of, examples_of
from ..features.audio import CLIPPED, SILENT
from .evidence import Evidence, check

SILENT_CLIPS = FindingType("silent_clips", "warning", threshold=0)
CLIPPED_CLIPS = FindingType("clipped_clips", "warning", threshold=0)

_WORDS = {
    SILENT: (SILENT_CLIPS, "Silent, or over 60 dB below full scale"),
    CLIPPED: (CLIPPED_CLIPS, "Clipped, with over 0.1% of the samples held at full scale"),
}


@check
def odd_clips(evidence: Evidence) -> Iterator[Finding]:
    for kind, _ in evidence.judged():
        for mark, (finding, words) in _WORDS.items() if isinstance(kind, Audio) else ():
            found = evidence.notable(kind.name, mark)
            if evidence.exceeds(finding, found.count):
                message = (
                    f"{words}: {count_of(found.count, 'clip')}, such as {found.refs[0].place}. "
                    "Listen to them, and replace or remove what is wrong."
                )
                yield finding(kind.name, message, examples_of(found.refs))
