"""Which split a record goes to: the one that its own value names, or by a hash and cut points."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.storage import Location
from schemas.version.manifest import Cuts

from ..core import staging
from ..core.arrow import Array, to_numpy, valid
from ..core.batch import Batch, Spelling
from ..core.errors import Reject
from ..core.hashing import cell_digests
from ..features.encoder import Encoder, Intake
from ..features.number_or_text import NumberOrTextEncoder
from ..inference.infer import InferredSchema
from ..parsing.plain import hashed_text, plain_text
from ..settings.flag import SPLIT_NAME
from .cut_points import Division
from .points import assign, assign_by_class
from .strata import overridden

_Speller = Callable[[pa.Array, Spelling], pa.Array]


def placing_columns(
    intake: Intake, inferred: InferredSchema, has_shares: bool
) -> dict[str, pa.Array]:
    """What `rows_by_split` needs, for a batch whose file has no split of its own."""
    rules, columns = inferred.rules, {}
    if rules.naming is not None:
        columns["split"] = _named(intake, rules.naming)
    elif rules.ordering is not None:
        columns["split"] = _ordered(intake, rules.ordering, rules.starts)
    if not has_shares:
        return columns
    if "split" in columns:  # the shares divide what would be for training
        for_training = pc.is_in(columns["split"], pa.array(["train", "training"]))
        columns["split"] = pc.if_else(for_training, None, columns["split"])
    if rules.hashed:
        columns["digest"] = pa.array(_key_digests(intake, inferred))
    elif "digest" in intake.batch.placing:  # of the input that the user's function made it from
        columns["digest"] = intake.batch.placing["digest"]
    else:
        columns["digest"] = pa.array(content_digests(intake, inferred))
    if rules.stratum is not None:
        own = _stored_texts(intake, rules.stratum, inferred) if rules.as_stored else {}
        strata = _as_key(intake, rules.stratum, own | _identities(intake, inferred), plain_text)
        columns["stratum"] = strata.fill_null("")
    return columns


def _named(intake: Intake, key: str) -> pa.Array:
    names = pc.ascii_lower(pc.utf8_trim_whitespace(_as_key(intake, key, {}, plain_text)))
    unfit = ~to_numpy(pc.match_substring_regex(names, f"^{SPLIT_NAME}$").fill_null(False))
    _reject_missing(intake, key, names)
    message = "cannot name a split. Use letters, digits and _."
    intake.reject_where(unfit, key, lambda cell: Reject("bad_split", f"{cell} {message}"))
    return names


def _ordered(
    intake: Intake, encoder: Encoder, starts: tuple[tuple[str, pa.Scalar], ...]
) -> pa.Array:
    aside = Intake(
        intake.batch, intake.folder, intake.rejects
    )  # its notes are the feature's to make
    values = encoder.admit(aside)
    values = pc.if_else(pc.is_null(values, nan_is_null=True), None, values)
    _reject_missing(intake, encoder.columns[0], values)
    passed = sum(to_numpy(pc.greater_equal(values, at).fill_null(False)) for _, at in starts)
    return pa.array(["train", *(name for name, _ in starts)]).take(passed)


def _reject_missing(intake: Intake, key: str, values: pa.Array) -> None:
    remedy = "Fill it in the input: --fill changes only what is stored."
    missing = Reject("missing_key", f"the value is missing, so the record has no split. {remedy}")
    for row in np.flatnonzero(~valid(values)).tolist():
        intake.reject(row, key, missing)


def _identities(intake: Intake, inferred: InferredSchema) -> dict[str, pa.Array]:
    found = ((e, e.identity(intake.values[e.name])) for e in inferred.encoders)
    return {encoder.columns[0]: text for encoder, text in found if text is not None}


def _stored_texts(intake: Intake, key: str, inferred: InferredSchema) -> dict[str, pa.Array]:
    """The column's values, if they are text or names of classes; or its cells, if it is dropped.

    In doubt they count as text, since two spellings of one class only get cuts of their own.
    """
    encoder = next((one for one in inferred.encoders if one.columns == (key,)), None)
    values = intake.values[encoder.name] if encoder else intake.column(key)
    if isinstance(encoder, NumberOrTextEncoder):
        values = pc.struct_field(values, "text")
    is_text = values.type in (pa.string(), pa.large_string())
    return {key: values.cast(pa.string())} if is_text else {}


def _key_digests(intake: Intake, inferred: InferredSchema) -> Array:
    own = _identities(intake, inferred)
    keys = {key: _as_key(intake, key, own, hashed_text) for key in inferred.rules.hashed}
    for key, cells in keys.items():
        _reject_missing(intake, key, cells)
    return cell_digests(keys, len(intake.batch))


def _as_key(intake: Intake, key: str, own: Mapping[str, pa.Array], spell: _Speller) -> pa.Array:
    """Returns the key as text. Words such as NA are kept, not read as missing."""
    cells = own[key] if key in own else _plain(intake, key, spell)
    is_text = intake.column(key).type in (pa.string(), pa.large_string())
    return pc.coalesce(cells, intake.column(key).cast(pa.string())) if is_text else cells


def content_digests(intake: Intake, inferred: InferredSchema) -> Array:
    """Hashes each record's image; or else the other columns of the rule."""
    rows, own, rule = len(intake.batch), _identities(intake, inferred), inferred.hashing.rule
    images = [own[key] for key, sort in rule.columns.items() if sort == "image" and key in own]
    image = pc.coalesce(*images, pa.nulls(rows, pa.string()))
    digests = cell_digests({"": image}, rows) if images else np.zeros(rows, np.uint64)
    if image.null_count:
        cells = {k: own[k] if k in own else _plain(intake, k, hashed_text) for k in rule.columns}
        digests = np.where(valid(image), digests, cell_digests(cells, rows))
    return digests


def _plain(intake: Intake, key: str, spell: _Speller) -> pa.Array:
    cells = intake.column(key)
    if pa.types.is_large_binary(cells.type):
        return pa.array([value and value.hex() for value in cells.to_pylist()], pa.string())
    if pa.types.is_nested(cells.type):
        return pa.array([v if v is None else repr(v) for v in cells.to_pylist()], pa.string())
    return spell(cells.cast(pa.string()), intake.spelling(key))


def rows_by_split(batch: Batch, division: Division) -> Iterator[tuple[str, Array]]:
    """The rows of an admitted batch that go to each split."""
    cuts = division.cuts
    if batch.heading.split is not None:
        yield batch.heading.split, np.arange(len(batch))
        return
    names, places = [*(cuts.shares if cuts else ())], np.zeros(len(batch), np.int64)
    if cuts and cuts.stratum is not None:
        places = _stratified(batch, cuts, division.overrides)
    elif cuts:
        places = assign(to_numpy(batch.placing["digest"]), cuts.points)
    if (named := batch.placing.get("split")) is not None:
        names += sorted({*pc.unique(named.drop_null()).to_pylist()} - {*names})
        places = to_numpy(pc.coalesce(pc.index_in(named, pa.array(names)).cast("int64"), places))
    for place, split in enumerate(names):
        if len(rows := np.flatnonzero(places == place)):
            yield split, rows


def _stratified(batch: Batch, cuts: Cuts, overrides: Location | None) -> Array:
    digests, strata = to_numpy(batch.placing["digest"]), batch.placing["stratum"]
    if overrides is not None:
        strata = overridden(strata, digests, staging.read_table(overrides))
    return assign_by_class(digests, strata, cuts)
