"""Input, output and reading on S3 and GCS."""

import contextlib
import datetime
import gzip
import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines import show, verify, versions
from pipelines.commit import commit
from schemas import open_dataset
from schemas.storage import clients, locate
from tests.archives import pack, pack_members
from tests.cluster.store import AWS_SECRET, AWS_TOKEN, GOOGLE_TOKEN
from tests.harness import (
    build,
    column,
    command,
    contents,
    finish,
    image_bytes,
    invalid,
    noise,
    read,
    shard_bytes,
    start,
    until_commit,
    write,
)
from tests.nights import day
from tests.sounds import sound, tone
from tests.workbooks import workbook


def upload(folder, url):
    for path in Path(folder).rglob("*"):
        if path.is_file():
            (locate(url) / str(path.relative_to(folder))).write(path.read_bytes())
    return url


def photos():
    for n in range(24):
        write(f"in/{['cat', 'dög [1]'][n % 2]}/{n} #%41+.png", image_bytes(noise(9, 9, seed=n)))
    write("in/cat/bad.png", b"")
    return ""


def tables():
    rows = [f'{n},"line\n{n}",../pics/{n % 5}.png\n' for n in range(90)]
    for n in range(4):
        write(f"in/pics/{n}.png", image_bytes(noise(3, 3, seed=n)))
    write("in/t/a.csv", "n,s,image\n" + "".join(rows[:70]))
    write("in/t/b.csv", "n,s,image\n" + "".join(rows[70:72]))
    write("in/t/c.csv.gz", gzip.compress(("n,s,image\n" + "".join(rows[72:])).encode()))
    return "/t/*.csv*"


def arrays():
    os.mkdir("in")
    np.savez("in/a.npz", x=np.arange(600.0).reshape(100, 6), y=np.arange(100))
    return "/a.npz"


def json_lines():
    write("in/t.jsonl", "".join(f'{{"n": {n}, "a": {{"b": [{n}]}}}}\n' for n in range(99)))
    return "/t.jsonl"


def parquet():
    os.makedirs("in/day=1")
    pq.write_table(pa.table({"n": range(200)}), "in/day=1/t.parquet", row_group_size=50)
    return "/day=1"


def zipped():
    tables()
    pack("in", "a.zip")
    os.rename("a.zip", "in/a.zip")
    return "/a.zip/t/*.csv*"


def tars():
    for number, suffix in enumerate(["tar", "tar.gz"]):
        members = {f"{n}.wav": sound(tone(pitch=n / 99)) for n in range(number, 20, 2)}
        members |= {f"{n}.cls": str(n % 3) for n in range(number, 20, 2)}
        pack_members(f"in/shard-{number}.{suffix}", members)
    return ""


def documents():
    for n in range(20):
        write(f"in/{n % 2}/{n}.txt", f"This is the text of document {n}.")
    return ""


def sheet():
    workbook("in/t.xlsx", [["n"], *([n] for n in range(30))])
    return "/t.xlsx"


@pytest.mark.parametrize(
    "make", [photos, tables, arrays, json_lines, parquet, zipped, tars, documents, sheet]
)
def test_a_store_gives_the_same_shards_as_a_disk(bucket, make):
    below = make()
    options = {
        "splits": "train=0.8,test=0.2",
        "num_shards": 2,
        "max_rejects": 0.5,
        "chunk_bytes": 900,
    }
    expected = build(f"in{below}", **options)
    dataset = build(upload("in", f"{bucket}/in") + below, f"{bucket}/in/out", **options)
    assert shard_bytes(dataset) == shard_bytes(expected)
    assert dataset.manifest.counts == expected.manifest.counts
    assert (
        len(read(open_dataset(f"{bucket}/in/out/"), "test")) == expected.splits["test"].num_records
    )
    assert [entry.path for entry in (locate(bucket) / "in/out/builds").walk()] == [
        f"{dataset.manifest.version}/{name}.json" for name in ("decision", "result")
    ]


def test_the_commands_work_on_a_store_and_leak_no_secret(bucket, capsys):
    photos()
    flags = [
        "--input",
        upload("in", f"{bucket}/in"),
        "--output",
        f"{bucket}/out",
        "--compression=gzip",
    ]
    result = command("build", *flags, "--json")
    assert json.loads(result.stdout)["written"] == 24
    assert f"open_dataset('{bucket}/out')" in result.stderr
    assert (show.main([f"{bucket}/out"]), verify.main([f"{bucket}/out"])) == (0, 0)
    assert f"from {bucket}/in/" in capsys.readouterr().out
    dataset = open_dataset(f"{bucket}/out")
    assert dataset.numpy()[17]["path"] == read(dataset)[17]["path"]
    everything = (
        b"".join(contents(f"{bucket}/out").values()) + (result.stdout + result.stderr).encode()
    )
    assert not [s for s in (AWS_SECRET, AWS_TOKEN, GOOGLE_TOKEN) if s.encode() in everything]

    shard = dataset.folder / dataset.splits["train"].shards[0].name
    shard.write(shard.read()[:-40])
    assert verify.main([f"{bucket}/out"]) == 3
    assert f"{shard.name}, offset" in capsys.readouterr().out


def test_listings_are_paged_and_small_objects_read_at_once_by_one_client(
    bucket, store, monkeypatch
):
    numbers = range(1100)
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(lambda n: locate(f"{bucket}/in/{n:04}.csv").write(b"n\n%d\n" % n), numbers)
        )
    assert locate(f"{bucket}/in/0000.csv").stat()
    store.reset()
    store.expect_at_once(5, after=1)  # List looks at the first bytes of one file
    monkeypatch.setattr(clients, "S3Store", None)  # the client is made once, so not again
    monkeypatch.setattr(clients, "GCSStore", None)
    dataset = build(f"{bucket}/in", no_shuffle=True)
    assert [record["n"] for record in dataset.numpy()] == list(numbers)
    assert any("continuation-token" in query for _, _, query in store.requests)
    assert len(store.requests) < 1100 + 10 and store.overlapped


def test_images_are_fetched_once_and_several_at_a_time(bucket, store):
    photos()
    upload("in", f"{bucket}/in")
    store.reset()
    store.expect_at_once(5)
    build(f"{bucket}/in")
    assert store.overlapped

    def asked(**options):
        store.reset()
        build(f"{bucket}/in", f"{bucket}/out", resize=8, **options)
        methods = [method for method, path, _ in store.requests if path.endswith(".png")]
        assert 0 < sum(path.endswith(".pack") for _, path, _ in store.requests) < 10
        return methods.count("GET"), methods.count("HEAD")

    (gets, probes), (gets_again, heads) = asked(), asked(seed=1)  # a few sizes stand for all
    assert (gets, gets_again, heads - probes) == (25, 0, 25)


def test_folder_markers_are_not_files(bucket_name):
    for key in ("in/", "in/a.csv/"):
        boto3.client("s3").put_object(Bucket=bucket_name, Key=key)
    locate(f"s3://{bucket_name}/in/a.csv/part.csv").write(b"n\n1\n")
    counts = build(f"s3://{bucket_name}/in").manifest.counts
    assert (counts.written, counts.skipped) == (1, 0)


def test_a_large_object_goes_up_in_parts_and_comes_down_in_few_requests(bucket, store):
    content, file = np.random.default_rng(0).bytes(40 << 20), locate(f"{bucket}/large")
    file.write(content)
    assert sum("partNumber" in query for _, _, query in store.requests) == 2
    store.reset()
    with file.open() as stream:
        assert b"".join(iter(lambda: stream.read(5000), b"")) == content
    assert len(store.requests) < 10


@pytest.mark.parametrize("fault", [429, 500, 503, "drop", "cut", "lost"])
def test_passing_faults_are_retried(bucket, store, fault):
    below = tables()
    expected = build(f"in{below}", max_rejects=0.5)
    upload("in", f"{bucket}/in")
    failed = set()

    def once(method, path):
        if (method, path) not in failed and (fault != "cut" or method == "GET"):
            failed.add((method, path))
            return fault
        return None

    store.fault = once
    dataset = build(f"{bucket}/in{below}", f"{bucket}/out", max_rejects=0.5)
    assert shard_bytes(dataset) == shard_bytes(expected) and len(failed) > 8


@pytest.mark.parametrize(
    ("status", "said", "tries"), [(503, "keeps answering 503", 11), (403, "Access denied", 1)]
)
def test_a_lasting_fault_ends_the_retries_and_quotes_no_secret(
    bucket, store, monkeypatch, status, said, tries
):
    moment = datetime.timedelta(milliseconds=2)
    monkeypatch.setitem(
        clients.RETRIES, "backoff", {"init_backoff": moment, "max_backoff": moment * 2, "base": 2}
    )
    store.reset()
    store.fault = lambda method, path: status
    with pytest.raises(OSError, match=said) as caught:
        locate(f"{bucket}/a").read()
    assert len(store.requests) == tries and f"{bucket}/a" in str(caught.value)
    assert AWS_TOKEN not in str(caught.value) and GOOGLE_TOKEN not in str(caught.value)


def test_a_store_that_fails_does_not_turn_images_into_rejects(bucket, store):
    photos()
    upload("in", f"{bucket}/in")
    store.fault = lambda method, path: 403 if method == "GET" and "/cat/2 " in path else None
    with pytest.raises(OSError, match="Access denied"):
        build(f"{bucket}/in", max_rejects=1)


def test_what_is_missing_is_named(bucket):
    assert "There is no file or folder" in invalid(f"{bucket}/none")
    result = command("show", f"{bucket[:5]}no-such-bucket/x")
    assert "No such bucket" in result.stderr and "Traceback" not in result.stderr
    unset = ("AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment["AWS_ENDPOINT_URL"] = environment["GOOGLE_BASE_URL"]
    result = command("build", "--input", "x", "--output", f"{bucket}/x", env=environment)
    assert result.returncode == 1 and "needs credentials" in result.stderr


@pytest.fixture(params=["s3", "gs", "disk"])
def anywhere(request, bucket_name):
    return "out" if request.param == "disk" else f"{request.param}://{bucket_name}/out"


def test_of_racing_builds_one_wins_and_the_others_exit_4(anywhere):
    jobs = [start(write(f"{n}.csv", f"n\n{n}\n"), anywhere) for n in range(3)]
    with ThreadPoolExecutor(3) as threads:
        codes = [outcome.exit_code for outcome in threads.map(finish, jobs)]
    assert sorted(codes) == [0, 4, 4]
    assert column(open_dataset(anywhere), "n") == [codes.index(0)]
    versions = {entry.path.partition("/")[0] for entry in locate(f"{anywhere}/versions").walk()}
    assert versions == {jobs[codes.index(0)].version}


def test_steps_that_run_twice_at_once_change_nothing(anywhere):
    below = tables()
    options = {"max_rejects": 0.5, "num_shards": 2, "chunk_bytes": 200_000}
    expected = contents(build(f"in{below}", **options).path)
    job = start(f"in{below}", anywhere, **options)
    with ThreadPoolExecutor(3) as threads:
        ready = list(threads.map(until_commit, [job, job]))
        outcomes = list(
            threads.map(lambda one: commit(*one, job), itertools.islice(itertools.cycle(ready), 3))
        )
    assert outcomes[0].status == "published" and outcomes[0] == outcomes[1] == outcomes[2]
    published = contents(outcomes[0].path)
    assert published.keys() == expected.keys()
    assert all(
        published[name] == expected[name]
        for name in expected
        if not name.startswith(("report", "manifest"))
    )
    assert verify.main([anywhere]) == 0

    assert finish(job) == outcomes[0]  # as when a cluster starts the whole job again
    assert contents(outcomes[0].path) == published
    assert len(list(locate(f"{anywhere}/log").walk())) == 1


@pytest.mark.timeout(400)
def test_a_crash_at_any_request_leaves_the_last_version_and_the_next_build_mends_it(
    bucket_name, store
):
    source = write("t.csv", "n,image\n1,a.png\n2,gone.png\n")
    write("a.png", image_bytes(noise(4, 4)))
    old = build(write("old.csv", "n\n0\n"), f"s3://{bucket_name}/seed", on_cluster=True)
    seed, expected = contents(f"s3://{bucket_name}/seed"), shard_bytes(build(source, resize=2))
    for survives in itertools.count():
        output, changes = f"s3://{bucket_name}/{survives}", itertools.count()
        for name in seed:
            if name.startswith("log") or name.endswith(
                (".tfrecord", "manifest.json", "schema.json")
            ):
                (locate(output) / name).write(seed[name])
        dead = []

        def fault(method, path, changes=changes, survives=survives, dead=dead):
            # Only a request that changes something leaves the store in a new state.
            if dead or (method not in ("GET", "HEAD") and next(changes) == survives):
                dead.append(path)
                return 403
            return None

        store.fault = fault
        with contextlib.suppress(OSError):
            finish(start(source, output, resize=2, on_cluster=True))
        store.reset()
        assert shard_bytes(open_dataset(output)) in (shard_bytes(old), expected)
        finish(start(source, output, resize=2, on_cluster=True))
        assert shard_bytes(open_dataset(output)) == expected and verify.main([output]) == 0
        assert locate(f"{output}/log").children() == ["00000001.json", "00000002.json"]
        if not dead:
            break
    assert survives > 15


def test_rebuilds_on_a_store(bucket, store, capsys):
    photos()
    source, output = upload("in", f"{bucket}/in"), f"{bucket}/out"
    first = build(source, output, resize=4)
    store.reset()
    assert finish(start(source, output, resize=4)).status == "unchanged"
    # A store's clock counts in seconds, so files of the manifest's second are read to check them.
    assert len(store.requests) < 15 + len(first.manifest.files) * 2
    assert not [path for _, path, _ in store.requests if path.endswith((".png", ".tfrecord"))]

    locate(f"{source}/cat/new.png").write(image_bytes(noise(5, 5)))
    locate(source).remove_files(["cat/bad.png"])
    store.reset()
    second = build(source, output, resize=4)
    assert [
        path for method, path, _ in store.requests if method == "GET" and path.endswith(".png")
    ] == [f"/{source[5:]}/cat/new.png"]
    for arguments in (["diff"], ["rollback"], ["prune", "--keep=1"], ["path"]):
        assert versions.main([*arguments, output]) == 0
    printed = capsys.readouterr().out
    assert "1 added, 0 removed" in printed and printed.endswith(first.path + "\n")
    assert not second.folder.is_folder() and verify.main([output]) == 0


def nights(output, count):
    return [build(write("t.csv", f"x,y\n1,c{n}\n"), output, target="y") for n in range(count)]


def test_a_deletion_that_the_store_gives_up_on_is_not_reported_as_done(bucket, store, capsys):
    old, _ = nights(f"{bucket}/out", 2)
    store.fault = lambda method, path: 404 if method in ("DELETE", "POST") else None
    assert versions.main(["prune", f"{bucket}/out", "--keep=1"]) == 1
    said = "".join(capsys.readouterr())
    assert "Deleted" not in said and old.path in said
    store.reset()
    assert versions.main(["prune", f"{bucket}/out", "--keep=1"]) == 0
    assert not old.folder.is_folder()


def test_a_lost_last_entry_on_a_store_is_noticed_and_repaired(bucket):
    output = f"{bucket}/out"
    _, last = nights(output, 2)
    locate(output).remove_files(["log/00000002.json"])
    assert versions.main(["prune", output, "--keep=1"]) == 2
    assert "versions repair" in invalid("t.csv", output=output, target="y")
    assert versions.main(["repair", output]) == 0 and open_dataset(output).path == last.path


@pytest.mark.parametrize("on_cluster", [False, True])
def test_an_append_has_the_store_copy_the_old_shards(bucket, store, on_cluster):
    options = {"append": True, "splits": "train=0.8,test=0.2", "on_cluster": on_cluster}
    for number in range(3):
        path = day(number)
        locate(f"{bucket}/{path}").write(Path(path).read_bytes())
        store.reset()
        found = build(f"{bucket}/in", f"{bucket}/out", keep=1, **options)
        read = {path for method, path, _ in store.requests if method == "GET"}
        sent = [path for path, size in store.uploaded if size and path.endswith(".tfrecord")]
        expected = build("in", "out", **options)
        assert shard_bytes(found) == shard_bytes(expected) and len(sent) == 2
    assert found.manifest.appends == 2 and not [path for path in read if ".tfrecord" in path]
    assert len(locate(f"{bucket}/out/versions").children()) == 1
    assert not [one for one in locate(f"{bucket}/out").walk() if "/staging/" in one.path]
    ids = [
        [int(x["id"]) for x in one.torch(shuffle=True, seed=1, stream=True)]
        for one in (found, expected)
    ]
    assert ids[0] == ids[1]
