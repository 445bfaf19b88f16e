"""A run that resumes, by `start_step` or from a checkpoint, gets an unbroken run's batches."""

import itertools
import runpy
import shutil
from types import SimpleNamespace
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.utils.data import DataLoader, IterableDataset

from schemas import DatasetError, open_dataset
from schemas.readers import streamed, tf_passes, tf_records
from schemas.readers import torch as torch_reader
from schemas.version.index import read_offsets
from tests.harness import build, image_bytes, noise, write

SHUFFLED = {"batch_size": 5, "shuffle": True, "seed": 1}
slow = pytest.mark.slow


def plain(batch):
    return {name: np.asarray(batch[name]).tolist() for name in batch}


def taken(batches, count=None):
    return list(map(plain, itertools.islice(iter(batches), count)))


def passes(data, count):
    return [batch for _ in range(count) for batch in taken(data)]


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("none", SHUFFLED | {"worker": tf.distribute.InputContext(2, 1, 4)}),
        pytest.param("gzip", {"batch_size": 5, "worker": (0, 3)}, marks=slow),
        pytest.param("gzip", SHUFFLED | {"stream": True}, marks=slow),
        pytest.param("none", {"worker": (2, 9), "remainder": "drop"}, marks=slow),
    ],
)
def test_tensorflow_goes_on_in_passes_and_repeated(numbers, form, options, monkeypatch):
    monkeypatch.setattr(tf_records, "_SHUFFLE_BYTES", 200)  # a window of a few records
    unbroken = numbers[form].tf(**options)
    expected, each = passes(unbroken, 6), len(unbroken)
    replicas = 2 if isinstance(options.get("worker"), tf.distribute.InputContext) else 1
    step = 4 * each // replicas - 1  # the last of epoch 3
    resumed, expected = numbers[form].tf(start_step=step, **options), expected[step * replicas :]
    assert len(resumed) == each and resumed.element_spec == unbroken.element_spec
    repeated = resumed.repeat()
    assert taken(repeated, 1) == expected[:1] and taken(repeated, len(expected)) == expected
    assert passes(resumed, 3) == expected


@slow
@settings(max_examples=5)
@given(
    st.integers(0, 40),
    st.integers(1, 7),
    st.booleans(),
    st.sampled_from(["keep", "drop", "pad"]),
    st.sampled_from([(0, 1), (1, 3)]),
)
def test_parse_py_goes_on_at_any_step(numbers, step, batch_size, shuffle, remainder, worker):
    options = {"batch_size": batch_size, "shuffle": shuffle, "seed": 3, "epoch": 2}
    options |= {"remainder": remainder, "worker": worker}
    load = runpy.run_path(f"{numbers['none'].path}/parse.py")["load"]
    expected = taken(numbers["none"].tf(**options).prefetch(1).repeat(), step + 20)[step:]
    assert taken(load(start_step=step, **options).repeat(), 20) == expected


def test_repeats_and_passes_share_one_count_of_epochs(numbers):
    expected = passes(numbers["none"].tf(**SHUFFLED), 5)
    data = numbers["none"].tf(start_step=3, **SHUFFLED)
    twice = data.repeat(2)
    assert taken(twice) + taken(data) + taken(twice) == expected[3:]


def test_records_before_the_step_are_not_decoded_nor_earlier_epochs_read(monkeypatch):
    for n in range(6):
        write(f"in/a/{n}.png", image_bytes(noise(4, 4, seed=n)))
    dataset = build("in", no_shuffle=True)
    options = {"batch_size": 2, "start_step": 3 * 10**9 + 2, "features": ["image", "path"]}
    real, decoded = tf.io.decode_jpeg, tf.Variable(0)

    def counting(*arguments, **named):
        with tf.control_dependencies([decoded.assign_add(1, use_locking=True)]):
            return real(*arguments, **named)

    monkeypatch.setattr(tf.io, "decode_jpeg", counting)
    assert [b["path"] for b in taken(dataset.tf(**options))] == [[b"a/4.png", b"a/5.png"]]
    assert decoded.numpy() == 2
    spy = mock.Mock(wraps=torch_reader.decode_view)
    monkeypatch.setattr(torch_reader, "decode_view", spy)
    for stream in False, True:
        assert len(list(dataset.torch(stream=stream, shuffle=True, seed=0, **options))) == 2
    assert spy.call_count == 4


def test_a_resumed_pass_that_is_given_up_or_cut_short_is_an_error():
    rows = "".join(f"{n}\n" for n in range(3000))
    dataset = build(write("t.csv", "n\n" + rows))
    data = dataset.tf(batch_size=1, start_step=1)
    next(iter(data))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"data\.repeat\(\)"):
        next(iter(data))
    dataset = open_dataset(shutil.copytree(dataset.path, "copy"))
    shard = dataset.splits["train"].shards[0].name
    with open(f"copy/{shard}", "r+b") as file:
        file.truncate(read_offsets(dataset.folder, shard)[2000, 0])
    with pytest.raises(tf.errors.FailedPreconditionError, match="expected to contain 1 element"):
        taken(dataset.tf(batch_size=1000, start_step=2))


def test_a_counter_outlives_passes_that_are_dropped_while_they_draw_from_it():
    counter = tf_passes._counter(0)
    data = tf.data.Dataset.range(10**6).map(lambda _: counter.get_next()).prefetch(10**6)
    options = tf.data.Options()
    options.autotune.enabled = False  # its thread makes each drop wait
    data = data.with_options(options)
    for _ in range(100):  # about one drop in seven falls in a draw
        next(iter(data))
    first, *rest = (int(counter.get_next()) for _ in range(50))
    assert first >= 100 and rest == list(range(first + 1, first + 50))


@slow
def test_keras_takes_a_short_epoch_and_then_whole_ones(numbers):
    data = numbers["none"].tf(start_step=17, supervised=True, **SHUFFLED)
    model = keras.Sequential([keras.Input(()), keras.layers.Reshape([1]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(1e-6), "mse")
    steps = []
    note = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: steps.append(int(model.optimizer.iterations))
    )
    model.fit(data, initial_epoch=1, epochs=4, callbacks=[note], verbose=0, shuffle=False)
    assert steps == [3, 13, 23]


def saved(data, steps):
    batches = iter(data)
    taken(batches, steps)
    return tf.train.Checkpoint(batches=batches).write("checkpoint"), batches


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("none", SHUFFLED | {"worker": (1, 2)}),
        pytest.param("gzip", SHUFFLED | {"worker": (1, 2), "start_step": 5}, marks=slow),
    ],
)
def test_a_checkpoint_of_a_repeated_iterator_is_exact(numbers, form, options):
    def data():
        return numbers[form].tf(**options).repeat().map(lambda batch: batch, 2).prefetch(3)

    unbroken = data()
    for steps in 14, 16:  # in epoch 3, and at its end
        path, batches = saved(unbroken, steps)
        restored = iter(data())
        tf.train.Checkpoint(batches=restored).read(path).assert_consumed()
        assert taken(restored, 13) == taken(batches, 13)


@pytest.mark.slow
def test_a_checkpoint_is_exact_if_the_users_own_steps_come_before_repeat(numbers):
    def data():
        return numbers["none"].tf(**SHUFFLED).map(lambda batch: batch).repeat().prefetch(1)

    for steps in 3, 34, 39, 40:  # an epoch has 10
        path, batches = saved(data(), steps)
        restored = iter(data())
        tf.train.Checkpoint(batches=restored).read(path).assert_consumed()
        assert taken(restored, 23) == taken(batches, 23)


@pytest.mark.parametrize("seed", [1, None])
def test_a_checkpoint_of_one_pass_gives_the_rest_of_it(numbers, seed):
    path, batches = saved(numbers["none"].tf(**SHUFFLED | {"seed": seed}), 3)
    restored = iter(numbers["none"].tf(**SHUFFLED | {"seed": seed}))
    tf.train.Checkpoint(batches=restored).read(path).assert_consumed()
    assert len(rest := taken(batches)) == 7 and taken(restored) == rest


@pytest.mark.parametrize(
    "options",
    [
        SHUFFLED | {"seed": None, "remainder": "drop"},
        pytest.param(SHUFFLED | {"start_step": 1}, marks=slow),
    ],
)
def test_a_checkpoint_that_would_replay_is_refused(numbers, options):
    data = numbers["none"].tf(**options)
    repeated = data.repeat() if options["seed"] is None else data.prefetch(3).repeat()
    batches = iter(repeated)
    for _ in range(12):  # also once the pass has ended, and only its last batches wait
        next(batches)
        with pytest.raises(tf.errors.FailedPreconditionError, match="is stateful"):
            tf.train.Checkpoint(batches=batches).write("checkpoint")


@slow
def test_a_checkpoint_of_a_stream_in_mid_shard_is_refused(monkeypatch):
    monkeypatch.setattr(streamed, "_BLOCK_BYTES", 1)
    monkeypatch.setattr("schemas.readers.tf._PARSE_RECORDS", 1)
    dataset = build(write("t.csv", "n\n" + "".join(f"{n}\n" for n in range(3000))))
    with pytest.raises(tf.errors.UnimplementedError):
        saved(dataset.tf(batch_size=1, stream=True).repeat(), 1)


def loaded(data, batch_size, processes):
    """One pass as a DataLoader gives it, without starting its processes."""
    if not isinstance(data, IterableDataset):
        return taken(DataLoader(data, batch_size))
    parts = []
    for number in range(processes):
        worker = SimpleNamespace(id=number, num_workers=processes)
        with mock.patch("torch.utils.data.get_worker_info", return_value=worker):
            parts.append(taken(DataLoader(data, batch_size)))
    return [batch for turn in itertools.zip_longest(*parts) for batch in turn if batch]


def until(epochs, data, load):
    batches = []
    for epoch in range(data.epoch, epochs):
        data.set_epoch(epoch)
        batches += load(data)
    return batches


@settings(max_examples=50)
@given(
    st.data(),
    st.sampled_from(["none", "gzip"]),
    st.integers(1, 7),
    st.integers(1, 5),
    st.fixed_dictionaries(
        {
            "shuffle": st.booleans(),
            "remainder": st.sampled_from(["keep", "drop", "pad"]),
            "worker": st.sampled_from([(0, 2), (2, 3), (5, 9)]),
        }
    ),
)
def test_pytorch_goes_on_at_any_step(numbers, draws, form, batch_size, processes, options):
    assume(options["remainder"] != "drop" or options["worker"][1] * batch_size <= 47)
    options = options | {"batch_size": batch_size, "seed": 2, "features": "n"}

    def run(**start):
        data = numbers[form].torch(**options, **start)
        return until(3, data, lambda data: loaded(data, batch_size, processes))

    with mock.patch.object(torch_reader, "SHUFFLE_BYTES", 600):  # a window of three records
        expected = run()
        step = draws.draw(st.integers(0, len(expected)))
        assert run(start_step=step) == expected[step:]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("form", [pytest.param("none", marks=slow), "gzip"])
def test_a_loaders_processes_take_up_their_turns(numbers, form):
    def run(**start):
        data = numbers[form].torch(**SHUFFLED | {"batch_size": 6}, **start)
        loading = {"multiprocessing_context": "fork", "persistent_workers": True, "timeout": 60}
        loader = DataLoader(data, 6, num_workers=3, **loading)
        return until(3, data, lambda _: taken(loader)), len(loader)

    expected, steps = run()
    assert steps == 8 and run(start_step=12) == (expected[12:], 8)


def test_what_cannot_resume_is_an_error_whose_remedy_works(numbers, monkeypatch):
    dataset = numbers["none"]
    for read in dataset.tf, dataset.torch:
        with pytest.raises(DatasetError, match=r"no seed.*Give seed="):
            read(batch_size=5, shuffle=True, start_step=0)
        with pytest.raises(DatasetError, match="start_step must be a whole number"):
            read(batch_size=5, start_step=-1)

    options = {"batch_size": 5, "worker": tf.distribute.InputContext(2, 1, 4), "remainder": "keep"}
    with pytest.raises(DatasetError, match="give epoch="):
        dataset.tf(start_step=4, **options)
    assert taken(dataset.tf(epoch=1, start_step=2, **options))[0]["n"] == [43, 44, 45, 46]

    with pytest.raises(DatasetError, match="batch_size=1"):
        dataset.torch(start_step=3)
    data = dataset.torch(batch_size=1, start_step=50)
    assert (data.epoch, len(data), data[0]["n"], data[-1]["n"]) == (1, 44, 3, 46)
    with pytest.raises(DatasetError, match=r"range\(data.epoch"):
        data.set_epoch(0)

    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(DatasetError, match=r"worker=\(rank, world_size\)"):
        dataset.torch(batch_size=5, start_step=3)
    assert len(dataset.torch(batch_size=5, start_step=3, worker=(0, 1), remainder="keep")) == 32
