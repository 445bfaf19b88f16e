"""Recognizes TFRecord files by their names, and text among the bytes values of an Example."""

import re

# Text has none of these. It may have tabs, line ends and a terminal's escapes.
CONTROLS = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_NAME = re.compile(
    r"""(?isx)
    (?: (?:.*[._-])? tf_?records? | .*\.(?:tfrec|tfr|records?) ) (?: [._-]\d+ (?:-of-\d+)? )?
    | [^.]*-\d+-of-\d+
    """
)


def named_like_records(path: str) -> bool:
    """True of `a.tfrecord`, `a.record-00001-of-00004` and `train-00000-of-01024.gz`."""
    name = re.sub(r"(?i)\.(gz|gzip|zlib|zz|z)$", "", path.rpartition("/")[2])
    return bool(_NAME.fullmatch(name))
