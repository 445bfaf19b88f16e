"""Any number of workers get disjoint records and equal steps."""

import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas import DatasetError
from schemas.readers.names import keras_names
from schemas.readers.partition import cut, share_of

CASES = st.integers(1, 400), st.integers(1, 20), st.integers(1, 9)


@settings(max_examples=300)
@given(*CASES)
def test_padding_counts_each_record_once_in_the_fewest_equal_steps(records, count, batch):
    shares = [share_of(records, (index, count), batch) for index in range(count)]
    assert [rank for s in shares for part in s.ranks(3) for rank in part] == list(range(records))
    assert {(s.steps * batch, s.size + s.padding) for s in shares} == {(shares[0].length,) * 2}
    assert min(share.padding for share in shares) < batch


@settings(max_examples=300)
@given(*CASES, st.integers(0, 600))
def test_training_drops_less_than_a_step_and_others_each_epoch(records, count, batch, epoch):
    if records < count * batch:
        with pytest.raises(DatasetError, match='remainder="pad"'):
            share_of(records, (count - 1, count), batch, shuffle=True)
        return
    shares = [share_of(records, (index, count), batch, shuffle=True) for index in range(count)]
    dropped = []
    for number in (epoch, epoch + 1):
        read = [list(itertools.chain(*share.ranks(number))) for share in shares]
        assert set(map(len, read)) == {shares[0].steps * batch}
        dropped.append(set(range(records)).difference(*read))
        assert len(dropped[-1]) == records % (count * batch)
    assert not dropped[0] or dropped[0] != dropped[1]
    assert not dropped[0] & dropped[1] or any(s.size % s.dropped for s in shares if s.dropped)


def test_a_worker_with_several_replicas_gets_a_batch_for_each_in_every_step():
    context = SimpleNamespace(input_pipeline_id=1, num_input_pipelines=2, num_replicas_in_sync=8)
    shares = [share_of(100, context, 3, shuffle) for shuffle in (True, False)]
    assert [(share.steps, share.length) for share in shares] == [(4, 48), (5, 60)]


@given(st.lists(st.integers(1, 5), min_size=1), st.data())
def test_ranks_are_cut_at_the_shards_bounds(sizes, data):
    bounds = [0, *itertools.accumulate(sizes)]
    ranks = range(*sorted(data.draw(st.integers(0, bounds[-1])) for _ in range(2)))
    parts = list(cut(bounds, ranks))
    assert [rank for _, part in parts for rank in part] == list(ranks)
    assert all(bounds[shard] <= p.start < p.stop <= bounds[shard + 1] for shard, p in parts)


@pytest.mark.parametrize("worker", [(2, 2), (-1, 2), (0, 0), 1, (0.5, 2), (0, 1, 2)])
def test_a_worker_outside_its_count_is_an_error(worker):
    with pytest.raises(DatasetError, match="0 <= index < count"):
        share_of(10, worker)


@given(st.lists(st.text("ab_./ 猫2", max_size=3) | st.just("a_present"), unique=True))
def test_no_two_features_share_a_name_in_keras(names):
    renamed = keras_names(names)
    assert len({renamed[name].replace(".", "_") for name in names}) == len(names)
