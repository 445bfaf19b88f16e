"""How much a worker holds at once. These trade memory for speed, and change no byte of a shard."""

PART_BYTES = 32 << 20  # of a shard, held whole; on a cluster, about three times over
PIECE_BYTES = 1 << 20  # of a part: within the CPU's cache, and within a runner's sort buffers
SWEEP_RECORDS = 1 << 18  # located at once; their places take as much memory as a part's bytes
PARTITION_ROWS = 1 << 20  # of hashes: about 50 MB, held a few times over while they are sorted
COUNTED_BYTES = 64 << 20  # of a vocabulary's partition, at the most
STRATA_ROWS = 4 << 20  # of digests and their classes, sorted at once
MERGED_RUNS = 512  # read side by side; with more, another pass costs less than the small reads
JOINED_BYTES = 32 << 20  # of a join's partition, and of what it adds to one batch
WHOLE_MEMBER_BYTES = 8 << 20  # of an archive; any read of a smaller one unpacks all of it
RESTAGED_ZIP_BYTES = 4 << 30  # a larger zip's photos would leave the page cache, so inflate twice
DELETED_AT_ONCE = 1000  # staged objects, by one worker
WIDE_FEATURES = 1000  # from which on local workers describe them, and not the driver
DESCRIBED_AT_ONCE = 128  # of those, by one task
FAN_OUT = 128  # the pieces that a run or a block is cut into; about 64 kB each, at the least
