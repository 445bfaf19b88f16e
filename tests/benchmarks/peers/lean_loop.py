"""`TABLE.csv OUT.tfrecord`: the quickest script by hand, which appends to each Example in place.

It is told the types by the columns' names, and neither shuffles nor checks anything.
"""

import csv
import sys

import tensorflow as tf


def main(table, output):
    with open(table, newline="") as file, tf.io.TFRecordWriter(output) as writer:
        rows = csv.reader(file)
        names = next(rows)
        sorts = [name[0] for name in names]
        for row in rows:
            example = tf.train.Example()
            feature = example.features.feature
            for name, sort, cell in zip(names, sorts, row, strict=True):
                if not cell:
                    continue
                if sort == "i":
                    feature[name].int64_list.value.append(int(cell))
                elif sort == "f":
                    feature[name].float_list.value.append(float(cell))
                else:
                    feature[name].bytes_list.value.append(cell.encode())
            writer.write(example.SerializeToString())


if __name__ == "__main__":
    main(*sys.argv[1:])
