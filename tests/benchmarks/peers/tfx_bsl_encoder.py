"""`TABLE.csv OUT.tfrecord`: Arrow's CSV reader and tfx-bsl's C++ encoder, with no shuffle or check.

tfx-bsl pins an old TensorFlow, so this runs in an environment of its own.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import tensorflow as tf
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

TYPES = {"i": pa.int64(), "f": pa.float32(), "t": pa.binary()}


def as_lists(column):
    ends = np.append(0, np.cumsum(column.is_valid().to_numpy(zero_copy_only=False)))
    ends = pa.array(ends, pa.int32(), mask=np.append(ends[1:] == ends[:-1], False))
    return pa.ListArray.from_arrays(ends, column.drop_null())


def main(table, output):
    with open(table) as file:
        names = file.readline().strip().replace('"', "").split(",")
    types = {name: TYPES[name[0]] for name in names}
    options = pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True)
    encoder = RecordBatchToExamplesEncoder()
    with tf.io.TFRecordWriter(output) as writer:
        for batch in pyarrow.csv.open_csv(table, convert_options=options):
            lists = pa.RecordBatch.from_arrays(list(map(as_lists, batch.columns)), names)
            for record in encoder.encode(lists):
                writer.write(record)


if __name__ == "__main__":
    main(*sys.argv[1:])
