"""Every reader on S3 and GCS."""

import multiprocessing

import pytest
from torch.utils.data import DataLoader

from pipelines.viewer.app import make_app
from pipelines.viewer.library import Library
from schemas import DamagedShard, open_dataset
from schemas.storage import locate
from tests.harness import build, contents, table, write
from tests.schemas.made import assert_same, make


def uploaded(url, **options):
    built = table("n\n" + "\n".join(map(str, range(47))), num_shards=3, **options)
    for name, content in contents(built.path).items():
        (locate(url) / name).write(content)
    return open_dataset(url)


def test_every_kind_is_read_from_a_store(bucket):
    dataset, records = make(f"{bucket}/made")
    assert_same(dataset.tf("train+test").as_numpy_iterator(), records)
    assert_same([dataset.numpy()[n] for n in range(5)], records[:5])


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_workers_count_each_record_once(bucket, compression):
    dataset = uploaded(f"{bucket}/v", compression=compression)
    for read in (
        lambda worker: dataset.tf(batch_size=5, worker=worker),
        lambda worker: DataLoader(dataset.torch(batch_size=5, worker=worker), 5),
        lambda worker: DataLoader(dataset.torch(batch_size=5, worker=worker, stream=False), 5),
    ):
        batches = [batch for index in range(2) for batch in read((index, 2))]
        assert [int(n) for b in batches for n in b["n"][b["_valid"]]] == list(range(47))


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.timeout(method="thread")  # a signal cannot end a wait inside the store's client
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_loaders_processes_reach_the_store(bucket, start):
    dataset = uploaded(f"{bucket}/v")
    data = dataset.torch(batch_size=5, shuffle=True)
    loader = DataLoader(data, 5, num_workers=2, multiprocessing_context=start, timeout=40)
    assert sorted(int(n) for batch in loader for n in batch["n"]) == list(range(47))
    assert dataset.numpy()[20]["n"] == 20  # the children left this process's client alone


def _last_record(path):
    return int(open_dataset(path).numpy()[46]["n"])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.timeout(method="thread")
def test_a_forked_process_opens_a_dataset_in_the_store(bucket):
    path = uploaded(f"{bucket}/v").path
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_last_record, [path]).get(40) == 46


def test_a_shard_that_ends_early_is_damage(bucket):
    dataset = uploaded(f"{bucket}/v")
    shard = dataset.folder / dataset.splits["train"].shards[0].name
    shard.write(shard.read()[:-5])
    with pytest.raises(DamagedShard, match="ends inside"):
        list(dataset.numpy())


def test_the_viewer_reads_a_store_by_ranges(bucket, store):
    rows = "".join(f"{n},{'x' * 100}\n" for n in range(5000))
    dataset = build(write("t.csv", "n,s\n" + rows), f"{bucket}/out", no_shuffle=True)
    for path in f"{bucket}/out", f"{dataset.path}/*.tfrecord":
        pages = make_app(Library([path])).test_client()
        store.reset()
        assert ">4099<" in pages.get("/?start=4000").text and len(store.requests) < 12
        assert ">4321<" in pages.get("/record?n=4321").text
