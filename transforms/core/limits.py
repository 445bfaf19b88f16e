"""How large input may be. Each limit is far past what real data needs, and is checked early."""

from schemas.records import MAX_RECORD_BYTES

from .errors import InvalidInput, Reject

MAX_COLUMNS = 100_000  # a table of gene expression has 60,000
MAX_ROW_BYTES = 64 << 20  # so also of a cell; reading a row can take twenty times its size
HELD_METADATA_BYTES = 4 << 20  # of an image folder's table; its rows take twenty times as much
MAX_NESTING = 64
MAX_ANNOTATION_BYTES = 16 << 20  # of one image's XML or text file, or of a list of classes
MAX_OBJECTS = 100_000  # in one image
MAX_KEYPOINTS = 1000  # of one object; a whole body has 133
MAX_CLASS_ID = 100_000  # each id below the greatest has a place in the list of classes
MAX_OUTLINE_PIXELS = 2_000_000  # along one object's polygons, each of which takes 60 bytes to draw
MAX_MEMBERS = 5_000_000  # of one archive, whose list takes 1 kB for each; ImageNet has 1.4 million
MAX_ARCHIVE_DEPTH = 2  # Kaggle puts archives into an archive
MAX_SHEET_CELLS = 50_000_000  # from A1 to a sheet's last row and column; each takes 32 bytes
MAX_SAMPLES = 1 << 28  # of a clip, in all channels: 50 minutes of a CD
MAX_CHANNELS, MAX_SAMPLE_RATE = 64, 1_000_000
MAX_TERM_BYTES = 4096  # of a value in a vocabulary
MAX_VOCABULARY_BYTES = 8 << 30  # of a feature's different values, each with 24 bytes more
MAX_SAMPLE_PARTS = 256  # different suffixes in a WebDataset
# Past the first size, a file may unpack to this many times its own. gzip cannot reach 1,033.
FREE_UNPACKED_BYTES, MAX_UNPACKED_RATIO = 256 << 20, 500


def most_unpacked(packed: int) -> int:
    return max(FREE_UNPACKED_BYTES, packed * MAX_UNPACKED_RATIO)


def unpacks_too_far(place: str) -> InvalidInput:
    return InvalidInput(
        f"{place} unpacks to over {MAX_UNPACKED_RATIO} times its size.\n"
        "If that is right, unpack it first."
    )


def too_many_columns(place: str) -> InvalidInput:
    return InvalidInput(
        f"{place} has over {MAX_COLUMNS:,} columns.\nCheck the separator and the line ends; or "
        "put the values in one list, or in a .npy file."
    )


def row_too_long(place: str) -> InvalidInput:
    return InvalidInput(
        f"{place}: a row here is larger than {MAX_ROW_BYTES >> 20} MiB.\nLook for an unclosed "
        "quote or lost line ends; or put large values in files of their own."
    )


def check_record_size(num_bytes: int) -> None:
    if num_bytes > MAX_RECORD_BYTES:
        raise Reject(
            "record_size",
            f"a record would have {num_bytes:,} bytes, and TensorFlow parses at most 2 GiB. Cut "
            "it into rows or tiles.",
        )
