"""`TABLE.csv OUT.tfrecord`: the script that people write by hand.

It is told the types by the columns' names, and neither shuffles nor checks anything.
"""

import csv
import sys

import tensorflow as tf


def integer(cell):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=[int(cell)]))


def decimal(cell):
    return tf.train.Feature(float_list=tf.train.FloatList(value=[float(cell)]))


def text(cell):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=[cell.encode()]))


def main(table, output):
    with open(table, newline="") as file, tf.io.TFRecordWriter(output) as writer:
        rows = csv.reader(file)
        names = next(rows)
        makers = [{"i": integer, "f": decimal, "t": text}[name[0]] for name in names]
        for row in rows:
            cells = zip(names, makers, row, strict=True)
            feature = {name: make(cell) for name, make, cell in cells if cell}
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())


if __name__ == "__main__":
    main(*sys.argv[1:])
