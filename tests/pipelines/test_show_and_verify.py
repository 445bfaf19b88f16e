import json
from pathlib import Path

import pytest

from pipelines import show, verify
from schemas.version.index import read_offsets
from tests.harness import call, table, write

SHARD = "train-00001-of-00002.tfrecord"


def build(**options):
    text = "n,pet,note\n" + "".join(f"{n},{['cat', 'dog'][n % 2]},\n" for n in range(10))
    return table(text, output="out", target="pet", num_shards=2, **options)


def damage(capsys):
    status = verify.main(["out", "--json"])
    found = json.loads(capsys.readouterr().out)["damage"]
    assert status == (3 if found else 0)
    return [(one["file"], one["offset"]) for one in found]


def flip(path, *offsets):
    content = bytearray(path.read_bytes())
    for offset in offsets:
        content[offset] ^= 1
    path.write_bytes(content)


def test_show_prints_splits_schema_and_records():
    build()
    shown = " ".join(call("show", "out", "--records", 2).stdout.split())
    assert "train 10 records 2 shards" in shown
    assert 'pet class label, 2 classes, target "cat", "dog"' in shown
    assert 'train[1], from t.csv, line 3: n 1 pet 1 ("dog") note missing' in shown


def test_a_terminal_never_gets_a_users_escape_codes(capsys):
    table("\x1b[2Jname\n\x1b[31mred\n", output="out")
    assert show.main(["out"]) == 0
    shown = capsys.readouterr().out
    assert "\x1b" not in shown and "\\x1b[31mred" in shown


@pytest.mark.parametrize("module", [show, verify])
def test_no_dataset_exits_2(module, capsys):
    assert module.main(["nowhere"]) == 2
    assert "No published dataset" in capsys.readouterr().err


def test_verify_names_the_shard_and_offset_of_any_flipped_bit(capsys):
    dataset = build()
    assert damage(capsys) == []
    path = Path(dataset.path, SHARD)
    for start, size in read_offsets(dataset.folder, SHARD).tolist():
        for offset in range(start, start + size):
            flip(path, offset)
            assert damage(capsys) == [(SHARD, start)]
            flip(path, offset)


def test_verify_finds_each_of_several_faults():
    dataset = build()
    starts = read_offsets(dataset.folder, SHARD)[:, 0]
    flip(Path(dataset.path, SHARD), starts[1], starts[3] + 20)
    result = call("verify", "out")
    assert result.returncode == 3
    assert all(f"{SHARD}, offset {starts[n]} (record {n})" in result.stdout for n in (1, 3))


@pytest.mark.parametrize(("cut", "record"), [(0, 3), (5, 3), (-1, 2)])
def test_verify_finds_a_short_shard(capsys, cut, record):
    dataset = build()
    starts, path = read_offsets(dataset.folder, SHARD)[:, 0], Path(dataset.path, SHARD)
    path.write_bytes(path.read_bytes()[: starts[3] + cut])
    assert damage(capsys) == [(SHARD, starts[record])]


def test_verify_finds_missing_swapped_and_foreign_files(capsys):
    folder = Path(build().path)
    (folder / "train-00000-of-00002.tfrecord").rename(folder / SHARD)
    write(folder / "old.tfrecord", b"")
    flip(folder / "schema.json", 30)
    files = {file for file, _ in damage(capsys)}
    assert files == {"train-00000-of-00002.tfrecord", SHARD, "old.tfrecord", "schema.json"}
    (folder / "manifest.json").write_text("{")
    assert [Path(file).name for file, _ in damage(capsys)] == ["manifest.json"]


def test_verify_finds_damage_in_gzip(capsys):
    path = Path(build(compression="gzip").path, SHARD + ".gz")
    assert damage(capsys) == []
    flip(path, 30)
    ((file, offset),) = damage(capsys)
    assert file == path.name and offset is not None


def test_show_names_classes_whatever_their_first_id_and_gives_dates(capsys):
    text = "y,tags,at\nant,b|a,1970-01-02\nbee,a,1970-01-03\n"
    dataset = table(text, target="y", multi_label="tags", first_id=1)
    assert show.main([dataset.path]) == 0
    printed = capsys.readouterr().out
    assert '1 ("ant")' in printed and '[2, 1] ("b", "a")' in printed
    assert "86400000000 (1970-01-02)" in printed
