"""Ranks the dtypes and shapes that a raw array may have. Its bytes do not say, so it guesses.

The width of a value shows in how often the pattern of its bits repeats, a float in its exponents,
and the length of a row in how like each value is to the one below it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from transforms.core.arrow import Array

from .tally import Sizing, Tally

WIDTHS = {"uint8": 1, "int8": 1, "float16": 2, "bfloat16": 2, "uint16": 2, "int16": 2}
WIDTHS |= {"float32": 4, "int32": 4, "float64": 8, "int64": 8}

_FLOAT_RANGES = {"float16": (1e-4, 3e3), "bfloat16": (1e-6, 1e4)}  # of values that people store
_CHANNEL_ODDS = {1: 1.0, 3: 1.0, 4: 0.7, 2: 0.4}
_ENOUGH_BYTES = 256  # not zero; fewer show no pattern
_LIKELY = 0.2  # the most that a dtype scores whose width the bits speak against
_LISTED = 4

Axis = int | str  # a size, -1 for whatever is left, or the feature that holds one or several


@dataclass(frozen=True)
class Guess:
    dtype: str
    shape: tuple[Axis, ...]
    score: float


@dataclass(frozen=True)
class RawGuess:
    guesses: tuple[Guess, ...]  # the likeliest first
    dtype_is_clear: bool
    shape_is_clear: bool
    sizing: Sizing | None  # even if some records do not fit it
    other_shapes: tuple[tuple[int, ...], ...] = ()  # for the likeliest dtype

    @property
    def plausible(self) -> tuple[Guess, ...]:
        return self.guesses[:1] if self.dtype_is_clear else self.guesses


def rank(tally: Tally) -> RawGuess:
    sizes = list(tally.sizes.counts)
    unit = math.gcd(*sizes, 8)
    data = np.frombuffer(b"".join(part for _, part in tally.samples), np.uint8)
    sizing = min(tally.sizings or (), key=lambda s: _preference(s, tally.key), default=None)
    if sizing and sizing.misses * 2 >= sum(tally.sizes.counts.values()):
        sizing = None  # it fitted the first record by chance
    fitting = sizing if sizing and not sizing.misses else None
    scores, telling = _dtype_scores(data, unit)
    guesses = []
    for dtype, score in scores.items():
        shape: tuple[Axis, ...] = (sizes[0] // WIDTHS[dtype] if len(sizes) == 1 else -1,)
        if fitting:
            channels, rest = divmod(fitting.factor, WIDTHS[dtype])
            odds = 0.2 if fitting.complete and channels > 1 else _CHANNEL_ODDS.get(channels, 0.2)
            score *= 0.05 if rest else odds
            if not rest:
                shape = (*fitting.keys, channels) if channels > 1 else fitting.keys
        guesses.append(Guess(dtype, shape, score))
    guesses.sort(key=lambda guess: -guess.score)
    best, *others = [g for g in guesses if g.score >= guesses[0].score / 10][:_LISTED]
    named = isinstance(best.shape[0], str)
    likely = best.score > _LIKELY
    clear = likely and (telling or named) and all(best.score >= 2 * other.score for other in others)
    if named or len(sizes) > 1 or not tally.samples:
        return RawGuess((best, *others), clear, clear and named, sizing)
    shapes, seen = _shapes(tally, best.dtype)
    if seen:
        best, shapes = Guess(best.dtype, shapes[0], best.score), shapes[1:]
    return RawGuess((best, *others), clear, False, sizing, tuple(shapes))


def _preference(sizing: Sizing, key: str) -> tuple[int, bool, int]:
    """Sorts by fewest misses, then by being named after the array, then by most axes."""
    return sizing.misses, sizing.keys[0][:3] != key[:3], -sum(sizing.ranks)


def _dtype_scores(data: Array, unit: int) -> tuple[dict[str, float], bool]:
    """A score for each dtype that divides `unit`, and whether the bytes show any pattern."""
    words = data.reshape(-1, unit)
    words = words[words.any(axis=1)]
    if not len(words):
        return {d: 1.0 for d in ("uint8", "float32", "float64") if unit >= WIDTHS[d]}, False
    data = words.reshape(-1)
    # A sign bit and its copies are set half of the time, as noise is; but they are set together.
    bytewise = np.stack([words, words ^ (words >> 1)], axis=-1).reshape(len(words), -1)
    bits = np.unpackbits(bytewise, axis=1).mean(axis=0)
    noise = max(0.08, 2.5 / math.sqrt(len(words)))
    period = unit
    while period > 1 and np.abs(np.subtract(*bits.reshape(2, -1))).max() < noise:
        period, bits = period // 2, bits.reshape(2, -1).mean(axis=0)
    looks = {d: _plausibility(data, d) for d, width in WIDTHS.items() if width <= unit}
    if period == 8 and looks["float32"] > 0.95 and data.view("<u4")[::2].any():
        period = 4  # columns of float32 that differ in scale
    if period == 4 and (data[3::4] == 255).all():
        period = 1  # opaque RGBA pixels
    enough = len(data) >= _ENOUGH_BYTES
    odds = 0.2 if enough else 0.6
    scores = {d: look * (1 if WIDTHS[d] == period else odds) for d, look in looks.items()}
    if not enough:  # with so few values, the wider that a sane one is, the less it is chance
        scores = {d: s * (2 if WIDTHS[d] >= 4 else 1) for d, s in scores.items()}
    is_noise = period == 1 and np.bincount(data, minlength=256).std() < 2 * (len(data) / 256) ** 0.5
    if is_noise and "uint16" in scores:
        scores["uint16"] = scores["uint8"] * 0.6
    return scores, enough and not is_noise


def _plausibility(data: Array, dtype: str) -> float:
    """Scores from 0 to 1 how much the bytes, read as this dtype, look like real data."""
    if "float" in dtype:
        low, high = _FLOAT_RANGES.get(dtype, (1e-12, 1e12))
        with np.errstate(all="ignore"):
            bfloat = dtype == "bfloat16"
            values = (data.view("<u2").astype("<u4") << 16).view("<f4") if bfloat else data
            sizes = np.abs((values if bfloat else values.view(dtype)).astype(np.float64))
        gaps = np.isnan(sizes) & (data[:: WIDTHS[dtype]] == 0)  # a NaN that NumPy wrote
        sane = ((low < sizes) & (sizes < high)) | gaps
        share = float(sane.sum() / max(1, np.count_nonzero(sizes)))
        if bfloat and sane.any():  # float16 read this way spreads over eight times the octaves
            share *= 1.05 if np.log2(sizes[sane & ~gaps]).std() < 3 else 0.8
        if dtype == "float16":  # large values are unusual, and no more than that
            return max(share**4, 0.4 * float((sizes[sizes != 0] > low).mean()) ** 4)
        return share**4
    signed = data.view(f"<i{WIDTHS[dtype]}").astype(np.float64)
    if WIDTHS[dtype] > 2:
        return float((np.abs(signed) < (2**24 if dtype == "int32" else 2**48)).mean()) ** 4
    near = np.abs(signed) < 2 ** (8 * WIDTHS[dtype] - 2)
    around_zero = near.mean() > 0.9 and 0.2 < (signed < -3).mean() < 0.7 and (signed > 3).any()
    return 0.6 if around_zero != dtype.startswith("u") else 0.0


def _shapes(tally: Tally, dtype: str) -> tuple[list[tuple[int, ...]], bool]:
    """Grids that values of one size could fill, and whether the first shows in the values."""
    count = tally.samples[0][0] // WIDTHS[dtype]
    view = {"bfloat16": "<i2"}.get(dtype, dtype)
    with np.errstate(all="ignore"):
        parts = [np.frombuffer(part, view).astype(np.float64) for _, part in tally.samples]
        values = np.nan_to_num(np.concatenate(parts)[: 1 << 18]).clip(-1e30, 1e30)

    def gap(lag: int) -> float:
        return float(np.abs(values[lag:] - values[:-lag]).mean()) + 1e-30

    def dip(shape: tuple[int, ...]) -> float:
        """Under 1 if values a row apart are more alike than those a little off that."""
        row, step = math.prod(shape[1:]), math.prod(shape[2:]) * 3
        if row * 2 > len(values):
            return 1.0
        return min(1.0, round(gap(row) / min(gap(row - step), gap(row + step)), 2))

    channels = min((1, 3, 4), key=gap) if len(values) > 64 else 1
    if channels > 1 and gap(channels) > 0.95 * gap(1):
        channels = 1

    def order(shape: tuple[int, ...]) -> tuple[float, bool, float]:
        rows = dip(shape)
        unlike = math.prod(shape[2:]) != channels
        return rows if rows < 0.9 else 1, unlike, abs(math.log(shape[0] / shape[1] * 1.01))

    grids = sorted(_grids(count), key=order)[:_LISTED]
    if grids and dip(grids[0]) < 0.9:
        row = math.prod(grids[0][1:])
        same = [g for g in _grids(count) if math.prod(g[1:]) == row]
        first = min(same, key=lambda shape: math.prod(shape[2:]) != channels)
        return [first, *(g for g in grids if g != first)][:_LISTED], True
    return grids, False


def _grids(count: int) -> Iterator[tuple[int, ...]]:
    for channels in (1, 3, 4):
        area, rest = divmod(count, channels)
        for short in range(max(4, math.isqrt(area // 8)), math.isqrt(area) + 1) if not rest else ():
            if area % short == 0:
                for sides in dict.fromkeys([(short, area // short), (area // short, short)]):
                    yield (*sides, channels) if channels > 1 else sides
