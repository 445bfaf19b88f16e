"""A feature's values in the training split, as --vocabulary wrote them."""

import hashlib
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .errors import DamagedFile, DatasetError, listed, quoted, suggestion
from .readers.forks import safely
from .storage import Location
from .version import layout
from .version.manifest import Manifest, VocabularyFiles


def file_names(stem: str) -> tuple[str, str, str]:
    """Of the values, of their counts, and of the values that were left out."""
    own = f"{layout.VOCABULARIES}/{stem}"
    return f"{own}.txt", f"{own}.counts.parquet", f"index/{own}.parquet"


def training_splits(names: Iterable[str], has_folds: bool) -> list[str]:
    """Those of the splits that a model learns from. Folds together are the training split."""
    pattern = r"train(ing)?|fold_\d+" if has_folds else "train(ing)?"
    return [name for name in names if re.fullmatch(pattern, name)]


@dataclass(frozen=True)
class Vocabulary:
    """`StringLookup(vocabulary=one.path)` gives `one.values()[i]` the id i + 1, and others 0."""

    _folder: Location
    _files: VocabularyFiles
    _sha256: str

    @classmethod
    def of(cls, folder: Location, manifest: Manifest, feature: str) -> "Vocabulary":
        if (files := manifest.vocabularies.get(feature)) is None:
            known = manifest.vocabularies
            raise DatasetError(
                f"{quoted(feature)} has no vocabulary.{suggestion(feature, known)} Build with "
                f"--vocabulary COLUMN. These have one: {listed(known) or 'none'}."
            )
        return cls(folder, files, manifest.files.get(files.counts, ""))

    def __repr__(self) -> str:
        return f"<vocabulary of {len(self):,} values in {self.path}>"

    def __len__(self) -> int:
        return self._files.size

    @property
    def path(self) -> str:
        """A text file with a value on each line."""
        return (self._folder / self._files.values).path

    def values(self) -> list[Any]:
        return list(self._column("value"))

    def counts(self) -> list[int]:
        """How often the training split has each of `values()`."""
        return list(self._column("count"))

    def _column(self, name: str) -> Any:
        import pyarrow.parquet as pq  # slow to import, and few readers ask

        file = self._folder / self._files.counts
        if (found := safely(file, file.fetch)) is None:
            raise DamagedFile(file.path, "the file is missing")
        if hashlib.sha256(found[0]).hexdigest() != self._sha256:
            raise DamagedFile(file.path, "its SHA-256 is not the manifest's")
        return pq.ParquetFile(io.BytesIO(found[0])).read([name])[name].to_pylist()
