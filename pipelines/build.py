"""`python -m pipelines.build`: builds a dataset, and tells the user how it went."""

import contextlib
import gc
import json
import signal
import sys
import time
from collections.abc import Sequence

from transforms.core.errors import InvalidInput

from .commands.flags import parse_flags
from .commands.terminal import open_closed_streams, say
from .options import make_options

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None, program: str = "python -m pipelines.build") -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    started, print_json, is_demo = time.monotonic(), "--json" in arguments, False
    open_closed_streams()
    gc.set_threshold(1_000_000)  # collecting slows the loading of Beam, and of wide summaries
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    try:
        given, beam_flags = parse_flags(arguments, program)
        options, config_flags = make_options(given)
        print_json, is_demo = options.print_json, options.is_demo
        from transforms.execution.imports import spare_pandas  # slow to import, like the next

        spare_pandas()
        from .commands.progress import for_stderr
        from .launch import launch  # `--help` has answered by now

        with contextlib.redirect_stdout(sys.stderr if print_json else sys.stdout):
            outcome = launch(options, [*config_flags, *beam_flags], for_stderr())
    except InvalidInput as error:
        from transforms.job.outcome import Outcome

        outcome = Outcome("invalid", None, message=str(error))
    except KeyboardInterrupt as interrupt:
        say("", "Interrupted.", *getattr(interrupt, "__notes__", ()), aside=True)
        return INTERRUPTED
    from .commands.summary import closing_summary

    say(closing_summary(outcome, time.monotonic() - started, is_demo, program), aside=True)
    if print_json:
        print(json.dumps(outcome.to_json()))
    gc.freeze()  # or Python spends most of a second taking Beam apart
    return outcome.exit_code


if __name__ == "__main__":
    sys.exit(main())
