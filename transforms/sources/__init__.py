"""One file for each input format. To add a format, write a Source and list it here."""

from .arrays import Arrays
from .csv import Csv
from .images import Images
from .json_lines import JsonLines
from .parquet import Parquet
from .source import Chunk, Claim, InputFile, Source
from .spool import Spooled
from .tfrecords import TfRecords

IMAGES = Images()  # asked first, since they come by the million
PARQUET = Parquet()
TFRECORDS = TfRecords()
SOURCES: tuple[Source, ...] = (
    IMAGES,
    Csv(),
    JsonLines(),
    PARQUET,
    Arrays(),
    TFRECORDS,
    Spooled(),
)

__all__ = ["IMAGES", "PARQUET", "SOURCES", "TFRECORDS", "Chunk", "Claim", "InputFile", "Source"]
