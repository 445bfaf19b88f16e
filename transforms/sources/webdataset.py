"""WebDataset: files whose names agree up to the first dot make one record."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from schemas.errors import quoted
from schemas.storage import overlapped

from ..core.batch import Batch, Role, make_origins
from ..core.errors import InvalidInput, Reject
from ..core.hashing import path_state, split_mix
from ..core.limits import MAX_ROW_BYTES, MAX_SAMPLE_PARTS
from ..core.suffixes import AUDIO_SUFFIXES, IMAGE_SUFFIXES
from ..core.summary import Notes
from ..parsing.objects import AsCell, flatten, too_deep
from ..parsing.rows import RecordBuffer
from .plain_text import decoded
from .source import Chunk, InputFile, Source, SourceContext, printable

_NAMES = {
    **dict.fromkeys(IMAGE_SUFFIXES, "image"),
    **dict.fromkeys(AUDIO_SUFFIXES, "audio"),
    ".npy": "array",
    ".cls": "label",
    ".txt": "text",
    ".text": "text",
    ".json": "json",
}
_ROLES: dict[str, Role] = {"image": "file", "audio": "audio", "array": "file", "text": "text"}


def key_and_part(path: str) -> tuple[str, str]:
    """`a/1.left.jpg` gives `a/1` and `left.jpg`."""
    folder, slash, name = path.rpartition("/")
    stem, _, part = name.partition(".")
    return folder + slash + stem, part


class WebDataset(Source):
    noun = "WebDataset sample"
    reads_files = False  # its files' paths are those of keys

    def records(self, files: Iterable[InputFile]) -> Iterator[InputFile]:
        seen: set[str] = set()
        for key, group in itertools.groupby(files, lambda file: key_and_part(file.path)[0]):
            first, *_ = own = list(itertools.islice(group, MAX_SAMPLE_PARTS + 1))
            seen.update(parts := tuple(key_and_part(file.path)[1] for file in own))
            if len(seen) > MAX_SAMPLE_PARTS:
                raise InvalidInput(
                    f"{first.source}: the files have over {MAX_SAMPLE_PARTS} different endings "
                    "after the first dot, so they are no WebDataset.\nGive another --layout."
                )
            source, size = key_and_part(first.source)[0], sum(file.size for file in own)
            yield first._replace(path=key, source=source, size=size, parts=parts)

    def groups(self, files: Iterable[InputFile], budget: int) -> Iterator[tuple[InputFile, ...]]:
        return super().groups(files, budget * 8)  # Admit reads the large parts

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence, samples = chunk.sequence, overlapped(_sample, chunk.files, chunk.is_remote)
        every = zip(chunk.files, samples, strict=True)
        for split, run in itertools.groupby(every, lambda pair: pair[0].split):
            for first in run:
                rows, files, rejects = RecordBuffer(first[0].source), [], dict[int, Reject]()
                roles: dict[str, Role] = {"path": "path"}
                for file, sample in itertools.chain([first], run):
                    if isinstance(sample, Reject):
                        rejects[rows.count] = sample
                    else:
                        roles |= sample[1]
                    rows.add({} if isinstance(sample, Reject) else sample[0])
                    files.append(file)
                    if rows.is_full:
                        break
                states = [path_state(context.settings.seed, file.path) for file in files]
                keys = split_mix(np.array(states, np.uint64), np.zeros(1))
                sources = [file.source for file in files]
                batch = rows.finish(split, make_origins(sources, None, sequence, keys, rejects))
                roles = {key: role for key, role in roles.items() if key in batch.columns}
                yield replace(batch, heading=replace(batch.heading, roles=roles))
                sequence += len(files)


def _sample(file: InputFile) -> tuple[dict[str, Any], dict[str, Role]] | Reject:
    """Its flat values, and the roles of their columns."""
    if printable(file.path + "".join(file.parts)) != file.path + "".join(file.parts):
        return Reject("bad_name", "A file's name is not UTF-8. Rename it.")
    values: dict[str, Any] = {}
    roles: dict[str, Role] = {}
    names = [_feature_of(part) for part in file.parts]
    uses = Counter(name for name, _ in names)
    for part, (name, sort) in zip(file.parts, names, strict=True):
        name = part.lower() if uses[name] > 1 or name == "path" else name
        try:
            values[name] = _value(file, part, sort)
        except Reject as reject:
            return Reject(reject.reason, f"Its {quoted('.' + part)} file: {reject.message}")
        if role := "target" if name == sort == "label" else _ROLES.get(sort):
            roles[name] = role
    cells = {name: value for name, value in values.items() if isinstance(value, AsCell)}
    try:
        flat = flatten(values | dict.fromkeys(cells))
    except Reject as reject:
        return reject.as_sentence()
    return flat | cells | {"path": file.path}, roles


def _feature_of(part: str) -> tuple[str, str]:
    """The feature's name, and the sort of its value: `left.jpg` gives `left` and `image`."""
    stem, _, suffix = part.lower().rpartition(".")
    sort = _NAMES.get(f".{suffix}", "")
    return (stem or sort if sort else part.lower()), sort


def _value(file: InputFile, part: str, sort: str) -> Any:
    location = file.location.parent / f"{file.path.rpartition('/')[2]}.{part}"
    if sort in ("image", "audio", "array"):
        return location.path
    try:
        if (entry := location.stat()) and entry.size > MAX_ROW_BYTES:
            raise Reject("record_size", f"it is larger than {MAX_ROW_BYTES >> 20} MiB. Remove it.")
        data = location.read()
    except (FileNotFoundError, PermissionError) as error:
        raise Reject("unreadable_file", f"it cannot be read: {error.strerror}.") from None
    if not sort:
        return data
    text = decoded(data, file.settings.encoding)
    if sort == "label":
        return AsCell(text.strip()) if text.strip() else None
    if sort == "text":
        return text
    try:
        value = json.loads(text)
        if re.search(r"(?i)\\ud[89a-f]", text):  # half of a surrogate pair is no text
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise Reject("bad_json", f"it is not JSON ({error}). Correct it.") from None
    return value
