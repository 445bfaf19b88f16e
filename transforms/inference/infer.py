"""Infer: from the tallies of all rows and the user's settings to an encoder for each feature."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from schemas.errors import listed, quoted
from schemas.version.manifest import HashRule

from ..core.errors import InvalidInput
from ..core.findings import Finding, FindingType
from ..core.limits import MAX_COLUMNS, too_many_columns
from ..core.summary import Notes, Seen
from ..features.audio import AudioEncoder
from ..features.encoder import Encoder, value_of
from ..features.image import ImageEncoder, ImageKeyEncoder, image_keys
from ..features.label import LabelEncoder
from ..features.mask import MaskEncoder
from ..features.objects import ObjectsEncoder
from ..features.picture import PictureEncoder
from ..features.source_id import SourceIdEncoder
from ..features.vector import PackEncoder
from ..job.job import Job
from ..parsing.forms import Form
from ..parsing.paths import meanings, visible_entry
from ..rebuilds.followed import stage_followed
from ..stats.account import Account
from ..stats.columns import ColumnTally
from . import column_types as types
from .annotated import gather_objects, table_columns, with_annotations
from .census import Census
from .choose import Chosen, choose_encoder
from .class_ids import with_id_names
from .column_names import Columns
from .column_options import Finder, ResolvedOptions, resolve
from .decimal_marks import check_decimal_marks
from .hashed_columns import Hashing, by_content, by_key, numbers_the_rows
from .missing_columns import (
    is_lacking,
    missing_column_findings,
    require_agreement,
    unlabelled_splits,
)
from .packs import pack_encoder, packed_columns
from .passthrough import require_raw_arrays
from .saved_schema import wants_image_keys, with_schema
from .split_rules import SplitRules, split_rules

NOT_IN_SCHEMA = FindingType("not_in_schema", "warning")
TARGET_MAY_PICK_SPLIT = FindingType("target_may_pick_split", "note")
EMPTY_COLUMN_DROPPED = FindingType(
    "empty_column_dropped", "note", "The column has no name and no values, and is left out."
)
INDEX_COLUMN_DROPPED = FindingType(
    "index_column_dropped",
    "note",
    "The unnamed column numbers the rows, and is left out. To keep it, give {flag}int64.",
)


@dataclass(frozen=True)
class InferredSchema:
    """How every record is to be read."""

    account: Account
    encoders: tuple[Encoder, ...] = ()
    targets: tuple[str, ...] = ()  # features
    identifiers: tuple[str, ...] = ()  # features
    rules: SplitRules = field(default_factory=SplitRules)
    column_types: dict[str, str] = field(default_factory=dict)  # for the next build to inherit
    follows_paths: bool = False
    fills: dict[str, pa.Scalar] = field(default_factory=dict)  # by feature
    unlabelled: frozenset[tuple[str, str | None]] = frozenset()  # a target, and a split without it
    parents: dict[str, str] = field(default_factory=dict)  # `a.b` is empty where `a` is `[]`
    cased: frozenset[str] = frozenset()  # those of the census
    hashing: Hashing = field(default_factory=lambda: Hashing(HashRule({})))
    input_types: dict[str, str] | None = None  # the same, of the --transform's input


def require_records(account: Account) -> None:
    if not account.inputs:
        raise InvalidInput(
            "The input has no records: its files are empty, or hold only a header.\n"
            "Check --input. If a file's one row is a record, give --header no."
        )
    if account.dropped == account.inputs + account.added:
        raise InvalidInput(
            "The function returned nothing for every record. Return each one's dict."
        )


def infer(census: Census, listed_account: Account, job: Job) -> InferredSchema:
    account, schema = census.account + listed_account, job.loaded.schema
    require_records(account)
    if not census.rows:  # every record is a reject already, and the gate will say so
        return InferredSchema(account)
    if not census.columns:
        raise InvalidInput("The records are all empty. Give each at least one value.")
    if len(census.columns) > MAX_COLUMNS:
        raise too_many_columns("The input")
    require_agreement(census)
    found = census.in_order()
    columns, parents = _without_empty_parents(found if job.ordered else dict(sorted(found.items())))
    columns = (gathered := gather_objects(columns, job)).columns
    require_raw_arrays(columns, job.settings.raw_arrays)
    find = Finder(columns, job, table_columns(account.notes))
    resolved = resolve(columns, find, census.given.names if census.given else (), job)
    rules = split_rules(columns, resolved, find, job)
    findings: list[Finding] = []
    if schema:
        columns, resolved, others = with_schema(columns, resolved, schema, job)
        if others:
            message = f"Left out, because the schema does not have them: {listed(others)}."
            findings.append(NOT_IN_SCHEMA(None, message))

    idle = {
        key: _idle(key, column, account.inputs, job)
        for key, column in columns.items()
        if key not in resolved.named
    }
    notes: Notes = {
        code: Seen(1, 0, columns[key].first.source) for key, code in idle.items() if code
    }
    chosen = dict(
        _choose({k: c for k, c in columns.items() if not idle.get(k)}, resolved, census, job)
    )
    encoders = _finish({key: one.encoder for key, one in chosen.items()}, columns, resolved, job)
    gathered = replace(gathered, columns=columns)
    encoders, added, more = with_annotations(encoders, gathered, resolved, census, job)
    findings += more
    names = {key: encoder.name for key, encoder in encoders.items()}
    for key, one in chosen.items():
        idle_note = (
            types.NUMBERS_AS_TEXT.code if key in resolved.identifiers else None
        )  # an id may be text
        findings += (replace(f, feature=names[key]) for f in one.findings if f.code != idle_note)

    targets = tuple(names[key] for key in resolved.targets)
    unlabelled = unlabelled_splits(columns, resolved, names, census, job)
    findings += missing_column_findings(columns, resolved, names, census, unlabelled)
    partial = {key for key in names if not schema and is_lacking(key, columns, resolved, census)}
    aside = (resolved.identifiers | partial) - {*resolved.targets}
    if added:  # a detector or a segmenter takes only the image
        aside |= {k for k, e in encoders.items() if not (e.is_target or e.name in added[0].needs)}
    everything = _in_order([*encoders.values(), *added], job)
    if any(isinstance(encoder, ImageEncoder) for encoder in everything):
        job.image_cache.stage_index()
    findings += check_decimal_marks(columns, everything, account, job)
    own_files = any("path" in column.roles for column in columns.values())
    others_files = len(census.sorts) > 1 or any(
        e.reads_files and not columns[k].roles & {"image", "audio"} for k, e in encoders.items()
    )
    new_types = {key: one.inheritable for key, one in chosen.items() if one.inheritable}
    declared = resolved.declared
    if rules.hashed:
        hashing = by_key(rules.hashed, everything, job)
    elif census.given:
        hashing = census.given.hashing
    else:
        hashing = by_content(columns, everything, census.rows, (), census.joined, job)
    findings += _computed_targets(targets, hashing, census, job) if not rules.hashed else ()
    kept_types = {k: t for k, t in job.inherited.column_types.items() if k not in declared}
    own = Account(
        followed=_watch_lost_files(chosen.values(), job),
        splits=frozenset(filter(None, census.splits if added else ())),
        notes=notes | gathered.notes,
        findings=tuple(f for f in findings if _is_new(f, account.findings)),
    )
    return InferredSchema(
        account=account + own,
        encoders=everything,
        targets=targets,
        identifiers=(
            *(name for key, name in names.items() if key in aside),
            *(
                encoder.name
                for encoder in everything
                if isinstance(encoder, ImageKeyEncoder | SourceIdEncoder)
            ),
        ),
        rules=rules,
        column_types={**kept_types, **new_types},
        follows_paths=not own_files or others_files or job.loaded.code is not None,
        fills={
            names[key]: value_of(encoders[key], text, f"--fill {columns[key].name}")
            for key, text in resolved.fills.items()
            if key in encoders and not isinstance(encoders[key], PackEncoder)
        },
        unlabelled=unlabelled,
        parents=parents,
        cased=census.cased,
        hashing=hashing,
        input_types=census.given.types if census.given else None,
    )


def _computed_targets(
    targets: tuple[str, ...], hashing: Hashing, census: Census, job: Job
) -> Iterator[Finding]:
    """Notes each target that --transform makes, perhaps from a column that picks the split."""
    hashed = hashing.rule.columns
    if not (census.given and job.settings.shares and {*hashed.values()} - {"image"}):
        return
    old_names = {new: old for old, new in job.settings.rename.items()}
    for name in targets if hashing.rule.unit == "record" else ():
        if not {name.casefold(), old_names.get(name, name).casefold()} & census.given.names:
            message = (
                f"The function makes it, and the split is picked by {listed(hashed)}. If it comes "
                "from one of these, a corrected label can move its record. To prevent that, give "
                "--key, or return the target under its column's name."
            )
            yield TARGET_MAY_PICK_SPLIT(name, message)


def _without_empty_parents(columns: Columns) -> tuple[Columns, dict[str, str]]:
    """Leaves out `a` if it is only ever null, NaN or `[]`, and other records have `a.b`."""
    empty = {
        key for key, c in columns.items() if c.is_sparse and types.has_only_empty_lists(c, Form.NAN)
    }
    parents = {
        key: key[:at]
        for key in (columns if empty else ())
        for at, letter in enumerate(key)
        if letter == "." and key[:at] in empty
    }
    empty_parents = set(parents.values())
    return {key: column for key, column in columns.items() if key not in empty_parents}, parents


def _choose(
    columns: Columns, resolved: ResolvedOptions, census: Census, job: Job
) -> Iterator[tuple[str, Chosen]]:
    """By a column's key or a pack's name, in the input's order."""
    declared = resolved.declared
    dropped = [key for key, kind in declared.items() if kind == "drop"]
    packed = packed_columns(resolved.packs, [*resolved.targets, *dropped], columns)
    for key, column in columns.items():
        if (pack := packed.get(key)) is None and declared.get(key) != "drop":
            before = job.inherited.column_types.get(key)
            options = with_id_names(key, column, resolved.options[key], census.account.notes, job)
            yield key, choose_encoder(key, column, options, before, job)
        elif pack is not None and key == (keys := resolved.packs[pack])[0]:
            if pack in columns and pack not in packed and declared.get(pack) != "drop":
                raise InvalidInput(f"Two features would be named {quoted(pack)}. Rename the pack.")
            encoder = pack_encoder(pack, keys, columns, declared, resolved.fills, census.rows, job)
            yield pack, Chosen(encoder)


def _finish(
    encoders: dict[str, Encoder], columns: Columns, resolved: ResolvedOptions, job: Job
) -> dict[str, Encoder]:
    """Gives each its stored name, and tells each the features that it needs."""
    renames = resolved.renames
    for key in resolved.targets:
        if key not in encoders:
            name = columns[key].name if key in columns else key
            raise InvalidInput(f"The target {quoted(name)} is dropped. Keep it, or name another.")
    named = {
        key: replace(one, name=renames.get(key, one.name), is_target=key in resolved.targets)
        for key, one in encoders.items()
    }
    everything = list(named.values())
    for key, one in named.items():
        named[key] = one.among(everything)
        if isinstance(one, PackEncoder):
            parts = (renames.get(k, name) for k, name in zip(one.columns, one.names, strict=True))
            named[key] = replace(one, names=tuple(parts))
    settings = job.settings
    has_classes = any(isinstance(one, LabelEncoder | ObjectsEncoder) for one in named.values())
    if settings.first_id and not has_classes:
        raise InvalidInput(
            "--first_id needs a class label, and numbers keep their values.\n"
            "To make them classes, give --type COLUMN=class."
        )
    pictures = any(isinstance(one, PictureEncoder) for one in named.values())
    asked = settings.resize or settings.image_encoding != "original" or settings.image_keys
    if asked and not pictures:
        raise InvalidInput(
            "--resize, --image_encoding and --image_keys need images, and the input has none.\n"
            "If a column holds their paths or pixels, give --type COLUMN=image."
        )
    has_audio = job.loaded.code or any(isinstance(one, AudioEncoder) for one in named.values())
    if (settings.sample_rate or settings.channels) and not has_audio:
        raise InvalidInput(
            "--sample_rate and --channels need audio, and the input has none.\n"
            "If a column holds its paths or bytes, give --type COLUMN=audio."
        )
    flags = job.settings.annotations.model_dump(exclude_defaults=True)
    if flags and not any(isinstance(one, ObjectsEncoder | MaskEncoder) for one in named.values()):
        raise InvalidInput(
            f"--{next(iter(flags))} needs boxes or masks, and none were found in the input.\nSay "
            "what its annotations are with --layout, or leave out the flag."
        )
    return named


def _in_order(encoders: Sequence[Encoder], job: Job) -> tuple[Encoder, ...]:
    """Adds each image's keys after it, and sorts by the saved schema if there is one."""
    everything: list[Encoder] = []
    schema = job.loaded.schema
    has_keys = {one.needs[0] for one in encoders if isinstance(one, ImageKeyEncoder)}
    for encoder in encoders:
        keyed = job.settings.image_keys or wants_image_keys(schema)
        is_image = isinstance(encoder, ImageEncoder) and encoder.name not in has_keys
        everything += [
            encoder,
            *(image_keys(encoder.name, encoder.columns) if keyed and is_image else ()),
        ]
    if not everything:
        raise InvalidInput("Every column is dropped. Keep at least one.")
    for name, uses in Counter(encoder.name for encoder in everything).items():
        if uses > 1:
            raise InvalidInput(f"Two features would be named {quoted(name)}. Rename one of them.")
    by_name = {encoder.name: encoder for encoder in everything}
    return tuple(by_name[name] for name in schema) if schema else tuple(everything)


def _watch_lost_files(chosen: Iterable[Chosen], job: Job) -> int:
    """If the first of a column's lost files turns up, the next build must not say "unchanged"."""
    roots = {f"{one.path_root}/" for one in job.settings.each_input() if one.path_root}
    files = (
        (file.path, None)
        for seen in filter(None, (one.lost_paths for one in chosen))
        for base in (seen.source, *sorted(roots))
        for file in meanings(seen.text, base, job.folder)
        if not visible_entry(file)
    )
    return stage_followed(files, job.staged("followed", 2**64 - 1))


def _idle(key: str, column: ColumnTally, inputs: int, job: Job) -> tuple[FindingType, str] | None:
    """A note's key, if the column has no name and says nothing.

    A rebuild decides as the previous version did, since a deleted row leaves a gap in an index.
    """
    span = column.cells.span
    if not column.roles & {"unnamed", "row_names"} or job.inherited.feature_of(key):
        return None
    if not column.filled:
        return EMPTY_COLUMN_DROPPED, column.name
    has_no_gap = span and span.low in (0, 1) and span.high < span.low + inputs
    if numbers_the_rows(column) and (
        has_no_gap or job.inherited.folder or "row_names" in column.roles
    ):
        return INDEX_COLUMN_DROPPED, column.name
    return None


def _is_new(finding: Finding, earlier: Iterable[Finding]) -> bool:
    """A function's input was typed before its results, and one word on a column's text will do."""
    topic = types.NUMBERS_AS_TEXT.code, finding.feature
    is_about_text = finding.code == topic[0]
    return not any(
        one == finding or (is_about_text and (one.code, one.feature) == topic) for one in earlier
    )
