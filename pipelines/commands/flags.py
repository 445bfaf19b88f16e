"""The build's command line, made from its options."""

import argparse
import json
from collections.abc import Sequence
from typing import Any, NoReturn

from transforms.core.errors import InvalidInput
from transforms.settings.flag import GROUPS, RUN

from ..options import BuildOptions
from .config_schema import json_schema

_ABOUT = """\
Builds a sharded TFRecord dataset from tables, images or arrays.
With no input, output or config, it builds a small demo.

  %(prog)s --input photos --output out/photos --splits train=0.8,test=0.2
  %(prog)s --input sales.csv --target sold --output out/sales"""
_END = """\
Beam's options are passed on. Hyphens and underscores both work.
  --runner=DirectRunner    the default; --direct_num_workers N (default: every usable core)
  --runner=FlinkRunner     --flink_master HOST:PORT (default: an embedded cluster)
  --runner=DataflowRunner  --project PROJECT --region REGION

exit status: 0 published, unchanged or submitted, 1 failed, 2 invalid, 3 refused, 4 conflict"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInput(f"{message.removeprefix('argument ')}. See --help.")


def parse_flags(arguments: Sequence[str], program: str) -> tuple[dict[str, Any], list[str]]:
    """The values of our flags by key, and the arguments that are left for Beam."""
    parser = _Parser(
        program,
        usage="%(prog)s [--input PATH... --output DIR] [options]",
        description=_ABOUT,
        epilog=_END,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    groups = {one: parser.add_argument_group(one) for one in GROUPS}
    for key, flag in BuildOptions.flags_by_key().items():
        if flag.takes == "config":
            continue
        how: dict[str, Any] = {"action": "store_true"}
        if flag.takes == "optional":
            how = {"nargs": "?", "const": True, "metavar": flag.metavar}
        elif flag.takes != "nothing":
            actions = {"one": "store", "many": "extend", "named": "append", "pairs": "append"}
            nargs = {"one": None, "pairs": 2}.get(flag.takes, "+")
            how = {"action": actions[flag.takes], "nargs": nargs, "metavar": flag.metavar}
        groups[flag.group].add_argument(f"--{key}", help=flag.help, **how)
    groups[RUN].add_argument(
        "--config_schema", action="store_true", help="print the config file's JSON Schema, and exit"
    )
    known, rest = parser.parse_known_args(list(map(_underscored, arguments)))
    values = vars(known)
    if "config_schema" in values:
        print(json.dumps(json_schema(BuildOptions, BuildOptions.flags_by_key()), indent=2))
        parser.exit()
    if "split_input" in values:
        named: dict[str, list[str]] = {}
        for name, *paths in values["split_input"]:
            if not paths:
                parser.error("--split_input takes a split's name and then its paths")
            named.setdefault(name, []).extend(paths)
        values["split_input"] = named
    return values, rest


def _underscored(argument: str) -> str:
    if not argument.startswith("--"):
        return argument
    name, equals, value = argument[2:].partition("=")
    return f"--{name.replace('-', '_')}{equals}{value}"
