"""The build, from Python."""

import contextlib
import tempfile
from typing import Any

from schemas.errors import inert
from schemas.storage import locate
from schemas.version import layout
from transforms.core.errors import InvalidInput
from transforms.job.outcome import Outcome
from transforms.sources.spool import SOURCE, is_data, spool

from .launch import launch
from .options import make_options
from .runners.beam_flags import peek


class BuildError(RuntimeError):
    """A build did not succeed. It published nothing, unless `outcome.status` is "unknown"."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        return inert(self.outcome.message)


def build_dataset(
    input: Any = None, output: Any = None, *, progress: bool = False, **options: Any
) -> Outcome:
    """Builds and publishes a dataset, or raises BuildError.

        outcome = build_dataset("sales.csv", "out/sales", target="sold", type={"zip": "string"})
        open_dataset(outcome.path).numpy("train")

    Each flag of `python -m pipelines.build`, Beam's too, is an argument of the same name. The
    input may also be a pandas DataFrame, an Arrow table or an iterable of dicts.
    """
    try:
        if is_data(input):
            outcome = _from_memory(input, {"output": output, **options}, progress)
        else:
            outcome = launch(*make_options({"input": input, "output": output, **options}), progress)
    except InvalidInput as error:
        outcome = Outcome("invalid", None, message=str(error))
    if outcome.exit_code:
        raise BuildError(outcome)
    return outcome


def _from_memory(data: Any, given: dict[str, Any], progress: bool) -> Outcome:
    """Saves the records where the workers can read them, until the build has ended."""
    options, flags = make_options({**given, "input": SOURCE})
    assert options.output is not None
    if options.no_wait:
        raise InvalidInput("no_wait needs the input in files. Save the records, and give those.")
    with tempfile.TemporaryDirectory(prefix="shardsmith-") as scratch:
        folder = locate(scratch)
        if not peek(flags, "runner", "DirectRunner").lower().startswith("direct"):
            folder = layout.Layout(locate(options.output)).build(layout.new_version())
        try:
            spool(data, folder / "records", options)
            spooled = options.model_copy(update={"input": ((folder / "records").path,)})
            return launch(spooled, flags, progress)
        finally:
            with contextlib.suppress(OSError):  # this must not hide how the build ended
                folder.remove_tree()
