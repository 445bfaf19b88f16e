"""Which options are Beam's."""

import argparse

from .quiet import quiet

# These belong to the runner's Java side, so Python Beam cannot vouch for them.
JAVA_FLAGS = ("execution_mode_for_batch", "flink_conf_dir", "max_bundle_size", "object_reuse")
COMMON = ("runner", "project", "region", "temp_location", "flink_master", "direct_num_workers")


def beam_names() -> list[str]:
    """Those of every runner. This loads Beam."""
    with quiet():
        flags = beam_parser()._option_string_actions
    return [*(flag[2:].replace("-", "_") for flag in flags), *JAVA_FLAGS]


def beam_parser() -> argparse.ArgumentParser:
    """A parser with all of Beam's flags."""
    from apache_beam.options import pipeline_options

    parser: argparse.ArgumentParser = pipeline_options._BeamArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False
    )
    for group in pipeline_options.PipelineOptions.__subclasses__():
        if group.__module__ == pipeline_options.__name__:
            group._add_argparse_args(parser)
    return parser
