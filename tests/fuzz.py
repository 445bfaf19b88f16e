"""`python -m tests.fuzz [FORMAT...] --minutes 3`: builds from damaged copies of small inputs.

Any input must give records, rejects or exit 2. A failure prints its seed, which `--seed` repeats.
"""

import argparse
import contextlib
import itertools
import os
import random
import re
import signal
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", TF_CPP_MIN_LOG_LEVEL="2")

from schemas import DatasetError
from tests import annotated, foreign
from tests.archives import pack_members
from tests.harness import finish, image_bytes, noise, start, write
from tests.sounds import sound, tone
from tests.workbooks import workbook
from transforms.errors import InvalidInput

_SECONDS = 20  # for one small build; more is a hang
_WORDS = [
    *(bytes([byte]) for byte in b"\"',;\t|\n\r\0\\ #[]{}<>:-.\xff"),
    *b'"" \r\n NA nan inf -1 0 1e999 1e-999 99999999999999999999 null true [] {} 0.5'.split(b" "),
    *("\ufeff".encode(), "é".encode(), b"\\ud800", b"&x;", b"\xff" * 8, bytes(8)),
]
_VALUE = re.compile(rb'-?[0-9][0-9.]*|"[^"\n]*"|\[[^][]*\]|\{[^{}]*\}|[a-z]+')


def damaged(data, chance):
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        at, other = (chance.randrange(len(data) + 1) for _ in range(2))
        size, how = chance.choice([1, 1, 2, 9, 70]), chance.randrange(9)
        if how > 4 and (values := list(_VALUE.finditer(data))):  # so that it may still parse
            found, new = chance.choice(values), chance.choice([*_WORDS, chance.choice(values)[0]])
            data = data[: found.start()] + new + data[found.end() :]
        else:
            new = [b"", chance.choice(_WORDS), chance.randbytes(size), data[other : other + size]]
            data = data[:at] + (new[how % 4] + data[at + size * chance.randrange(2) :]) * (how != 4)
    return data


def _csv(chance):
    rows = ["id,name,when,size", *(f'{n},"a, ""b""\n{n}",{n + 1}/2/2026,{n}.5' for n in range(9))]
    texts = [
        "\r\n".join(rows),
        "Title\n\na;b\n" + "".join(f"{n},5;[1, {n}]\n" for n in range(9)),
        "# x y\n" + "".join(f"{n}  {n}e3\n" for n in range(9)),
        '"a"\t"b"\n' + "".join(f'"{n}"\t"x\\"y"\tNA\n' for n in range(9)),
        "".join(f"{n}::'it''s'::2\n" for n in range(9)),
    ]
    return write("t.csv", chance.choice(texts)), ["t.csv"]


def _tfrecords(chance):
    picture = image_bytes(noise(2, 2))
    records = [foreign.example({"a": n, "b": [0.5] * n or 1.0, "c": picture}) for n in range(6)]
    if chance.random() < 0.4:  # behind good checksums
        records[2] = damaged(records[2], chance)
    foreign.write_records("t.tfrecord", records, chance.choice(["", "", "GZIP", "ZLIB"]))
    return "t.tfrecord", ["t.tfrecord"]


def _coco(chance):
    document = annotated.coco_document()
    first, second, third = document["annotations"]
    first |= {"segmentation": [[3, 4, 30, 4, 3, 20]], "keypoints": [5, 6, 2], "area": 9}
    second |= {"segmentation": {"size": [40, 60], "counts": [100, 50, 2250]}, "iscrowd": 1}
    third |= {"segmentation": {"size": [40, 60], "counts": "T3b1ZV2"}}
    return annotated.coco(document=document), ["d/annotations/all.json"]


def _voc(chance):
    write("d/ImageSets/Main/train.txt", "a\nb\nc\n")
    return annotated.voc(), ["d/Annotations/a.xml"] * 4 + ["d/ImageSets/Main/train.txt"]


def _yolo(chance):
    annotated.yolo()
    write("d/labels/b.txt", "1 0.1 0.1 0.5 0.1 0.3 0.8\n")
    write("d/data.yaml", "path: ../d\ntrain: images\nnc: 2\nnames:\n  0: cat\n  1: dog\n")
    return "d", ["d/labels/a.txt", "d/labels/b.txt", "d/data.yaml"]


def _boxes(chance):
    return annotated.box_table(), ["d/boxes.csv"]


def _archives(chance):
    members = {f"{n}.{part}": text for n in "ab" for part, text in [("cls", "1"), ("json", "{}")]}
    members = chance.choice([members, {"x/t.csv": "a,b\n1,2\n", "x/" + "u" * 120 + ".csv": "a\n"}])
    name = pack_members(f"a.{chance.choice(['zip', 'stored.zip', 'tar'])}", members)
    if name.endswith("tar"):  # most of it is padding
        write(name, Path(name).read_bytes().rstrip(b"\0").ljust(5 * 1024, b"\0"))
    return name, [name]


def _audio(chance):
    form = chance.choice(["WAV", "FLAC", "OGG", "MP3"])
    write("d/a.wav", sound(tone(3000), form=form))
    return "d", ["d/a.wav"]


def _workbooks(chance):
    rows = [["Title"], ["a", "b"], [1, "#N/A"], [2.5, "x"], [], ["Note"]]
    name = workbook(f"t.{chance.choice(['xlsx', 'xls', 'ods'])}", rows)
    if name == "t.xls":
        return name, [name]
    with zipfile.ZipFile(name) as book:  # behind good checksums
        members = {one: book.read(one) for one in book.namelist()}
    part = chance.choice([one for one in members if re.search("sheet1|content|Strings|book", one)])
    os.rename(pack_members("a.zip", members | {part: damaged(members[part], chance)}), name)
    return name, []


FORMATS = {
    make.__name__[1:]: make
    for make in (_csv, _tfrecords, _coco, _voc, _yolo, _boxes, _archives, _audio, _workbooks)
}


def try_one(name, seed):
    """Builds in the current folder, which is empty, and returns how that ended."""
    chance = random.Random(f"{name} {seed}")
    source, files = FORMATS[name](chance)
    for file in [chance.choice(files)] if files else ():
        write(file, damaged(Path(file).read_bytes(), chance))
    try:
        job = start(source, "out", max_rejects=0.99, chunk_bytes=chance.choice([40, 1 << 20]))
        outcome = finish(job)
    except (InvalidInput, DatasetError):
        return "invalid"
    assert outcome.status in ("published", "refused") and outcome.counts.balanced, outcome.message
    return outcome.status


def _hang(*_):
    raise KeyboardInterrupt


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("formats", nargs="*", help=f"{', '.join(FORMATS)} (default: all)")
    parser.add_argument("--minutes", type=float, default=3, help="for each format")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    options, failures = parser.parse_args(), set()
    signal.signal(signal.SIGALRM, _hang)
    os.fsync = lambda _: None
    for name in options.formats or FORMATS:
        end, ends = time.monotonic() + options.minutes * 60, Counter()
        for seed in itertools.count(options.seed):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                signal.alarm(_SECONDS)
                try:
                    ends[try_one(name, seed)] += 1
                except (Exception, KeyboardInterrupt) as error:
                    if signal.alarm(0) and isinstance(error, KeyboardInterrupt):
                        raise
                    ends["failed"] += 1
                    if (
                        place := tuple(traceback.extract_tb(error.__traceback__)[-1])
                    ) not in failures:
                        failures.add(place)
                        print(f"{name} --seed {seed}\n{traceback.format_exc(-4)}", flush=True)
                signal.alarm(0)
            if time.monotonic() > end:
                break
        print(name, dict(ends), flush=True)
    return bool(failures)


if __name__ == "__main__":
    raise SystemExit(main())
