"""Runs the graph on the runner that Beam's flags name."""

import argparse
import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from transforms.errors import InvalidInput
from transforms.job import Job
from transforms.workers import local_pool

from .options import unknown_option
from .progress import Silent, for_stderr

# The local runner deals work to its threads in advance. With more threads than processes, the
# pool's queue evens out the shares.
_THREADS_PER_WORKER = 3


class RunFailed(Exception):
    def __init__(self, error: BaseException) -> None:
        super().__init__(error)
        self.error = error


def run(job: Job, beam_flags: Sequence[str], show_progress: bool) -> None:
    peek = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    peek.add_argument("--runner", default="DirectRunner")
    peek.add_argument("--direct_num_workers", type=int, default=0)
    try:
        chosen, _ = peek.parse_known_args(beam_flags)
    except argparse.ArgumentError as error:
        raise InvalidInput(f"{error}.") from None
    if chosen.runner.lower().removesuffix("runner") != "direct":
        raise InvalidInput(f"--runner={chosen.runner} is not supported. Give DirectRunner.")
    if chosen.direct_num_workers < 0:
        raise InvalidInput("--direct_num_workers must be a count, or 0 for every usable core.")

    progress = for_stderr() if show_progress else Silent()
    with local_pool(job.version, chosen.direct_num_workers, progress) as pool, progress, _quiet():
        import apache_beam as beam
        from apache_beam.runners.portability.fn_api_runner import FnApiRunner

        from .graph import add_build

        # DirectRunner itself would download and run Prism where it can, and its other modes
        # listen on every interface.
        options = beam_options(
            beam_flags,
            direct_running_mode="in_memory",
            direct_num_workers=pool.size * _THREADS_PER_WORKER,
        )
        pipeline = beam.Pipeline(FnApiRunner(), options)
        add_build(pipeline, job)
        try:
            pipeline.run().wait_until_finish()
        except Exception as error:
            raise RunFailed(pool.error or error) from None


def beam_parser() -> argparse.ArgumentParser:
    """A parser with all of Beam's flags."""
    from apache_beam.options import pipeline_options

    parser = pipeline_options._BeamArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False
    )
    for group in pipeline_options.PipelineOptions.__subclasses__():
        if group.__module__ == pipeline_options.__name__:
            group._add_argparse_args(parser)
    assert isinstance(parser, argparse.ArgumentParser)
    return parser


def beam_options(flags: Sequence[str], **forced: Any) -> Any:
    """Beam itself only warns of a flag that it does not know."""
    from apache_beam.options.pipeline_options import PipelineOptions

    parser = beam_parser()
    spellings = {flag[2:].replace("-", "_"): flag for flag in parser._option_string_actions}
    respelt = []
    for flag in flags:
        name, equals, value = flag[2:].partition("=")
        if flag.startswith("--") and (name not in spellings or name in ("label", "labels")):
            raise unknown_option(name, list(spellings))
        respelt.append(spellings[name] + equals + value if flag.startswith("--") else flag)
    try:
        _, stray = parser.parse_known_args(respelt)
    except argparse.ArgumentError as error:
        raise InvalidInput(f"{error}.") from None
    if stray:
        raise InvalidInput(
            f"{stray[0]} belongs to no flag. If it is an input, put --input before it."
        )
    return PipelineOptions(respelt, **forced)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Beam logs on the root logger too, and logs each error that it also raises."""
    root, level = logging.getLogger(), logging.root.manager.disable
    handlers = list(root.handlers)
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(level)
        root.handlers[:] = handlers
