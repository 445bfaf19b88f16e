"""Beam's own flags, checked. Beam itself only warns of one that it does not know."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from transforms.core.errors import InvalidInput

from ..options import unknown_option
from .beam_names import beam_parser


def peek(flags: Sequence[str], name: str, default: Any) -> Any:
    """One flag's value, without the second that importing Beam takes."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument(f"--{name}", dest="value", default=default, type=type(default))
    return _parsed(parser, flags)[0].value


def only_local_flags(flags: Sequence[str]) -> bool:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--runner")
    parser.add_argument("--direct_num_workers", type=int)
    return not _parsed(parser, flags)[1]


def beam_options(
    flags: Sequence[str], *, defaults: Sequence[str] = (), also: Iterable[str] = (), **forced: Any
) -> Any:
    """PipelineOptions from the user's flags over `defaults`. `also` names more flags."""
    from apache_beam.options.pipeline_options import PipelineOptions

    parser = beam_parser()
    spellings = {flag[2:].replace("-", "_"): flag for flag in parser._option_string_actions}
    del spellings["label"], spellings["labels"]  # a user of another runner means --target
    for name in also:
        spellings[name] = f"--{name}"
        if f"--{name}" not in parser._option_string_actions:
            parser.add_argument(f"--{name}", nargs="?")
    respelt = []
    for flag in flags:
        name, equals, value = flag[2:].partition("=")
        if flag.startswith("--") and name not in spellings:
            raise unknown_option(name, list(spellings))
        respelt.append(spellings[name] + equals + value if flag.startswith("--") else flag)
    if stray := _parsed(parser, respelt)[1]:
        raise InvalidInput(
            f"{stray[0]} belongs to no flag. If it is an input, put --input before it."
        )
    return PipelineOptions([*defaults, *respelt], save_main_session=False, **forced)


def _parsed(parser: argparse.ArgumentParser, flags: Sequence[str]) -> tuple[Any, list[str]]:
    try:
        return parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise InvalidInput(f"{error}.") from None
