"""`VOC OUT.tfrecord`: the XML files become a table, and then each image an Example."""

import io
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import tensorflow as tf
from PIL import Image

EDGES = "xmin", "ymin", "xmax", "ymax"


def rows(folder):
    for file in sorted(folder.glob("*.xml")):
        root = ElementTree.parse(file).getroot()
        for one in root.findall("object"):
            box = (int(one.findtext(f"bndbox/{edge}")) for edge in EDGES)
            yield root.findtext("filename"), one.findtext("name"), *box


def feature(kind, values):
    lists = {"int64": tf.train.Int64List, "float": tf.train.FloatList, "bytes": tf.train.BytesList}
    return tf.train.Feature(**{f"{kind}_list": lists[kind](value=values)})


def main(folder, output):
    table = pd.DataFrame(rows(folder / "Annotations"), columns=["filename", "class", *EDGES])
    ids = {name: number for number, name in enumerate(sorted(set(table["class"])), 1)}
    with tf.io.TFRecordWriter(output) as writer:
        for name, group in table.groupby("filename"):
            data = (folder / "JPEGImages" / name).read_bytes()
            width, height = Image.open(io.BytesIO(data)).size
            boxes = [row for _, row in group.iterrows()]
            features = {
                "encoded": feature("bytes", [data]),
                "format": feature("bytes", [b"jpg"]),
                "filename": feature("bytes", [name.encode()]),
                "source_id": feature("bytes", [name.encode()]),
                "height": feature("int64", [height]),
                "width": feature("int64", [width]),
                "object/class/text": feature("bytes", [row["class"].encode() for row in boxes]),
                "object/class/label": feature("int64", [ids[row["class"]] for row in boxes]),
            }
            for edge, side in zip(EDGES, (width, height) * 2, strict=True):
                features[f"object/bbox/{edge}"] = feature("float", [r[edge] / side for r in boxes])
            features = {f"image/{key}": value for key, value in features.items()}
            example = tf.train.Example(features=tf.train.Features(feature=features))
            writer.write(example.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
