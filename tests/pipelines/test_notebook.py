"""In a real Jupyter kernel. The wheel's test runs the same notebook with no pandas."""

import os
import time
from pathlib import Path

import psutil
import pytest
from jupyter_client.manager import run_kernel

from tests.notebook import run_quickstart

pytestmark = pytest.mark.slow

ENDLESS = """
import os, pathlib, time, shardsmith

def slow(row):
    pathlib.Path("worker").write_text(str(os.getpid()))
    time.sleep(100)

shardsmith.build_dataset([{"n": 1}], "out", transform=slow)
"""


def test_the_quickstart_runs_and_so_does_a_dataframe():
    frame = "import pandas; shardsmith.build_dataset(pandas.DataFrame(sales), 'frame').counts"
    grid = (
        "from PIL import Image; import os; os.makedirs('pictures/red')\n"
        "Image.new('RGB', (9, 9), 'red').save('pictures/red/a.png')\n"
        "shardsmith.open_dataset(shardsmith.build_dataset('pictures', 'grid').path).show()"
    )
    outputs = [one["data"] for one in run_quickstart(frame, grid) if "data" in one]
    assert any("written=200" in one["text/plain"] for one in outputs[-3:])
    assert "image/png" in outputs[-1]


def test_an_interrupt_stops_the_build_and_the_kernel_goes_on():
    with run_kernel() as kernel:
        kernel.kernel_info()  # a slow start leaves such replies waiting too
        request = kernel.execute(ENDLESS)
        while not (os.path.exists("worker") and (worker := Path("worker").read_text())):
            time.sleep(0.05)
        worker = psutil.Process(int(worker))
        kernel.parent.interrupt_kernel()
        replies = iter(lambda: kernel.get_shell_msg(timeout=30), None)
        reply = next(one for one in replies if one["parent_header"]["msg_id"] == request)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        assert not worker.is_running() and not os.path.exists("out/log")
        again = kernel.execute_interactive("shardsmith.build_dataset([{'n': 1}], 'out');")
    assert again["content"]["status"] == "ok" and os.listdir("out/log") == ["00000001.json"]
