"""What a Flex Template runs. It submits the job and exits, as Dataflow requires."""

import sys

from pipelines.build import main

if __name__ == "__main__":
    # A template's parameters all have values.
    flags = ("--append" if flag == "--append=true" else flag for flag in sys.argv[1:])
    sys.exit(main([*flags, "--no_wait"]))
