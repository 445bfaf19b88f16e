"""The build, from Python."""

from typing import Any

from transforms.errors import InvalidInput
from transforms.outcome import Outcome

from .launch import launch
from .options import make_options


class BuildError(RuntimeError):
    """A build published nothing. `outcome.status` says why."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        return self.outcome.message


def build_dataset(
    input: Any = None, output: Any = None, *, progress: bool = False, **options: Any
) -> Outcome:
    """Builds and publishes a dataset, or raises BuildError.

        outcome = build_dataset("sales.csv", "out/sales", target="sold", type={"zip": "string"})
        open_dataset(outcome.path).numpy("train")

    Each flag of `python -m pipelines.build`, Beam's too, is an argument of the same name.
    """
    try:
        outcome = launch(*make_options({"input": input, "output": output, **options}), progress)
    except InvalidInput as error:
        outcome = Outcome("invalid", None, message=str(error))
    if outcome.exit_code:
        raise BuildError(outcome)
    return outcome
