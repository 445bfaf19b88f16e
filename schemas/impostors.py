"""Names the files that a failed download leaves in place of data."""

import re

HEAD_BYTES = 256  # enough to know them by
_PAGE = re.compile(
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype html|html[\s>]|Error>)"
)


def impostor(head: bytes) -> str | None:
    """What a file that starts so is, and the remedy; or None if it may well be data."""
    if head.startswith(b"version https://git-lfs."):
        return "a Git LFS pointer, and not the data itself. Run `git lfs pull` in its repository"
    if _PAGE.match(head[:HEAD_BYTES]):
        return (
            "a web page, such as a server sends for an error or a login. Download the file "
            "again, by its direct link"
        )
    return None
