"""Reads and checks Beam's flags. Beam itself only warns of one that it does not know."""

import argparse
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from transforms.core.errors import InvalidInput

from ..options import unknown_option
from .beam_names import BeamParser, beam_parser


def peek(flags: Sequence[str], name: str, default: Any) -> Any:
    """Returns one flag's value without importing Beam, which takes a second."""
    parser = BeamParser()
    parser.add_argument(f"--{name}", dest="value", default=default, type=type(default))
    return _parsed(parser, flags)[0].value


def only_local_flags(flags: Sequence[str]) -> bool:
    parser = BeamParser()
    parser.add_argument("--runner")
    parser.add_argument("--direct_num_workers", type=int)
    return not _parsed(parser, flags)[1]


def beam_options(
    flags: Sequence[str], *, defaults: Sequence[str] = (), also: Iterable[str] = (), **forced: Any
) -> Any:
    """PipelineOptions from the user's flags over `defaults`. `also` names more flags."""
    from apache_beam.options.pipeline_options import PipelineOptions

    parser = beam_parser()
    for name in also:
        if name not in parser.spellings:
            parser.add_argument(f"--{name}", nargs="?")
    hidden = {"label", "labels"} - set(also)  # a user of another runner means --target
    spellings = {name: flag for name, flag in parser.spellings.items() if name not in hidden}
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


def remember_views(options: Any) -> None:
    """Beam parses all flags again for each view of them, several times for each step."""
    vars(options)["view_as"] = functools.cache(options.view_as)  # views share their values


def _parsed(parser: argparse.ArgumentParser, flags: Sequence[str]) -> tuple[Any, list[str]]:
    try:
        return parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise InvalidInput(f"{error}.") from None
