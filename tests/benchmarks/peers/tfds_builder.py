"""`PHOTOS OUT`: a TFDS builder of class folders, which stores each file as it is."""

import sys
from pathlib import Path

import tensorflow_datasets as tfds

PHOTOS = Path(sys.argv[1])
tfds.core.utils.gcs_utils._is_gcs_disabled = True


class Photos(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(encoding_format="jpeg"),
            "label": tfds.features.ClassLabel(names=sorted(one.name for one in PHOTOS.iterdir())),
            "path": tfds.features.Text(),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for file in PHOTOS.glob("*/*.jpg"):
            path = str(file.relative_to(PHOTOS))
            yield path, {"image": file, "label": file.parent.name, "path": path}


if __name__ == "__main__":
    config = tfds.download.DownloadConfig(try_download_gcs=False)
    Photos(data_dir=sys.argv[2]).download_and_prepare(download_config=config)
