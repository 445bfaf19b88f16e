"""Renders the report as one HTML file that makes no request."""

import itertools
from collections import Counter
from typing import Any

from schemas.version.manifest import Manifest
from transforms.core.errors import place
from transforms.job.job import Job
from transforms.stages.gate import Verdict

from ..commands.summary import load_lines
from . import sections
from .checklist import checklist
from .panels import BEFORE
from .templates import environment, hash_of
from .thumbnails import Thumbnail, Wanted, earlier_thumbnails, thumbnails
from .timelines import timelines

MAX_BYTES = 4_900_000  # small enough to mail, and to keep in a notebook
# At most so many of each are shown, and fewer if the page would be too large.
_ROOM = {"findings": 600, "cards": 1000, "classes": 10_000, "pictures": 320, "splits": 100}


def render(
    verdict: Verdict, manifest: Manifest | None, pictures: dict[Wanted, Thumbnail], job: Job
) -> bytes:
    script = environment(__package__).get_template("page.js").render()
    known = _contents(verdict, manifest, job)
    known |= {"script": script, "script_hash": hash_of(script)}
    room, cards = dict(_ROOM), known.pop("cards")
    while True:
        page = (
            environment(__package__)
            .get_template("page.html")
            .render(
                known,
                room=room,
                cards=cards[: room["cards"]],
                cards_cut=len(cards) > room["cards"],
                class_tables=list(sections.class_tables(verdict, room["classes"])),
                pictures=dict(itertools.islice(pictures.items(), room["pictures"])),
            )
        )
        content = page.encode(errors="backslashreplace")
        if len(content) <= MAX_BYTES or not any(room.values()):
            return content
        room = {what: int(most * min(0.9, MAX_BYTES / len(content))) for what, most in room.items()}


def pictures_of(verdict: Verdict, job: Job) -> dict[Wanted, Thumbnail]:
    """The thumbnails that the page shows, the most telling first."""
    image, copies = verdict.plan.image, sections.copies(verdict)
    paired = [ref for pairs in copies.values() for pair in pairs.first for ref in pair]
    wanted = [(image, ref) for ref in paired if image]
    wanted += sections.odd_images(verdict)
    wanted += (one for _, some in sections.gallery(verdict) for one in some)
    made = thumbnails(wanted := wanted[: _ROOM["pictures"]], verdict.plan, job)
    if job.appended_to and wanted:
        made = earlier_thumbnails(wanted, job.appended_to.folder) | made
    return {one: made[one] for one in wanted if made.get(one)}


def _contents(verdict: Verdict, manifest: Manifest | None, job: Job) -> dict[str, Any]:
    account, image, baseline = verdict.plan.account, verdict.plan.image, verdict.evidence.baseline
    gallery, copies = sections.gallery(verdict), sections.copies(verdict)
    odd = sections.odd_images(verdict)
    splits = {name: stats.records for name, stats in verdict.splits()}
    root = job.layout.root.path
    return {
        "name": root.rpartition("/")[2],
        "status": verdict.status,
        "version": job.version,
        "baseline": baseline,
        "counts": account.counts,
        "findings": verdict.findings,
        "severities": Counter(finding.severity for finding in verdict.findings),
        "splits": splits,
        "styles": {BEFORE: "before"}
        | {name: f"s{min(n, sections.SPLITS_SHOWN)}" for n, name in enumerate(splits)},
        "splits_shown": sections.SPLITS_SHOWN,
        "features": len(verdict.plan.schema.features),
        "cards": list(itertools.islice(sections.cards(verdict), _ROOM["cards"] + 1)),
        "image": image,
        "drawn": bool(verdict.plan.overlays),
        "objects": verdict.plan.object_counts,
        "gallery": gallery,
        "odd_images": odd,
        "copies": copies,
        "checks": checklist(verdict),
        "gaps": sections.gaps(verdict),
        "timelines": list(timelines(verdict)),
        "rejects": sorted(account.origins.rejects.items(), key=lambda x: (-x[1].count, x[0])),
        "shards": manifest.splits if manifest else {},
        "code": load_lines(root, splits) if manifest else None,
        "place": place,
    }
