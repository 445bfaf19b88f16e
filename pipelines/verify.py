"""`python -m pipelines.verify`: checks a version's checksums, and says where damage is."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence

from .commands.terminal import failed, say

_DAMAGE_SHOWN = 50


def main(
    arguments: Sequence[str] | None = None, program: str = "python -m pipelines.verify"
) -> int:
    parser = argparse.ArgumentParser(
        program,
        description="Checks every record and file of a dataset against its checksums.",
        epilog="exit status: 0 whole, 1 storage failed, 2 no such dataset, 3 damaged",
    )
    parser.add_argument("dataset", help="a dataset's root, or a version's folder")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    options = parser.parse_args(arguments)
    from schemas import DamagedFile, DatasetError
    from schemas.version.integrity import Damage, check_version
    from schemas.version.log import DamagedLog

    from .commands.progress import for_stderr
    from .commands.summary import short

    remedy = "Restore those files from a copy, or build the dataset again with --force."
    try:
        with for_stderr() as progress:
            folder, damage = check_version(options.dataset, progress)
        path = folder.path
    except DamagedFile as error:
        path, damage = options.dataset, [Damage(error.file, error.problem)]
        if isinstance(error, DamagedLog):
            remedy = error.remedy
    except (DatasetError, OSError) as error:
        return failed(error)
    if options.json:
        found = list(map(dataclasses.asdict, damage))
        status = "damaged" if damage else "whole"
        print(json.dumps({"status": status, "path": path, "damage": found}))
    elif damage:
        say(f"{short(path)} is damaged:", *(f"  {one}" for one in damage[:_DAMAGE_SHOWN]))
        if len(damage) > _DAMAGE_SHOWN:
            say(f"  and in {len(damage) - _DAMAGE_SHOWN:,} more places, which --json lists")
        say(remedy)
    else:
        say(f"{short(path)} is whole: every record and file matches its checksum.")
    return 3 if damage else 0


if __name__ == "__main__":
    sys.exit(main())
