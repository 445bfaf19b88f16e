"""For --append: keeps a partition's hashes, and finds the earlier records that share its keys.

Each build adds files, sorted by key, and the later versions share them. A search reads the keys
of one row group at a time, so its memory does not grow with the dataset.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schemas.storage import Location, overlapped
from schemas.version import layout

from ..core.arrow import Array, rows_by_value, single, to_numpy
from ..job.job import Job
from .partitions import Block, Partition

_GROUP_ROWS = 1 << 17
_OF_THIS_BUILD = ("sequence", "row")  # 0 for an earlier record


def keep(partition: Partition, job: Job) -> None:
    if not job.keeps_summaries or job.settings.check:
        return
    table = partition.table()
    splits = pa.array([block.split or "" for block in partition.blocks]).take(table["block"])
    passing = [name for name in (*_OF_THIS_BUILD, "block") if name in table.column_names]
    table = table.drop_columns(passing).append_column("split", splits)
    table = table.take(np.argsort(to_numpy(table["key"])))
    low, high = (table["key"][end].as_py() for end in (0, -1))
    appends = job.appended_to.appends + 1 if job.appended_to else 0
    name = f"{layout.HASHES}/{partition.id[0]}-{appends:05d}-{low:016x}-{high:016x}.parquet"
    repeating = [x for x in table.column_names if x in ("source", "split", "count", "band")]
    with (job.staging / name).writer() as sink:
        pq.write_table(table, sink, _GROUP_ROWS, use_dictionary=repeating, write_page_checksum=True)


def matching(partition: Partition, job: Job) -> Partition:
    """The earlier records that have one of the partition's keys, as blocks with no batch."""
    if job.appended_to is None:
        return Partition(partition.id, ())
    own = partition.table().drop_columns("block")
    keys, folder = np.unique(to_numpy(own["key"])), job.appended_to.folder / layout.HASHES
    files = []
    for name in folder.children():
        purpose, _, low, high = name.removesuffix(".parquet").split("-")
        if purpose == partition.id[0] and len(_within(keys, int(low, 16), int(high, 16))):
            files.append(folder / name)
    try:
        each = overlapped(lambda file: list(_rows_with(keys, file)), files, folder.is_remote)
        tables = [table for some in each for table in some]
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # the storage failed, and the file may well be whole
            raise
        job.decline("a file of the previous version is damaged")
        tables = []
    if not tables:
        return Partition(partition.id, ())
    found = pa.concat_tables(tables)
    zeros = {
        x: pa.repeat(pa.scalar(0, own[x].type), len(found))
        for x in own.column_names
        if x in _OF_THIS_BUILD
    }
    rows = pa.table({x: zeros[x] if x in zeros else found[x] for x in own.column_names})
    return Partition(
        partition.id,
        tuple(
            Block(partition.id, None, 0, split or None, 0, rows.take(places))
            for split, places in rows_by_value(single(found["split"]))
        ),
    )


def _rows_with(keys: Array, file: Location) -> Iterator[pa.Table]:
    with file.open() as stream:
        reader = pq.ParquetFile(stream, page_checksum_verification=True)
        column = reader.schema_arrow.get_field_index("key")
        for group in range(reader.num_row_groups):
            ends = reader.metadata.row_group(group).column(column).statistics
            if len(wanted := _within(keys, ends.min, ends.max)):
                stored = to_numpy(reader.read_row_group(group, ["key"], use_threads=False)["key"])
                shared = wanted[stored[stored.searchsorted(wanted)] == wanted]
                if len(shared):
                    table = reader.read_row_group(group, use_threads=False)
                    yield table.filter(pc.is_in(table["key"], pa.array(shared)))


def _within(keys: Array, low: int, high: int) -> Array:
    return keys[keys.searchsorted(np.uint64(low)) : keys.searchsorted(np.uint64(high), "right")]
