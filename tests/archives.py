"""Packs folders and members as users' tools do."""

import io
import tarfile
import zipfile
from pathlib import Path

SORTS = ("zip", "stored.zip", "tar", "tar.gz")


def pack(folder, archive, top=""):
    """`top` is a folder to put before each path."""
    files = sorted((one for one in Path(folder).rglob("*") if one.is_file()), reverse=True)
    return pack_members(
        archive, [(f"{top}{one.relative_to(folder)}", one.read_bytes()) for one in files]
    )


def pack_members(archive, members):
    archive, members = str(archive), members.items() if isinstance(members, dict) else members
    members = [(name, data.encode() if isinstance(data, str) else data) for name, data in members]
    Path(archive).parent.mkdir(parents=True, exist_ok=True)
    if archive.lower().endswith(".zip"):
        method = zipfile.ZIP_STORED if "stored" in archive else zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(archive, "w", method) as packed:
            for name, data in members:
                packed.writestr(name, data)
        return archive
    packing = {"gz": "gz", "tgz": "gz", "bz2": "bz2"}.get(archive.rpartition(".")[2], "")
    with tarfile.open(archive, f"w:{packing}") as packed:
        for name, data in members:
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(data)
            packed.addfile(info, io.BytesIO(data))
    return archive
