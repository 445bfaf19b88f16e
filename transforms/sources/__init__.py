"""One file for each input format. To add a format, write a Source and list it here."""

from .arrays import Arrays
from .csv import Csv
from .images import Images
from .source import Chunk, InputFile, Source

SOURCES: tuple[Source, ...] = (Csv(), Images(), Arrays())

__all__ = ["SOURCES", "Chunk", "InputFile", "Source"]
