"""The input's order and `start_step`, on S3 and GCS."""

import pytest
from torch.utils.data import DataLoader

from tests.harness import build, write

ROWS = 5000


def numbers(batches):
    return [n for batch in batches for n in batch["n"].numpy().tolist()]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.timeout(method="thread")
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_store_is_read_in_order_by_few_requests_and_resumes(bucket, store, compression):
    source = write("t.csv", "n\n" + "".join(f"{n}\n" for n in range(ROWS)))
    dataset = build(source, f"{bucket}/out", num_shards=2, compression=compression)
    store.reset()
    assert numbers(dataset.tf(batch_size=500, order="input")) == list(range(ROWS))
    assert len(store.requests) < 30

    data = dataset.torch(order="input")
    loader = DataLoader(data, 500, num_workers=2, multiprocessing_context="fork", timeout=40)
    assert numbers(loader) == list(range(ROWS))

    options = {"batch_size": 500, "shuffle": True, "seed": 0}
    expected = numbers(dataset.tf(epoch=2, **options))[1500:]
    assert numbers(dataset.tf(start_step=23, **options)) == expected
