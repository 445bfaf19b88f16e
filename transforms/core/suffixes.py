"""What a file's name says about its content."""

IMAGE_SUFFIXES = frozenset(
    {
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp"),
        *(".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
        # We cannot decode these. They are photos all the same, so they are rejects, not skips.
        *(".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".psd"),
    }
)
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".psv"})
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}


def suffix_of(path: str) -> str:
    """The last suffix, in lower case."""
    name = path.rpartition("/")[2]
    return name[name.rfind(".") :].lower() if "." in name else ""


def content_suffix(path: str) -> str:
    """The suffix under any compression's."""
    suffix = suffix_of(path)
    return suffix_of(path[: -len(suffix)]) if suffix in COMPRESSIONS else suffix
