"""One suite for the disk, S3 and GCS; and what only the stores do, as their documents say."""

import datetime
import gzip
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from schemas.storage import DiskLocation, clients, locate, object_listing
from tests.harness import build, column, image_bytes, invalid, noise, shard_bytes, write


@pytest.fixture(params=["disk", "s3", "gs"])
def root(request, bucket_name):
    return locate("root" if request.param == "disk" else f"{request.param}://{bucket_name}/root")


@pytest.fixture
def new_clients():
    clients._connect.cache_clear()
    yield
    clients._connect.cache_clear()


def put(root, paths, content=b"n\n1\n"):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda path: (root / path).write(content), paths))
    return sorted(paths)


def test_a_file_is_read_whole_in_ranges_and_as_a_stream(root):
    file = root / "a b/c#%41+é.bin"
    assert (file.stat(), file.fetch(), file.is_folder()) == (None, None, False)
    with pytest.raises(FileNotFoundError):
        file.read()
    file.write(b"0123456789")
    assert file.fetch() == (b"0123456789", file.stat()) and file.stat().size == 10
    assert (file.read(2, 5), file.read(8, 99), file.read(7), file.read(4, 4)) == (
        *(b"234", b"89", b"789", b""),
    )
    with file.open() as stream:
        assert (stream.seek(-3, 2), stream.read(), stream.read()) == (7, b"789", b"")
    before = file.stat().stamp
    file.write(b"9876543210")
    assert file.stat().stamp != before
    assert (root.children(), root.is_folder(), root.stat()) == (["a b"], True, None)


def test_a_write_that_fails_leaves_the_old_file_and_only_one_create_wins(root):
    with ThreadPoolExecutor(4) as threads:
        won = list(threads.map(lambda n: (root / "a").create(b"%d" % n), range(4)))
    assert sum(won) == 1
    with pytest.raises(ZeroDivisionError), (root / "a").writer() as sink:
        sink.write(b"half")
        sink.write(1 // 0)
    assert (root / "a").read() == b"%d" % won.index(True)


def test_deleting_goes_on_past_what_is_already_gone(root):
    paths = put(root, [f"d/{n:02}" for n in range(40)])
    put(root, ["d-old/0"])
    root.remove_files(["d/00-gone", *paths[:30]])
    assert [entry.path for entry in root.walk()] == ["d-old/0", *paths[30:]]
    (root / "d").remove_tree()
    (root / "d").remove_tree()
    assert [entry.path for entry in root.walk()] == ["d-old/0"]


@pytest.mark.parametrize("page", [1, 2, 3, 5, 7, 1000])
def test_every_file_is_listed_once_and_in_order_among_folder_markers(root, page, monkeypatch):
    monkeypatch.setattr(object_listing, "PAGE", page)
    folders = ["2025", "2026", "2026-old", "2026/x", "2026/x-1", "2027.a"]
    paths = put(root, ["2026.csv", "2027", *(f"{one}/{n}.csv" for one in folders for n in "ab")])
    paths += put(root, ["2026/empty", "2026-old/empty"], b"")
    for folder in folders if root.is_remote else ():
        bucket = root.path.split("/")[2]
        boto3.client("s3").put_object(Bucket=bucket, Key=f"root/{folder}/")
    assert [entry.path for entry in root.walk()] == sorted(paths)
    wanted = sorted(path for path in paths if path.startswith("2026/"))
    assert [one.path for one in root.walk(enter=lambda f: f.startswith("2026/"))][1:-1] == wanted


def test_a_listing_that_breaks_off_at_a_marker_repeats_nothing(bucket, bucket_name, store):
    paths = put(locate(bucket), [f"in/2026-old/{n:03}.csv" for n in range(999)])
    boto3.client("s3").put_object(Bucket=bucket_name, Key="in/2026/")
    paths += put(locate(bucket), [f"in/2026/{n}.csv" for n in range(5)])
    for broken in range(4):
        count = itertools.count()
        store.fault = lambda *_, count=count, at=broken: "cut" if next(count) == at else None
        assert [f"in/{entry.path}" for entry in locate(f"{bucket}/in").walk()] == paths


def test_folders_are_listed_several_at_once(bucket, store, monkeypatch):
    monkeypatch.setattr(object_listing, "PAGE", 10)
    paths = put(locate(bucket), [f"a/{n // 12:02}/{n:03}" for n in range(240)])
    store.expect_at_once(8, after=3, listings=True)
    assert [entry.path for entry in locate(bucket).walk()] == paths and store.overlapped


def test_a_glob_lists_only_the_folders_that_it_can_match(bucket, store):
    put(locate(bucket), ["a.csv", "b.txt", "big/0/1.csv", "logs/1/x.csv", "logs/2/y/x.csv"])
    for pattern, count, listed in ("*.csv", 1, 1), ("l*/*/x.csv", 1, 4), ("**/*.csv", 4, 1):
        store.reset()
        assert build(f"{bucket}/{pattern}").manifest.counts.written == count
        queries = [query for _, _, query in store.requests if "list-type" in query]
        flat = [
            query for query in queries if "delimiter" not in query and "%2A" not in query.upper()
        ]
        assert len(queries) <= listed + 3 and ("**" in pattern or all("prefix=" in q for q in flat))


def test_a_file_that_is_listed_twice_stops_the_build(monkeypatch):
    put(locate("in"), ["a.csv", "b.csv"])
    assert "part of both" in invalid(["in/*.csv", "in/a*"])
    assert "part of both" in invalid(["in/a.csv", "in/?.csv"])
    put(locate("photos"), ["cat/a.jpg", "dog/b.jpg"])
    walk = DiskLocation.walk_paths
    monkeypatch.setattr(DiskLocation, "walk_paths", lambda *given: [*walk(*given), *walk(*given)])
    assert "listed in/a.csv twice" in invalid("in")
    assert "listed photos/cat/a.jpg twice" in invalid("photos")
    monkeypatch.setattr(
        DiskLocation, "walk_paths", lambda *given: [sorted(run * 2) for run in walk(*given)]
    )
    assert "listed photos/cat/a.jpg twice" in invalid("photos")


def test_an_object_that_is_listed_twice_stops_the_build(bucket, monkeypatch):
    put(folder := locate(f"{bucket}/in"), ["a.csv", "b.csv"])
    walk = type(folder).walk
    monkeypatch.setattr(type(folder), "walk", lambda *given: iter([*walk(*given), *walk(*given)]))
    assert f"listed {bucket}/in/a.csv twice" in invalid(f"{bucket}/in")


def test_a_slow_upload_ends_well_and_a_silent_store_is_not_blamed_on_credentials(
    bucket, store, monkeypatch, new_clients
):
    monkeypatch.setattr(clients, "READ_SECONDS", 1)
    monkeypatch.setitem(clients.RETRIES, "max_retries", 0)
    store.upload_rate = 375_000  # 3 Mbit/s
    (file := locate(f"{bucket}/a")).write(data := os.urandom(1 << 20))
    assert file.read() == data
    store.expect_at_once(2)
    with pytest.raises(OSError, match="did not answer in time"):
        file.read()
    store._company.abort()


def test_s3s_409_is_tried_again(bucket_name, store, monkeypatch, new_clients):
    moment = datetime.timedelta(milliseconds=2)
    backoff = {"init_backoff": moment, "max_backoff": moment * 2, "base": 2}
    monkeypatch.setitem(clients.RETRIES, "backoff", backoff)
    answers = iter([409] * 14)
    store.fault = lambda method, path: (
        next(answers, None) if "/log/0" in path and method == "PUT" else None
    )
    file = locate(f"s3://{bucket_name}/log/0")
    with pytest.raises(OSError, match="keeps answering 409"):
        file.create(b"")
    assert column(build(write("t.csv", "n\n1\n"), f"s3://{bucket_name}/out"), "n") == [1]
    assert next(answers, None) is None


@pytest.mark.parametrize("chunk_bytes", [100, 1 << 20])
def test_objects_that_are_stored_as_gzip_give_their_files(bucket, bucket_name, chunk_bytes):
    rows = "n,image\n" + "".join(f"{n * 7919},0.png\n" for n in range(300))
    files = {"a.csv": rows.encode(), "b.csv.gz": rows.encode(), "0.png": image_bytes(noise(3, 3))}
    for name, data in files.items():
        write(f"in/{name}", gzip.compress(data) if name.endswith("gz") else data)
        boto3.client("s3").put_object(
            Bucket=bucket_name, Key=f"in/{name}", Body=gzip.compress(data), ContentEncoding="gzip"
        )
    found = build(f"{bucket}/in/*.csv*", chunk_bytes=chunk_bytes)
    assert shard_bytes(found) == shard_bytes(build("in/*.csv*"))


def test_input_and_output_may_be_in_different_regions(bucket_name, store):
    put(locate(f"s3://{bucket_name}"), ["t.csv"])
    boto3.client("s3").create_bucket(Bucket=(far := f"{bucket_name}-far"))
    store.regions = {bucket_name: "ap-south-1", far: "eu-west-1"}
    assert column(build(f"s3://{bucket_name}/t.csv", f"s3://{far}/out"), "n") == [1]


def test_a_profiles_vpc_endpoint_is_kept(monkeypatch):
    address = "https://bucket.vpce-1a2b.s3.us-east-1.vpce.amazonaws.com"  # nothing is sent to it
    profile = (
        "[profile work]\naws_access_key_id = a\naws_secret_access_key = b\nregion = eu-west-1\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", write("plain", profile))
    assert "endpoint" not in clients._s3_config()
    monkeypatch.setenv("AWS_CONFIG_FILE", write("vpc", f"{profile}endpoint_url = {address}\n"))
    assert clients._s3_config()["endpoint"] == address


def test_a_delete_with_no_signature_asks_for_no_token(bucket_name, store, monkeypatch, new_clients):
    monkeypatch.setenv("GOOGLE_SKIP_SIGNATURE", "true")
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    store.reset()
    store.public = {bucket_name}
    put(folder := locate(f"gs://{bucket_name}/d"), ["a"])
    folder.remove_tree()
    assert not folder.is_folder()
    assert all(path.startswith(f"/{bucket_name}") for _, path, _ in store.requests)


def test_an_empty_folder_that_is_named_like_a_table_is_no_file(bucket, bucket_name):
    for key, body in {"d/a.csv": b"n\n1\n", "d/e.csv/": b"", "d/f.csv": b""}.items():
        boto3.client("s3").put_object(Bucket=bucket_name, Key=key, Body=body)
    assert [entry.path for entry in locate(f"{bucket}/d").walk()] == ["a.csv", "f.csv"]
