"""A fingerprint of inputs that opens no archive, so that a rebuild with nothing to do is quick."""

from ..core.archives import outermost_archive
from ..core.hashing import file_fingerprint
from ..job.job import Job
from .inputs import resolve


def outer_fingerprint(job: Job) -> int:
    """Covers every file of the inputs, of --path_root and of --join, whether it is read or not."""
    settings, total = job.settings, job.loaded.fingerprint
    roots = {one.path_root for one in settings.each_input() if one.path_root}
    for text in (*settings.all_inputs, *roots):
        location = job.locate(text)
        if archive := outermost_archive(location):
            entries = list(filter(None, [archive.stat()]))
            total += sum(file_fingerprint(location.path, one.size, one.stamp) for one in entries)
        elif text not in roots or location.is_folder():
            for one in resolve(text, None, job).entries(job):
                total += file_fingerprint(f"{location}\0{one.path}", one.size, one.stamp)
    return total
