"""Past a limit, the refusal is clear, and needs little memory."""

import json
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pyarrow as pa
import pytest

from tests.harness import image_bytes, noise, write

RUN = """
import json, resource, sys
from pipelines.options import make_options
from tests.inline import InlineFlow
from transforms.errors import InvalidInput
from transforms.execution.graph import from_files
from transforms.job.job import Job

def said(source):
    job = Job.start(make_options({"input": source, "output": "out"})[0], "out" + source)
    (verdict,), _ = from_files(InlineFlow(job), None)
    return " ".join(finding.message for finding in verdict.findings)

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for source in sys.argv[1:]:
    try:
        print(json.dumps(said(source)))
    except InvalidInput as error:
        print(json.dumps(str(error)))
"""


def huge_png():
    data = bytearray(image_bytes(noise(1, 1)))
    data[16:24] = struct.pack(">II", 12_000, 12_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def sparse(name, start, size):
    with open(write(name, start), "r+b") as file:
        file.truncate(size)
    return name


@pytest.mark.slow
def test_input_past_each_limit_is_refused_under_a_memory_cap():
    with pa.CompressedOutputStream("bomb.csv.zst", "zstd") as bomb:
        for _ in range(300):
            bomb.write(b"1,2\n" * (1 << 18))
    with open("row.npy", "wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (1, 3 << 30)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + (3 << 30))
    expected = {
        write("pixels.png", huge_png()): "12,000 x 12,000 pixels",
        sparse("large.png", b"", 3 << 30): "at most 2 GiB",
        sparse("cell.csv", "a,b\n1,x", 3 << 30): "larger than 64 MiB",
        sparse("cell.jsonl", '{"a": "x', 3 << 30): "larger than 64 MiB",
        write("columns.csv", "1," * 200_000 + "\n"): "over 100,000 columns",
        write(
            "columns.jsonl", json.dumps(dict.fromkeys(range(100_001), 1))
        ): "over 100,000 columns",
        write("deep.jsonl", '{"a":' * 100_000): "nested over 64 deep",
        "bomb.csv.zst": "over 500 times its size",
        "row.npy": "at most 2 GiB",
    }
    line = [sys.executable, "-c", RUN, *expected]
    plain = {**os.environ, "ARROW_DEFAULT_MEMORY_POOL": "system"}  # its own reserves gigabytes
    done = subprocess.run(line, capture_output=True, text=True, timeout=100, env=plain)
    assert done.returncode == 0, done.stderr
    for message, said in zip(done.stdout.splitlines(), expected.values(), strict=True):
        assert said in json.loads(message)
