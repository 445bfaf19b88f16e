"""Hashes of typed values, for counting distinct values and finding copies. None is stored."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ..core.arrow import Array, buffers, to_numpy, valid

ODD = np.uint64(0x9E3779B97F4A7C15)
_SHORT = 32  # bytes; past this, a call for each value is quicker than a pass for each word
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def mix(keys: Array) -> Array:
    """Scrambles 64-bit keys, one to one and in place."""
    spare = keys >> np.uint64(32)
    keys ^= spare
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    keys ^= np.right_shift(keys, np.uint64(29), out=spare)
    keys *= np.uint64(0x94D049BB133111EB)
    return keys


def chain(hashes: Array, more: Array) -> Array:
    """Extends each record's hash by its next value's."""
    longer: Array = hashes * ODD
    longer += more
    return longer


def hash_values(values: pa.Array, seed: int = 0) -> Array:
    """A hash of each value, and 0 where it is missing. Each seed gives unrelated ones."""
    salt = np.uint64((seed + 1) * int(ODD) % 2**64)
    if values.null_count == len(values):
        return np.zeros(len(values), np.uint64)
    if pa.types.is_nested(values.type):
        hashes = np.zeros(len(values), np.uint64)
        hashes[valid(values)] = _hash_nested(values.drop_null(), seed, salt)
        return hashes
    if pa.types.is_primitive(values.type):
        hashes = mix(_bits(values) + salt)
    else:
        hashes = _hash_bytes(values, seed, salt)
    if values.null_count:
        hashes *= valid(values)
    return hashes


def has_field(values: pa.Array, name: str) -> bool:
    """Whether a column of structs has this field, with a value wherever the struct has one."""
    known = values.type.get_field_index(name) >= 0
    return bool(known and pc.struct_field(values, name).null_count == values.null_count)


def _bits(numbers: pa.Array) -> Array:
    """Returns each number as 64 bits. Those of a null are whatever lies in its place."""
    if numbers.null_count:
        bare = [None, numbers.buffers()[1]]
        numbers = pa.Array.from_buffers(numbers.type, len(numbers), bare, 0, numbers.offset)
    raw = to_numpy(numbers)
    if raw.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            raw = np.add(raw, 0.0, dtype=np.float64)  # so that -0 is 0
    return (raw if raw.dtype.itemsize == 8 else raw.astype(np.int64)).view(np.uint64)


def _hash_nested(values: pa.Array, seed: int, salt: np.uint64) -> Array:
    if pa.types.is_struct(values.type):
        if not seed and has_field(values, "digest"):
            return to_numpy(pc.struct_field(values, "digest"))
        own = dict(zip(values.type.names, values.flatten(), strict=True))
        # A clip is its stored samples, whichever file they came from.
        own = {"data": own["data"]} if "origin" in own else own
        parts = (hash_values(part, seed) for part in own.values())
        return mix(functools.reduce(chain, parts) + salt)
    lengths = to_numpy(pc.list_value_length(values)).astype(np.int64)
    ends = np.cumsum(lengths)
    places = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    items = mix(chain(places.view(np.uint64), hash_values(values.flatten(), seed)))
    sums = np.append(np.uint64(0), np.cumsum(items))
    return mix(sums[ends] - sums[ends - lengths] + salt)


def _hash_bytes(values: pa.Array, seed: int, salt: np.uint64) -> Array:
    offsets, data = buffers(values)
    lengths = np.diff(offsets)
    longest = int(lengths.max())
    if longest > _SHORT:
        long, hashes, view = lengths > _SHORT, np.empty(len(values), np.uint64), data.data
        ranges = zip(offsets[:-1][long].tolist(), offsets[1:][long].tolist(), strict=True)
        found = (xxhash.xxh3_64_intdigest(view[start:stop], seed) for start, stop in ranges)
        hashes[long] = np.fromiter(found, np.uint64)
        hashes[~long] = hash_values(values.filter(~long), seed)
        return hashes
    padded = np.append(data, np.zeros(_SHORT + 8, np.uint8))
    starts, lengths = offsets[:-1].astype(np.intp, copy=False), lengths.astype(np.intp, copy=False)
    hashes, shortest = lengths.view(np.uint64) * ODD + salt, int(lengths.min())
    for start in range(0, max(1, longest), 8):
        words: Array = np.ndarray((len(data) + 1,), "<u8", padded, start, (1,))  # at every byte
        word = words[starts]
        if shortest < start + 8:
            word &= _LOW_BYTES.take(lengths - start, mode="clip")
        word ^= hashes
        # A value's hash must not depend on how long its neighbours are.
        whole = not start or shortest > start
        hashes = mix(word) if whole else np.where(lengths > start, mix(word), hashes)
    return hashes
