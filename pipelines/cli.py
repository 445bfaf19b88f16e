"""The `shardsmith` command. Each subcommand is the module of the same name."""

import argparse
import importlib
import importlib.metadata
import sys

from .commands.terminal import open_closed_streams

_COMMANDS = {
    "build": "build a dataset from tables, images or arrays",
    "show": "print a dataset's splits, schema and first records",
    "view": "look at a dataset's records, or at any TFRecord files, in a browser",
    "verify": "check every checksum, and say where any damage is",
    "versions": "list, compare, roll back and prune a dataset's versions",
    "doctor": "say what any TFRecord files hold, and why they will not read",
}


def main() -> int:
    open_closed_streams()
    parser = argparse.ArgumentParser(
        "shardsmith", description="Builds TFRecord datasets that cannot be misread."
    )
    version = importlib.metadata.version("shardsmith")
    parser.add_argument("--version", action="version", version=f"shardsmith {version}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, about in _COMMANDS.items():
        commands.add_parser(name, help=about)
    command = parser.parse_args(sys.argv[1:2]).command
    status: int = importlib.import_module(f".{command}", __package__).main(
        sys.argv[2:], f"shardsmith {command}"
    )
    return status
