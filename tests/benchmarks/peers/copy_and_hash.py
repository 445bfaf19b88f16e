"""`FILE COPY`: the least that any build of it must do, with its SHA-256 and a sync to disk."""

import hashlib
import os
import sys

if __name__ == "__main__":
    digest = hashlib.sha256()
    with open(sys.argv[1], "rb") as source, open(sys.argv[2], "wb") as copy:
        while block := source.read(1 << 20):
            digest.update(block)
            copy.write(block)
        os.fsync(copy.fileno())
