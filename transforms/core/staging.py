"""Arrow tables between steps. Only their locations travel through the runner."""

from dataclasses import dataclass

import pyarrow as pa

from schemas.storage import Location


@dataclass(frozen=True)
class Spent:
    """What a step yields for a staged file or folder that no later one reads."""

    place: Location

    def delete(self) -> None:
        if self.place.is_folder():
            self.place.remove_tree()
        else:
            self.place.parent.remove_files([self.place.name])


def staged_file(folder: Location, step: str, sequence: int) -> Location:
    """A step's file for the records from `sequence` on. A second try writes the same one."""
    return folder / step / f"{sequence:016x}"


def write_table(file: Location, table: pa.Table) -> None:
    """On a store it is compressed, since bytes there cost more than the time to pack them."""
    packing = pa.ipc.IpcWriteOptions(compression="zstd" if file.is_remote else None)
    with (
        file.writer(durable=False) as sink,
        pa.ipc.new_file(sink, table.schema, options=packing) as writer,
    ):
        writer.write_table(table.combine_chunks())


def read_table(file: Location) -> pa.Table:
    return pa.ipc.open_file(content_of(file)).read_all()


def content_of(file: Location) -> pa.Buffer:
    """Maps a file on a disk, so that a slice costs only its own bytes."""
    if file.is_remote:
        return pa.py_buffer(file.read())
    with pa.memory_map(file.path) as source:
        return source.read_buffer()
