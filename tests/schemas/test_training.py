"""The examples of docs/training.md, with two real workers for the one that has several."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import keras
import pytest

from tests.harness import build, image_bytes, noise, write

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[2] / "docs" / "training.md"
IMAGES, TABLE, WORKERS, TORCH = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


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


def on_two_workers(program):
    """What each of two TensorFlow workers prints."""
    with contextlib.ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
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
        outputs = [worker.communicate(timeout=100)[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0]
    return outputs


def test_two_workers_take_equal_steps_and_the_loss_falls(photos):
    outputs = on_two_workers(WORKERS)
    assert outputs[0] == outputs[1]
    steps, losses = zip(*re.findall(r"(\d+) steps, loss (\S+)", outputs[0]), strict=True)
    assert steps == ("5",) * 4 and float(losses[-1]) < float(losses[0]) / 2
    assert outputs[0].endswith("11 of 11 right\n")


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
