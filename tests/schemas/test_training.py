"""The examples of docs/training.md, with two real workers for those that have several."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import zlib
from pathlib import Path

import keras
import numpy as np
import pytest

from deploy.flink.cluster import free_port
from tests.harness import build, image_bytes, noise, same, write

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[2] / "docs" / "training.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
IMAGES, TABLE, FIT, LOOP, TORCH, RESUMED_FIT, RESUMED_TORCH = EXAMPLES


@pytest.fixture
def photos():
    """Three shards and odd counts, so that nothing divides among two workers."""
    for n in range(54):
        pixels = noise(8 + n % 3, 9, seed=n) // 8
        pixels[..., n % 2] += 200
        write(f"photos/{'train' if n < 43 else 'test'}/{n % 2}/{n}.png", image_bytes(pixels))
    return build("photos", "out/photos", num_shards=3)


def run(example):
    names = {"__name__": "__main__"}
    exec(example, names)
    return names


def test_keras_learns_from_images_and_from_a_table(photos):
    rows = "".join(f"{n % 2},{n % 3 or ''},{['no', 'yes'][n % 2]}\n" for n in range(24))
    build(write("sales.csv", "price (€),units/day,sold\n" + rows), "out/sales", target="sold")
    for example in IMAGES, TABLE:
        keras.utils.set_random_seed(0)
        losses = run(example)["history"].history["loss"]
        assert losses[-1] < losses[0]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_pytorch_learns(photos):
    import torch

    torch.manual_seed(0)
    assert run(TORCH)["loss"] < 0.4  # a guess has 0.69
    assert run(RESUMED_TORCH)["step"] == 4 * 6


def on_two_workers(program, dies=False):
    """What each of two TensorFlow workers prints. If the second `dies`, the first is killed."""
    with contextlib.ExitStack() as stack:
        servers = (socket.create_server(("127.0.0.1", free_port())) for _ in range(2))
        free = [stack.enter_context(server) for server in servers]
        cluster = {"worker": [f"127.0.0.1:{one.getsockname()[1]}" for one in free]}
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    line = [sys.executable, write("train.py", program)]
    with contextlib.ExitStack() as stack:
        workers = []
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            own = environment | {"TF_CONFIG": config}
            workers.append(subprocess.Popen(line, env=own, stdout=subprocess.PIPE, text=True))
            stack.callback(workers[-1].kill)
        if dies:
            workers[1].communicate(timeout=100)
            workers[0].kill()
            workers[0].communicate()
            assert workers[1].returncode == -signal.SIGKILL
            return None
        outputs = [worker.communicate(timeout=100)[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0]
    return outputs


def test_two_workers_take_equal_steps_and_the_loss_falls(photos):
    outputs = on_two_workers(LOOP)
    assert outputs[0] == outputs[1]
    steps, losses = zip(*re.findall(r"(\d+) steps, loss (\S+)", outputs[0]), strict=True)
    assert steps == ("5",) * 4 and float(losses[-1]) < float(losses[0]) / 2
    assert outputs[0].endswith("11 of 11 right\n")


# Runs each program in turn. A record is noted, by its pixels' CRC, as the model trains on it.
WATCHED = """
import json, os, pathlib, signal, zlib, keras, tensorflow as tf

task = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
train_step, names = keras.Sequential.train_step, {}

def note(images):
    run["batches"].append([zlib.crc32(image.tobytes()) for image in images])
    if (name, task, len(run["batches"])) == ("killed", 1, 15):
        os.kill(os.getpid(), signal.SIGKILL)

def watched_step(self, data):
    tf.numpy_function(note, [data[0]], [])
    return train_step(self, data)

keras.Sequential.train_step = watched_step
for name, program in PROGRAMS.items():
    run = {"batches": []}
    keras.utils.set_random_seed(task)  # so only the strategy can make the weights equal
    exec(program, names)
    run["weights"] = [one.tolist() for one in names["model"].get_weights()]
    run["history"] = names["model"].history.history
    pathlib.Path(f"{name}{task}.json").write_text(json.dumps(run))
"""


def test_two_workers_fit_and_go_on_exactly_after_a_kill(photos):
    head = FIT[: FIT.index("train = ")]
    model = head[head.index("with strategy.scope") :]
    programs = {
        "fit": FIT,
        "unbroken": model + RESUMED_FIT.replace("last.", "other."),
        "killed": model + RESUMED_FIT,
    }
    on_two_workers(f"PROGRAMS = {programs!r}{WATCHED}", dies=True)
    on_two_workers(f"PROGRAMS = { {'resumed': head + RESUMED_FIT}!r}{WATCHED}")
    fit, unbroken, resumed = (
        [json.loads(Path(f"{name}{task}.json").read_text()) for task in range(2)]
        for name in ("fit", "unbroken", "resumed")
    )

    every = {zlib.crc32(one["image"].tobytes()) for one in photos.numpy(resize=(8, 8))}
    assert len(every) == 43 and [len(run["batches"]) for run in fit] == [20, 20]
    for first in range(0, 20, 5):
        seen = [n for run in fit for batch in run["batches"][first : first + 5] for n in batch]
        assert len(seen) == len(set(seen)) == 40 and set(seen) <= every
    assert fit[0]["weights"] == fit[1]["weights"] and fit[0]["history"] == fit[1]["history"]
    history = fit[0]["history"]
    assert history["loss"][-1] < history["loss"][0] / 2 and history["val_accuracy"][-1] == 1
    kernel, bias = map(np.array, fit[0]["weights"])
    losses = []
    for one in photos.numpy("test", resize=(8, 8)):  # 11 of them, and so 5 of padding
        logits = one["image"].ravel() / 255 @ kernel + bias
        losses.append(np.logaddexp(*logits) - logits[one["label"]])
    assert history["val_entropy"][-1] == pytest.approx(np.mean(losses), abs=1e-4)

    for whole, rest in zip(unbroken, resumed, strict=True):  # last saved two steps into epoch 2
        assert len(whole["batches"]) == 20 and rest["batches"] == whole["batches"][12:]
        assert rest["weights"] == whole["weights"] == unbroken[0]["weights"]


def test_one_process_resumes_by_the_same_recipe(photos):
    head = FIT[: FIT.index("train = ")].replace("= Strategy()", "= tf.distribute.get_strategy()")
    program = head + RESUMED_FIT.replace("strategy.cluster_resolver.task_id", "0")
    program = program.replace("epochs, task = 4", "epochs, task = 1")
    whole = run(program)["model"].get_weights()  # 10 steps, and saved after 9
    resumed = run(program)["model"]
    assert int(resumed.optimizer.iterations) == 10
    assert all(map(same, whole, resumed.get_weights()))


AUTO_SHARDED = """
import json, runpy, warnings, tensorflow as tf
from schemas import open_dataset

strategy = tf.distribute.MultiWorkerMirroredStrategy()
results = []
for load in open_dataset(PATH).tf, runpy.run_path(f"{PATH}/parse.py")["load"]:
    with warnings.catch_warnings(record=True) as said:
        shuffled = load(batch_size=8, shuffle=True)
    data = strategy.experimental_distribute_dataset(shuffled)
    own = strategy.experimental_local_results
    epochs = [[int(n) for batch in data for n in own(batch["n"])[0]] for _ in range(2)]
    whole = [int(one["n"]) for one in load(shuffle=True, worker=(0, 1), remainder="keep")]
    results.append([" ".join(str(one.message) for one in said), epochs, whole])
print(json.dumps(results))
"""


def test_a_cluster_agrees_on_a_seed_and_sees_each_record_once(numbers):
    outputs = on_two_workers(f"PATH = {numbers['none'].path!r}{AUTO_SHARDED}")
    results = list(zip(*map(json.loads, outputs), strict=True))
    assert len(results) == 2
    for (said, first, whole), (_, second, _) in results:
        assert "seed=0" in said and first[0] != first[1]
        assert sorted(first[0] + second[0]) == sorted(first[1] + second[1]) == list(range(47))
        assert sorted(whole) == list(range(47))
