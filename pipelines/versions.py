"""`python -m pipelines.versions`: lists, compares, rolls back, prunes and repairs versions."""

import argparse
import json
import sys
from collections.abc import Sequence

from transforms.settings import seconds

from .commands.terminal import failed, say


def main(
    arguments: Sequence[str] | None = None, program: str = "python -m pipelines.versions"
) -> int:
    options = _parser(program).parse_args(arguments)
    from schemas import DatasetError

    from .history import actions
    from .history.rollback import Conflict

    try:
        content, lines = actions.ACTIONS[options.action](actions.open_root(options), options)
    except (DatasetError, OSError) as error:
        return failed(error, 4 if isinstance(error, Conflict) else None)
    if options.json:
        print(json.dumps(content))
    elif options.action == "path" and not sys.stdout.isatty():  # a script needs it as it is
        print(*lines)
    else:
        say(*lines)
    return 0


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        description="Works on a dataset's versions. Name one by its id, or its number in `list`.",
        epilog="exit status: 0 done, 1 storage failed, 2 invalid, 4 conflict",
    )
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def add(name: str, about: str) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=about, description=about, allow_abbrev=False)
        action.add_argument("dataset", help="the dataset's root")
        action.add_argument("--json", action="store_true", help="print the result as JSON")
        return action

    add("list", "print the log")
    add("status", "say if each of the last builds is running, is over or has died")
    add("path", "print the current version's folder")
    diff = add("diff", "compare two versions' records, schemas and statistics")
    diff.add_argument("before", nargs="?", metavar="A", help="default: the one current before")
    diff.add_argument("after", nargs="?", metavar="B", help="default: the current one")
    rollback = add("rollback", "make an earlier version current")
    rollback.add_argument("version", nargs="?", help="default: the one published before")
    prune = add("prune", "delete old versions, abandoned staging and unused cache entries")
    prune.add_argument("--keep", type=count, required=True, metavar="N", help="versions to keep")
    prune.add_argument(
        "--min_age",
        "--min-age",
        type=seconds,
        default=0,
        metavar="AGE",
        help="also keep what was current, or was begun, within this time, such as 12h or 7d",
    )
    prune.add_argument("--dry_run", "--dry-run", action="store_true", help="only say what would go")
    repair = add("repair", "write damaged or missing log entries again, and link `latest`")
    repair.add_argument("version", nargs="?", help="the id that a lost last entry rolled back to")
    return parser


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("the current version is always kept, so give at least 1")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
