"""Builds datasets for tests, and reads them back with TensorFlow as the oracle."""

import contextlib
import gc
import importlib
import io
import itertools
import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from pipelines.commit import NotPublished
from pipelines.graph import add_build
from pipelines.history.liveness import running
from pipelines.options import make_options
from pipelines.runners.local import scratch
from schemas import DatasetError, open_dataset
from schemas.kinds.image import is_picture
from schemas.storage import locate
from tests.inline import InlineFlow, LocalFlow
from transforms.errors import InvalidInput
from transforms.execution.graph import from_files
from transforms.job.job import Cluster, Job
from transforms.outcome import recorded
from transforms.rebuilds.unchanged import unchanged
from transforms.stages.gate import check_settings

_NUMBERS = itertools.count()
_COMPARED = set()


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def noise(height, width, channels=3, seed=0, dtype="uint8"):
    top = np.iinfo(dtype).max
    return np.random.default_rng(seed).integers(0, top, (height, width, channels), dtype, True)


def image_bytes(pixels, form="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(file, form, **options)
    return file.getvalue()


def start(input=None, output=None, on_cluster=False, **options):
    output = output or f"out{next(_NUMBERS)}"
    options, unknown = make_options({"input": input, "output": output, **options})
    assert not unknown
    job = Job.start(options, options.output, None if on_cluster else scratch(options.output))
    job = replace(job, cluster=Cluster() if on_cluster else None)
    check_settings(job)
    return job


def until_commit(job):
    """Runs the graph but for Commit. Returns the verdict, and the shards that were written."""
    (verdict,), written = from_files(InlineFlow(job), None)
    return verdict, written


def finish(job):
    if not job.cluster and (same := unchanged(job)):
        return same
    lock = contextlib.nullcontext() if job.work.root.is_remote else running(job)
    with lock, contextlib.suppress(NotPublished):
        add_build((InlineFlow if job.cluster else LocalFlow)(job), None)
    return recorded(job)


def build(input=None, output=None, **options):
    outcome = finish(start(input, output, **options))
    assert outcome.status == "published", outcome.message
    return open_dataset(outcome.path)


def table(text, name="t.csv", **options):
    """Builds one CSV, in its own order."""
    return build(write(name, text), **{"no_shuffle": True, **options})


def refused(input=None, output=None, **options):
    outcome = finish(start(input, output, **options))
    assert outcome.status == "refused"
    return outcome


def invalid(input=None, **options):
    """The message of a build that would exit 2."""
    with pytest.raises((InvalidInput, DatasetError)) as caught:
        finish(start(input, **options))
    return str(caught.value)


def command(module, *flags, **options):
    line = [sys.executable, "-m", f"pipelines.{module}", *map(str, flags)]
    return subprocess.run(line, capture_output=True, text=True, timeout=110, **options)


def call(module, *flags):
    """As `command`, but in this process, which spares the time to start Python and Beam."""
    main, handler = (
        importlib.import_module(f"pipelines.{module}").main,
        signal.getsignal(signal.SIGTERM),
    )
    out, err = io.StringIO(), io.StringIO()
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main(list(map(str, flags)))
    finally:
        signal.signal(signal.SIGTERM, handler)
        gc.unfreeze()
    return subprocess.CompletedProcess(flags, status, out.getvalue(), err.getvalue())


def report(dataset):
    return json.loads(Path(dataset.path, "report.json").read_text())


def findings(dataset):
    return {finding["code"]: finding for finding in report(dataset)["findings"]}


def rejects(built):
    with open(Path(built.path, "rejects.jsonl"), encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def contents(folder):
    return {
        entry.path: (locate(folder) / entry.path).read()
        for entry in locate(folder).walk()
        if entry.path[-1] != "/"
    }


def shard_bytes(dataset):
    shards = (shard for split in dataset.splits.values() for shard in split.shards)
    return {shard.name: (dataset.folder / shard.name).read() for shard in shards}


def examples(dataset, split="train"):
    """Each record's features, by TensorFlow's own reader and message class."""
    files = [f"{dataset.path}/{shard.name}" for shard in dataset.splits[split].shards]
    records = tf.data.TFRecordDataset(files, "GZIP" if files[0].endswith(".gz") else "")
    batches = records.batch(1024).as_numpy_iterator()
    return [tf.train.Example.FromString(one).features.feature for own in batches for one in own]


def same(left, right):
    """Equal in dtype, shape and every bit."""
    if left is None or right is None:
        return left is right
    left, right = (
        np.array(x, object if isinstance(x, str | bytes) else None) for x in (left, right)
    )
    if left.dtype == object:
        encoded = [
            [v.encode() if isinstance(v, str) else v for v in x.ravel()] for x in (left, right)
        ]
        return left.shape == right.shape and encoded[0] == encoded[1]
    return (left.dtype, left.shape, left.tobytes()) == (right.dtype, right.shape, right.tobytes())


def read(dataset, split="train"):
    """The split's records. TensorFlow must agree on every one, once for each sort of feature."""
    records = list(dataset.numpy(split))
    assert len(records) == dataset.splits[split].num_records
    sorts = {_sort_of(kind) for kind in dataset.schema.features}
    # Tracing a reader takes longer than most builds. But each media file is a test of a decoder.
    if not sorts <= _COMPARED or any(map(_is_a_file, dataset.schema.features)):
        assert_tensorflow_agrees(dataset, split)
        _COMPARED.update(sorts)
    return records


def _is_a_file(kind):
    return is_picture(kind) or kind.kind == "audio"


def _sort_of(kind):
    fields = ((f.dtype, f.codec, tuple(size is None for size in f.shape)) for f in kind.fields())
    return kind.kind, kind.optional, *fields


def assert_tensorflow_agrees(dataset, split="train"):
    tensors = dataset.tf(split).as_numpy_iterator()
    for record, other in zip(dataset.numpy(split), tensors, strict=True):
        for name, value in record.items():
            present = other[f"{name}_present"] if dataset.schema[name].optional else True
            assert same(value, other[name] if present else None), (name, value, other[name])


def column(dataset, name, split="train"):
    """One feature as Python values."""
    values = (record[name] for record in read(dataset, split))
    return [
        value.tolist() if isinstance(value, np.ndarray | np.generic) else value for value in values
    ]
