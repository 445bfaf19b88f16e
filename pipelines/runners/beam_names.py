"""Lists the flags that Beam takes, so that a misspelt one can be refused."""

import argparse
from typing import Any

from .quiet import quiet

# These belong to the runner's Java side, so Python Beam cannot vouch for them.
JAVA_FLAGS = ("execution_mode_for_batch", "flink_conf_dir", "max_bundle_size", "object_reuse")
COMMON = ("runner", "project", "region", "temp_location", "flink_master", "direct_num_workers")


class BeamParser(argparse.ArgumentParser):
    """A parser that lists its flags, which argparse has no public way to do."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False, exit_on_error=False)
        self.spellings: dict[str, str] = {}  # each flag, by its name with underscores

    def add_argument(self, *flags: Any, **how: Any) -> argparse.Action:
        self.spellings |= {flag[2:].replace("-", "_"): flag for flag in flags}
        return super().add_argument(*flags, **how)


def beam_names() -> list[str]:
    """Returns the names of every runner's options. This loads Beam."""
    with quiet():
        return [*beam_parser().spellings, *JAVA_FLAGS]


def beam_parser() -> BeamParser:
    """Returns a parser with all of Beam's own flags."""
    from apache_beam.options.pipeline_options import PipelineOptions

    parser = BeamParser()
    for group in PipelineOptions.__subclasses__():
        if group.__module__ == PipelineOptions.__module__:
            group._add_argparse_args(parser)  # get_all_options() omits aliases and --no_ flags
    return parser
