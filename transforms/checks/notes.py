"""Words what the steps detected or changed on their way."""

from collections.abc import Iterator

from schemas.errors import quoted

from ..core.errors import place, type_flag
from ..core.findings import Finding, count_of, examples_of
from .evidence import Evidence, check


@check
def noted(evidence: Evidence) -> Iterator[Finding]:
    """Fills each note's template, whose blanks are the keywords below."""
    for (finding_type, feature), seen in evidence.plan.account.notes.items():
        source = place(seen.source, None)
        message = finding_type.template.format(
            source=source,
            place=seen.place,
            text=quoted(seen.text),
            detail=seen.text,
            flag=type_flag(feature or ""),
            cells=count_of(seen.count, "cell"),
            inputs=count_of(seen.count, "input"),
            some_files=f"{count_of(seen.count, 'file')}, such as {source}",
            some_objects=f"{count_of(seen.count, 'object')}, such as at {seen.place}",
            some_images=f"{count_of(seen.count, 'image')}, such as at {seen.place}",
            some_clips=f"{count_of(seen.count, 'clip')}, such as at {seen.place}",
        )
        yield finding_type(feature, message, examples_of([seen]))
