"""A build's options, from flags, a config file or Python arguments."""

import difflib
import functools
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import pydantic

from schemas.errors import quoted, suggestion
from transforms.core.errors import InvalidInput
from transforms.settings import Settings
from transforms.settings.flag import MAIN, RUN, Flag, Path, as_path

from .commands.config import read_config
from .runners.beam_names import COMMON, beam_names

_NUMBERS_AS_TEXT = pydantic.ConfigDict(coerce_numbers_to_str=True)
_run_flag = functools.partial(Flag, affects_output=False)


class BuildOptions(Settings):
    """The dataset's settings, and those of one run."""

    output: Annotated[
        Path | None,
        _run_flag(MAIN, "the dataset's root: local, gs:// or s3://", "DIR", is_path=True),
    ] = None
    config: Annotated[
        Path | None,
        _run_flag(MAIN, "YAML with any of these settings, as defaults", "FILE"),
    ] = None
    staging: Annotated[
        Path | None,
        _run_flag(RUN, "where files lie between steps (default: the output)", "DIR", is_path=True),
    ] = None
    no_wait: Annotated[
        bool, _run_flag(RUN, "on a cluster, exit once the job is submitted", takes="nothing")
    ] = False
    print_json: Annotated[
        bool,
        pydantic.Field(alias="json"),  # the base class has a method of that name
        _run_flag(RUN, "print the outcome as one JSON object", takes="nothing"),
    ] = False

    @classmethod
    def flags_by_key(cls) -> dict[str, Flag]:
        return {cls.model_fields[name].alias or name: flag for name, flag in cls.flags().items()}

    @property
    def is_demo(self) -> bool:
        return not (self.input or self.split_input or self.output or self.config)


def make_options(given: Mapping[str, Any]) -> tuple[BuildOptions, list[str]]:
    """Returns our options, which override the config file's, and other keys as Beam flags."""
    given = {key: value for key, value in given.items() if value is not None}
    ours = BuildOptions.flags_by_key()
    stored = read_config(as_path(given["config"]), ours) if "config" in given else {}
    both = {**stored, **given}
    for key in stored.keys() & given.keys() & {key for key in ours if ours[key].by_name}:
        both[key] = {**_one(key, stored[key], "the config file"), **_one(key, given[key], None)}
    from_file = {key: given["config"] for key in stored if key not in given}
    others = [key for key in both if key not in ours]
    for key in others:  # now, since one that is false gives no flag for Beam to refuse
        if key not in COMMON and key not in (known := beam_names()):
            raise unknown_option(key, known, from_file.get(key))
    options = _validated({key: value for key, value in both.items() if key in ours}, from_file)
    if not options.is_demo and not (options.input or options.split_input):
        raise InvalidInput(
            "There is no input. Give --input PATH; or no paths at all, for the demo."
        )
    if not options.is_demo and not options.output:
        raise InvalidInput("There is no output. Give --output DIR.")
    return options, [flag for key in others for flag in _beam_flags(key, both[key])]


def unknown_option(name: str, others: list[str], file: str | None = None) -> InvalidInput:
    if name in ("label", "labels"):
        return InvalidInput(f"--{name} is Dataflow's. For the column to predict, give --target.")
    close = difflib.get_close_matches(name, BuildOptions.flags_by_key(), 1, 0.7)
    close = close or difflib.get_close_matches(name, others, 1)
    where, dashes = (f"{file}: ", "") if file else ("", "--")
    hint = f"Did you mean {dashes}{close[0]}?" if close else "See --help."
    return InvalidInput(f"{where}Neither Shardsmith nor Beam has an option {dashes}{name}. {hint}")


def _one(key: str, value: Any, file: str | None) -> Any:
    """Validates one setting's value on its own."""
    field = BuildOptions.model_fields[key]
    adapter: Any = pydantic.TypeAdapter(field.rebuild_annotation(), config=_NUMBERS_AS_TEXT)
    try:
        return adapter.validate_python(value)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        raise _mistake(error, (key, *error["loc"]), file) from None


def _validated(values: Mapping[str, Any], from_file: Mapping[str, str]) -> BuildOptions:
    try:
        return BuildOptions.model_validate(values)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        key = str(next(iter(error["loc"]), ""))
        raise _mistake(error, error["loc"], from_file.get(key)) from None


def _mistake(error: Mapping[str, Any], keys: Sequence[str | int], file: str | None) -> InvalidInput:
    """Names the key, down to the one within a mapping, and what is wrong with it."""
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not keys:
        return InvalidInput(f"{message}.")
    path = ".".join(str(key) for key in keys if key not in ("[key]", "plain", "with settings"))
    where = f"{file}, {path}" if file else f"--{keys[0]}"
    if error["type"] == "extra_forbidden":
        known = _inner_keys(str(keys[0]))
        hint = suggestion(str(keys[-1]), known) or f" Use one of: {', '.join(known)}."
        return InvalidInput(f"{where}: there is no setting {quoted(str(keys[-1]))} here.{hint}")
    if error["type"] == "missing":
        return InvalidInput(f"{where}: {keys[-1]} is missing.")
    got = "" if error["type"] == "value_error" else f", not {error['input']!r}"
    return InvalidInput(f"{where}: {message}{got}.")


def _inner_keys(key: str) -> list[str]:
    """The keys of the mappings that a setting holds."""
    schema = pydantic.TypeAdapter(BuildOptions.model_fields[key].rebuild_annotation()).json_schema()
    return [name for model in schema["$defs"].values() for name in model.get("properties", ())]


def _beam_flags(key: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [f"--{key}"] if value else []
    return [f"--{key}={one}" for one in (value if isinstance(value, list | tuple) else [value])]
