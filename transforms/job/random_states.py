"""Notices when workers draw the same random numbers, each from its own copy of one generator."""

import functools
import gc
import pickle
import random
from typing import Any

import numpy as np
import xxhash

from ..core.findings import FindingType
from ..core.summary import Notes, Seen
from .user_code import UserCode

RANDOM_NUMBERS_REPEAT = FindingType(
    "random_numbers_repeat",
    "warning",
    "The function drew from a generator of which each worker has a copy, so different records "
    "got the same random numbers. Make one inside the function, seeded by the record, as in "
    "np.random.default_rng(row['id']).",
)


@functools.lru_cache(maxsize=4)
def unused_generators(code: UserCode) -> dict[Any, str]:
    """Python's and NumPy's, with their states. Call it first when the code has just been loaded."""
    # Frozen objects are not listed, and the two that the modules' functions use may be among them.
    own = vars(random)["random"].__self__, np.random.get_bit_generator()  # type: ignore[attr-defined]
    held = (one for one in gc.get_objects() if _is_generator(type(one)))
    return {one: _state(one) for one in (*own, *held)}


def first_uses(code: UserCode) -> Notes:
    """A note for each generator that this process has begun to use, named by its first state."""
    unused = unused_generators(code)
    used = {one: state for one, state in list(unused.items()) if _state(one) != state}
    return {
        (RANDOM_NUMBERS_REPEAT, state): Seen(1, 0, "")
        for one, state in used.items()
        if unused.pop(one, None)
    }


def with_repeats(notes: Notes) -> Notes:
    """Replaces all processes' `first_uses` with one note, if two began in the same state."""
    counts = [seen.count for (what, _), seen in notes.items() if what == RANDOM_NUMBERS_REPEAT]
    others = {key: seen for key, seen in notes.items() if key[0] != RANDOM_NUMBERS_REPEAT}
    repeats = max(counts, default=0) > 1
    return others | {(RANDOM_NUMBERS_REPEAT, None): Seen(1, 0, "")} if repeats else others


def _is_generator(kind: type) -> bool:
    return kind is random.Random or issubclass(kind, np.random.BitGenerator)


def _state(generator: Any) -> str:
    state = generator.getstate() if isinstance(generator, random.Random) else generator.state
    return xxhash.xxh3_64_hexdigest(pickle.dumps(state))
