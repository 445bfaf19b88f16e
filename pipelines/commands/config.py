"""Reads the config file, whose paths are relative to its own folder."""

import os
from collections.abc import Mapping
from typing import Any

from transforms.core.errors import InvalidInput
from transforms.settings.flag import Flag


def read_config(path: str, flags: Mapping[str, Flag]) -> dict[str, Any]:
    import yaml

    from schemas import DatasetError
    from schemas.storage import locate

    try:
        with locate(path).open() as file:
            # Every scalar stays text until its setting reads it: a column may be named `no`.
            found = yaml.load(file, yaml.BaseLoader) or {}
    except (OSError, DatasetError) as error:
        raise InvalidInput(f"--config cannot be read: {error}") from None
    except yaml.YAMLError as error:
        raise InvalidInput(f"--config {path} is not valid YAML: {error}") from None
    if not isinstance(found, dict) or "config" in found:
        raise InvalidInput(f"--config {path} must hold settings, one `name: value` to a line.")
    values = {key.replace("-", "_"): value for key, value in found.items() if value != ""}
    for key, value in values.items():
        if (flag := flags.get(key)) and flag.is_path:
            beside = {"input": _inputs_beside, "join": _joins_beside}.get(key, _beside)
            values[key] = beside(os.path.dirname(path), value)
        elif value in ("true", "false") and not (flag and flag.takes == "many"):
            values[key] = value == "true"
    return values


def _inputs_beside(folder: str, value: Any) -> Any:
    """Like `_beside`, for inputs: in a mapping, only `path` and `path_root` are paths."""
    if isinstance(value, list):
        return [_inputs_beside(folder, one) for one in value]
    if not isinstance(value, dict):
        return _beside(folder, value)
    own = {key.replace("-", "_"): one for key, one in value.items()}
    return {**own, **{key: _beside(folder, own[key]) for key in own.keys() & {"path", "path_root"}}}


def _joins_beside(folder: str, value: Any) -> Any:
    """Like `_inputs_beside`, where a list of texts is a table and then its key."""
    if not isinstance(value, list):
        return _inputs_beside(folder, value)
    if value and isinstance(value[0], str):
        return [_beside(folder, value[0]), *value[1:]]
    return [_joins_beside(folder, one) for one in value]


def _beside(folder: str, value: Any) -> Any:
    """Makes the paths in a value relative to `folder`."""
    if isinstance(value, dict):
        return {key: _beside(folder, one) for key, one in value.items()}
    if isinstance(value, list):
        return [_beside(folder, one) for one in value]
    return value if "://" in value else os.path.join(folder, os.path.expanduser(value))
