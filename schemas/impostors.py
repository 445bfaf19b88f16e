"""Names the files that a failed download leaves in place of data, and others that look like it."""

import re

HEAD_BYTES = 256  # enough to know them by
ARRAY_RECORD = bytes.fromhex("83af70d10d884a3f")  # how each such file starts
_PAGE = re.compile(
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype html|html[\s>]|Error>)"
)


def impostor(head: bytes) -> str | None:
    """What a file that starts so is, and the remedy; or None if it may well be data."""
    if head.startswith(b"version https://git-lfs."):
        return "a Git LFS pointer, and not the data itself. Run `git lfs pull` in its repository"
    if head.startswith(ARRAY_RECORD):
        return (
            "an ArrayRecord file, which Shardsmith reads only as part of one of its own datasets. "
            "If it is one, give that dataset's folder to `shardsmith show`, `view` or `verify`"
        )
    if _PAGE.match(head[:HEAD_BYTES]):
        return (
            "a web page, such as a server sends for an error or a login. Download the file "
            "again, by its direct link"
        )
    return None
