"""What we rely on in other libraries that they do not promise.

If one of these fails after an upgrade, mend the module that it names. Only then raise that
library's upper bound in pyproject.toml.
"""

import io
import re
import tomllib
from pathlib import Path

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from packaging.requirements import Requirement
from PIL import Image

from pipelines.runners import flink_queues
from pipelines.runners.beam_names import beam_parser
from tests.harness import start, write
from transforms.media.formats import read_other
from transforms.media.lazy import LazyImage


@pytest.mark.parametrize("library", ["apache-beam", "pillow"])
def test_each_library_whose_internals_we_use_has_an_upper_bound(library):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    (needed,) = (one for one in map(Requirement, project["dependencies"]) if one.name == library)
    assert any(clause.operator == "<" for clause in needed.specifier)


def test_beam_declares_every_flag_through_add_argparse_args():
    mend = "mend pipelines/runners/beam_names.py"
    assert hasattr(PipelineOptions, "_add_argparse_args"), mend
    parser = beam_parser()
    assert {"runner", "flink_master", "no_use_public_ips"} <= parser.spellings.keys(), mend
    # A flag that is added through an argument group would parse, and not be listed.
    shown = {name.replace("-", "_") for name in re.findall(r"--([\w-]+)", parser.format_usage())}
    assert shown <= parser.spellings.keys(), mend


def test_no_side_input_is_a_main_input_too_on_beams_own_runner():
    """That runner would now and then give such a one empty."""
    import apache_beam as beam
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    from pipelines.graph import add_build
    from transforms.execution.ptransforms import BeamFlow

    pipeline = beam.Pipeline(runner := FnApiRunner())
    add_build(BeamFlow(start(write("t.csv", "w,n\na,1\n"), vocabulary="w")), pipeline)
    _, stages = runner.create_stages(pipeline.to_runner_api())
    aside = {name for stage in stages for name in stage.side_inputs()}
    given = [name for stage in stages for one in stage.transforms for name in one.outputs.values()]
    assert len(aside) > 10 and {given.count(name) for name in aside} == {1}


def test_beam_takes_its_sampling_period_from_a_default_and_finds_state_through_dir():
    from apache_beam.runners.worker.statesampler import StateSampler
    from apache_beam.transforms.userstate import get_dofn_specs

    assert StateSampler.__init__.__defaults__ == (StateSampler("", None).sampling_period_ms,), (
        "mend pipelines/runners/sampler.py"
    )
    assert "dir" in get_dofn_specs.__code__.co_names, "drop Call.__dir__ in execution/dofns.py"


def test_pillow_keeps_an_images_state_in_attributes_that_its_constructor_sets():
    mend = "mend transforms/media/lazy.py"
    image, file = Image.new("RGB", (3, 2), (1, 2, 3)), io.BytesIO()
    image.save(file, "PNG")
    assert vars(image.copy()).keys() <= vars(Image.Image()).keys(), mend
    for ask in (lambda one: one.size, lambda one: one.mode, lambda one: one.tobytes()):
        assert ask(LazyImage(file.getvalue, read_other, print)) == ask(image), mend


@pytest.mark.parametrize(
    ("header", "pixels", "codec", "white"),
    [
        (b"P5 1 1 255\n", b"\7", "raw", None),
        (b"P5 1 1 4000\n", b"\0\7", "ppm", 4000),
        (b"P2 1 1 4000\n", b"7\n", "ppm_plain", 4000),
    ],
)
def test_pillows_tile_gives_a_netpbm_files_codec_offset_and_white(header, pixels, codec, white):
    mend = "mend transforms/media/samples.py and pages.py"
    tile = Image.open(io.BytesIO(header + pixels)).tile[0]
    assert (tile.codec_name, tile.offset) == (codec, len(header)), mend
    assert white is None or tile.args[-1] == white, mend


@pytest.mark.parametrize("milliseconds", [0, 60_000])
def test_beams_worker_can_give_and_take_more_than_its_queues_hold(monkeypatch, milliseconds):
    from apache_beam.portability.api import beam_fn_api_pb2
    from apache_beam.runners.worker import data_plane

    channel = data_plane._GrpcDataChannel
    changed = [(data_plane, "_DEFAULT_SIZE_FLUSH_THRESHOLD"), (channel, "_start_send_forwarder")]
    changed.append((channel, "__init__"))
    for name in "SizeBasedBufferingClosableOutputStream", "TimeBasedBufferingClosableOutputStream":
        changed.append((getattr(data_plane, name).__init__, "__defaults__"))
    for owner, name in changed:  # so that they are put back
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(data_plane, "_DEFAULT_SEND_QUEUE_MAX_BYTES", 1 << 20)
    monkeypatch.setattr(flink_queues, "HELD_BYTES", 1 << 20)
    flink_queues.spill_queues()
    own = channel(milliseconds)
    for _ in range(2):  # the file is emptied in between
        stream, elements = own.output_stream("1", "step"), [bytes([n]) * 300_000 for n in range(40)]
        for element in elements:  # nothing reads meanwhile, so Beam's own queue would block
            stream.write(element)
            stream.maybe_flush()
        stream.close()
        sent = (data.data for message in own._write_outputs() for data in message.data)
        assert list(iter(sent.__next__, b"")) == elements, "mend pipelines/runners/flink_queues.py"
    data = [
        beam_fn_api_pb2.Elements.Data(instruction_id="2", transform_id="step", data=x)
        for x in elements
    ]
    data.append(
        beam_fn_api_pb2.Elements.Data(instruction_id="2", transform_id="step", is_last=True)
    )
    own._read_inputs([beam_fn_api_pb2.Elements(data=data)])
    assert [one.data for one in own.input_elements("2", ["step"])] == elements
