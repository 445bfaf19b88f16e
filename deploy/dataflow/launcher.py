"""What a Flex Template runs. It submits the job and exits, as Dataflow requires."""

import sys

from pipelines.build import main

if __name__ == "__main__":
    sys.exit(main([*sys.argv[1:], "--no_wait"]))
