"""`PHOTOS OUT.tfrecord`: Pillow resizes on all cores, and TensorFlow writes the Examples."""

import io
import multiprocessing
import sys
from pathlib import Path

from PIL import Image


def resized(file):
    with Image.open(file) as image:
        small = image.convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    small.save(buffer := io.BytesIO(), "JPEG", quality=95)
    return buffer.getvalue()


def main(photos, output):
    files = sorted(photos.glob("*/*.jpg"))
    classes = sorted(one.name for one in photos.iterdir())
    with multiprocessing.Pool() as pool:
        images = pool.imap(resized, files, 8)
        import tensorflow as tf  # after the fork, and while the pool works

        with tf.io.TFRecordWriter(output) as writer:
            for file, image in zip(files, images, strict=True):
                example = tf.train.Example()
                features = example.features.feature
                features["image"].bytes_list.value.append(image)
                features["label"].int64_list.value.append(classes.index(file.parent.name))
                features["path"].bytes_list.value.append(bytes(file.relative_to(photos)))
                writer.write(example.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
