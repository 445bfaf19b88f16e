"""Reads the lists of classes that come with YOLO's labels and with masks."""

import csv
import re
from collections.abc import Iterable
from typing import Any

import yaml

from ..core.errors import InvalidInput
from ..core.limits import MAX_CLASS_ID
from ..parsing.annotations import plain_name
from .files import DatasetFiles

Names = dict[int, str]  # by the number that the annotations use

_YAML_BYTES = 1 << 20
_LIST = re.compile(
    r"(?is).*/(_?class(es|_names|_dict|_list)?\.(txt|csv|names)|label(s|_?map)\.txt|.*\.(names|labels))"
)
_CVAT = re.compile(r"([^:]+):(\d+),(\d+),(\d+):.*")
_NUMBER = re.compile("[0-9]{1,9}")


def is_class_list(path: str) -> bool:
    return bool(_LIST.fullmatch(path))


def read_yaml(path: str, files: DatasetFiles) -> dict[str, Any]:
    """Every value is text, so that no tag is acted on, and a class named `no` keeps its name."""
    try:
        document = yaml.load(files.text(path, _YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput(
            f"{files.roots.shown(path)}{f', line {mark.line + 1}' if mark else ''}: this is not "
            f"valid YAML ({getattr(error, 'problem', 'it cannot be parsed')}).\nCorrect it."
        ) from None
    return document if isinstance(document, dict) else {}


def configs(files: DatasetFiles) -> dict[str, dict[str, Any]]:
    """The YAML files that list classes, by path. One that the input names stands alone."""
    every = [path for path in files.entries if path.lower().endswith((".yaml", ".yml"))]
    paths = [path for path in every if path in files.given] or every
    likely = (
        one
        for one in paths
        if re.search(
            rb"(?m)^(names|classes)\s*:",
            files.head(one, _YAML_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe"),
        )
    )
    return {path: read_yaml(path, files) for path in likely}


def class_names(files: DatasetFiles, found: dict[str, dict[str, Any]]) -> tuple[Names, list[str]]:
    """The classes that the dataset lists, and the files that list them. `found` are its configs."""
    lists = {path: _from_yaml(one.get("names", one.get("classes"))) for path, one in found.items()}
    lists = {path: names for path, names in lists.items() if names} or {
        path: _from_text(files.text(path), path.lower().endswith(".csv"))
        for path in files.entries
        if is_class_list(path)
    }
    lists = {path: names for path, names in lists.items() if names}
    first, names = next(iter(lists.items()), ("", {}))
    for path, other in lists.items():
        if other != names:
            raise InvalidInput(
                f"{files.roots.shown(first)} and {files.roots.shown(path)} list different classes."
                "\nGive the right YAML file as --input, or move the other list away."
            )
    if max(names, default=0) > MAX_CLASS_ID:
        raise InvalidInput(
            f"{files.roots.shown(first)} has an id over {MAX_CLASS_ID:,}.\nLower it."
        )
    return distinct(names), list(lists)


def distinct(names: dict[Any, str]) -> dict[Any, str]:
    """A name that an earlier class has gets its id after it, since readers go by the name."""
    taken, made = set[str](), {}
    for number, name in names.items():
        while name in taken:
            name = f"{name}_{number}"
        taken.add(name)
        made[number] = name
    return made


def _from_yaml(names: Any) -> Names:
    pairs: Iterable[tuple[Any, Any]] = ()
    if isinstance(names, list):
        pairs = enumerate(names)
    elif isinstance(names, dict):
        pairs = ((int(key), name) for key, name in names.items() if _NUMBER.fullmatch(str(key)))
    return _named(pairs)


def _from_text(text: str, is_table: bool) -> Names:
    """One name to a line; CVAT's `name:r,g,b::`; or a table of names with ids or with colours."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text.rstrip())]
    if colored := [found for line in lines if (found := _CVAT.fullmatch(line))]:
        return _named(enumerate(_with_color(one[1], one.groups()[1:]) for one in colored))
    if not is_table:
        return _named(enumerate(lines))
    try:
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines)]
    except csv.Error:
        return {}
    pairs: list[tuple[int, str]] = []
    for row in rows:
        numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
        name = next((cell for cell in row if not _NUMBER.fullmatch(cell)), "")
        if len(numbers) in (1, 3):
            pairs.append(
                (int(numbers[0]), name)
                if len(numbers) == 1
                else (len(pairs), _with_color(name, numbers))
            )
    return _named(pairs)


def _with_color(name: str, channels: Iterable[str]) -> str:
    return "#" + "".join(f"{min(255, int(one[:9])):02x}" for one in channels) + f" {name}"


def _named(pairs: Iterable[tuple[Any, Any]]) -> Names:
    return {n: plain_name(name) for n, name in pairs if isinstance(name, str) and name.strip()}
