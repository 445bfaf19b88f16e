"""One file for each input format. To add a format, write a Source and list it here."""

from .arrays import Arrays
from .csv import Csv
from .images import Images
from .json_lines import JsonLines
from .parquet import Parquet
from .source import Chunk, InputFile, Source
from .spooled import Spooled
from .tfrecords import TfRecords

SOURCES: tuple[Source, ...] = (
    Csv(),
    JsonLines(),
    Parquet(),
    Images(),
    Arrays(),
    TfRecords(),
    Spooled(),
)

__all__ = ["SOURCES", "Chunk", "InputFile", "Source"]
