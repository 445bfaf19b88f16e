"""The build, from Python."""

import contextlib
import dataclasses
import errno
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from schemas.errors import DatasetError, inert
from schemas.storage import locate
from schemas.version import layout
from transforms.core.errors import InvalidInput
from transforms.job.outcome import Outcome
from transforms.sources.spool import SOURCE, is_data, spool

from .arguments import as_arguments, options_help
from .child import build_in_child
from .commands.progress import for_stderr
from .options import BuildOptions, make_options
from .runners.beam_flags import peek


class BuildError(RuntimeError):
    """A build did not succeed. It published nothing, unless `outcome.status` is "unknown"."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        return inert(self.outcome.message)


def build_dataset(
    input: Any = None, output: Any = None, *, progress: bool | None = None, **options: Any
) -> Outcome:
    """Builds and publishes a dataset, or raises BuildError.

        outcome = build_dataset("sales.csv", "out/sales", target="sold", type={"zip": "string"})
        open_dataset(outcome.path).numpy("train")

    `input` is a file, folder or glob, or a list of them; or a pandas DataFrame, an Arrow table or
    an iterable of dicts. `progress` shows a bar, which is the default in a notebook. The build runs
    in a process of its own. Beam's options, such as `runner`, are arguments too, and so are these.
    """
    in_notebook, cause = "ipykernel" in sys.modules, None
    given = {"input": input, "output": output, **options}
    with contextlib.ExitStack() as stack:
        is_shown = in_notebook if progress is None else progress
        bar = stack.enter_context(for_stderr(in_notebook)) if is_shown else None
        try:
            if is_data(input):
                given["input"] = stack.enter_context(_spooled(input, given))
            outcome = build_in_child(given, bar)
        except (InvalidInput, DatasetError) as error:
            outcome = Outcome("invalid", None, message=str(error))
        except Exception as error:  # of the disk, or of the caller's own iterator
            outcome, cause = Outcome("failed", None, message=_explained(error)), error
    findings = (dataclasses.replace(f, message=as_arguments(f.message)) for f in outcome.findings)
    # A failure's message may be a traceback, which quotes the user's code.
    message = outcome.message if "Traceback" in outcome.message else as_arguments(outcome.message)
    outcome = dataclasses.replace(outcome, findings=tuple(findings), message=message)
    if outcome.exit_code:
        raise BuildError(outcome) from cause
    return outcome


build_dataset.__doc__ = f"{build_dataset.__doc__}{options_help()}"


@contextlib.contextmanager
def _spooled(data: Any, given: dict[str, Any]) -> Iterator[str]:
    """Saves the records where the workers can read them, until the build has ended."""
    ours = BuildOptions.flags_by_key().keys() | {"runner"}  # checking Beam's would load Beam
    options, flags = make_options({k: v for k, v in given.items() if k in ours} | {"input": SOURCE})
    assert options.output is not None
    if options.no_wait:
        raise InvalidInput("no_wait needs the input in files. Save the records, and give those.")
    with tempfile.TemporaryDirectory(prefix="shardsmith-") as scratch:
        folder = locate(scratch)
        if not peek(flags, "runner", "DirectRunner").lower().startswith("direct"):
            folder = layout.Layout(locate(options.output)).build(layout.new_version())
        try:
            spool(data, folder / "records", options)
            yield (folder / "records").path
        finally:
            with contextlib.suppress(OSError):  # this must not hide how the build ended
                folder.remove_tree()


def _explained(error: Exception) -> str:
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if is_full or "No usable temporary directory" in str(error):
        return (
            f"The records are first saved in the temporary folder, and that failed: {error}.\n"
            "Make room there, or set TMPDIR to a folder that has some."
        )
    return f"The records could not be read: {type(error).__name__}: {error}"
