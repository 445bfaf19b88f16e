"""Runs the actions of `versions`. Each returns data for `--json`, and lines for people."""

import dataclasses
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

from schemas import DatasetError, open_dataset
from schemas.errors import listed, quoted
from schemas.storage import locate
from schemas.version import log
from schemas.version.layout import Layout
from transforms.core.errors import place

from ..commands.summary import short
from ..commands.terminal import say
from ..report.text import number_text, size_text
from .diff import diff
from .latest import latest_warning
from .prune import carry_out, plan_prune, read_manifest
from .repair import repair
from .rollback import roll_back

Result = tuple[Any, list[str]]
_SHOWN = 20


def open_root(options: Namespace) -> Layout:
    layout = Layout(locate(options.dataset))
    if options.action in ("repair", "status"):
        return layout
    only_failed = options.action == "prune" and layout.build_ids()
    if log.current_entry(layout) is None and not only_failed:
        raise DatasetError(f"No published dataset at {options.dataset}. Give a build's --output.")
    return layout


def _list(layout: Layout, options: Namespace) -> Result:
    entries, rows, lines = log.entries(layout), [], []
    for entry in entries:
        manifest = read_manifest(layout.version(entry.version))
        records = manifest.counts.written if manifest else None
        if manifest:
            state = "current" if entry is entries[-1] else "kept"
        else:
            damaged = entry is entries[-1] or layout.has_manifest(entry.version)
            state = "damaged" if damaged else "pruned"
        row = {key: getattr(entry, key) for key in ("number", "version", "created", "action")}
        rows.append({**row, "records": records, "state": state})
        size = "" if records is None else f"{records:,} records"
        line = f"{entry.number:4}  {entry.version}  {entry.created}  {entry.action:8}  {state:7}"
        lines.append(f"{line}  {size}".rstrip())
    return rows, lines


def _status(layout: Layout, options: Namespace) -> Result:
    from .status import statuses  # which loads the clients of the services

    if not (found := statuses(layout)):
        raise DatasetError(f"No build has left a trace at {options.dataset}. Give its --output.")
    lines = (
        f"{s.version}  {s.state:7}  {s.outcome or ''}  {s.detail}".split("\n")[0] for s in found
    )
    return list(map(dataclasses.asdict, found)), [line.rstrip() for line in lines]


def _path(layout: Layout, options: Namespace) -> Result:
    path = open_dataset(layout.root.path).path
    return {"path": path}, [path]


def _rollback(layout: Layout, options: Namespace) -> Result:
    entry = roll_back(layout, options.version and _version(layout, options.version))
    return _current(layout, entry.version)


def _repair(layout: Layout, options: Namespace) -> Result:
    made = repair(layout, options.version and options.version.rstrip("/").rpartition("/")[2])
    content, current = _current(layout, log.entries(layout)[-1].version)
    lines = [f"Wrote entry {one.number}: {one.action} {one.version}" for one in made]
    content["repaired"] = [entry.number for entry in made]
    return content, [*(lines or ["The log is whole."]), *current]


def _current(layout: Layout, version: str) -> Result:
    if warning := latest_warning(layout, version):
        say(f"Warning: {warning}", aside=True)
    content = {"version": version, "path": layout.version(version).path}
    return content, [f"{version} is the current version."]


def _prune(layout: Layout, options: Namespace) -> Result:
    plan = plan_prune(layout, options.keep, options.min_age)
    verb, removals, lines = "Would delete" if options.dry_run else "Deleted", [], []
    try:
        for one in plan.removals(layout) if options.dry_run else carry_out(plan, layout):
            removals.append(dataclasses.asdict(one))
            lines.append(f"{verb} {one.what} {short(one.path)} ({size_text(one.num_bytes)})")
    except OSError as error:
        remedy = "Allow the deletion, or mend the storage, and prune again."
        raise OSError("\n".join([f"The prune stopped: {error}", remedy, *lines])) from None
    kept = [f"Kept {version}: {reason}." for version, reason in plan.spared.items()]
    return removals, [*kept, *(lines or ["There is nothing to delete."])]


def _diff(layout: Layout, options: Namespace) -> Result:
    entries = log.entries(layout)
    if options.before is None and len(entries) < 2:
        raise DatasetError("There is only one version, so nothing to compare it with.")
    datasets = []
    for given, default in (options.before, -2), (options.after, -1):
        version = _version(layout, given) if given else entries[default].version
        if not layout.has_manifest(version):
            raise DatasetError(f"{version} has been pruned, so it cannot be compared.")
        datasets.append(open_dataset(layout.version(version).path))
    content = diff(*datasets)
    return content, list(_diff_lines(content))


def _version(layout: Layout, given: str) -> str:
    for entry in log.entries(layout):
        if given.rstrip("/").rpartition("/")[2] in (entry.version, str(entry.number)):
            return entry.version
    raise DatasetError(f"There is no version {quoted(given)}. `versions list` shows them.")


def _diff_lines(content: dict[str, Any]) -> Iterator[str]:
    counts = ", ".join(f"{len(content[kind]):,} {kind}" for kind in ("added", "removed", "changed"))
    yield f"{content['before']} -> {content['after']}"
    yield f"Records: {counts}, {content['same']:,} the same"
    sections = dict.fromkeys(("added", "removed", "changed"), _record_line)
    for name, line in {**sections, "schema": _schema_line, "statistics": _figure_line}.items():
        if items := content[name]:
            yield from ("", f"{name.capitalize()}:", *(f"  {line(one)}" for one in items[:_SHOWN]))
        if len(items) > _SHOWN:
            yield f"  and {len(items) - _SHOWN:,} more, which --json lists"


def _record_line(record: dict[str, Any]) -> str:
    was, now = record.get("was", record)["split"], record["split"]
    split = now if was == now else f"{was} -> {now}"
    features = f": {listed(record['features'])}" if record.get("features") else ""
    return f"{place(record['source'], record['line'])} ({split}){features}"


def _schema_line(change: dict[str, Any]) -> str:
    classes = f"; new: {listed(change['new_classes'])}" if change["new_classes"] else ""
    before, after = (change[side] or "absent" for side in ("before", "after"))
    return f"{quoted(change['feature'])}: {before} -> {after}{classes}"


def _figure_line(change: dict[str, Any]) -> str:
    about = "" if change["feature"] is None else f"{quoted(change['feature'])} "
    before, after = (number_text(change[side]) or "none" for side in ("before", "after"))
    return f"{change['split']} {about}{change['figure']}: {before} -> {after}"


ACTIONS: dict[str, Callable[[Layout, Namespace], Result]] = {
    "list": _list,
    "status": _status,
    "path": _path,
    "diff": _diff,
    "rollback": _rollback,
    "prune": _prune,
    "repair": _repair,
}
