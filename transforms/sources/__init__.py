"""One file for each input format. To add a format, write a Source and list it here."""

from .arrays import Arrays
from .csv import Csv
from .json_lines import JsonLines
from .media_files import AudioFiles, Images
from .parquet import Parquet
from .plain_text import Lines, Texts
from .source import Chunk, Claim, InputFile, Source
from .spool import Spooled
from .tfrecords import TfRecords
from .webdataset import WebDataset
from .workbooks import Workbooks

IMAGES = Images()  # asked first, since they come by the million
CSV, PARQUET, TFRECORDS = Csv(), Parquet(), TfRecords()
SOURCES: tuple[Source, ...] = (IMAGES, CSV, JsonLines(), PARQUET, Arrays(), TFRECORDS, Spooled())
# Such files often lie beside other data, so they are read only where there is none.
AUDIO, WORKBOOKS, TEXTS = FALLBACKS = AudioFiles(), Workbooks(), Texts()
LINES, WEBDATASET = Lines(), WebDataset()  # these claim no file by its name


def fallback_for(path: str) -> Source | None:
    return next((source for source in FALLBACKS if source.claim(path)), None)


__all__ = [
    "AUDIO", "CSV", "IMAGES", "LINES", "PARQUET", "SOURCES", "TEXTS", "TFRECORDS", "WEBDATASET",
    "WORKBOOKS", "Chunk", "Claim", "InputFile", "Source", "fallback_for",
]  # fmt: skip
