"""Words what the steps detected or changed on their way."""

from collections.abc import Iterator

from schemas.errors import quoted

from ..core.errors import place, type_flag
from ..core.findings import Finding, Severity, count_of
from ..job.job import Job
from ..stages.decide import Plan
from ..stages.encode import Measures

_FILES, _IMAGES = "{files}, such as {source}", "{images}, such as at {place}"

WORDING: dict[str, tuple[Severity, str]] = {
    "files_skipped": ("note", f"Skipped as hidden or not data: {_FILES}."),
    "other_data_skipped": (
        "warning",
        f"Skipped, because a build reads one sort of input: {_FILES}. If a table names the other "
        "files, give only the table as --input.",
    ),
    "no_class_folders": (
        "warning",
        "The images have no label. If the folders that you gave are classes, give the folder "
        "above them as --input.",
    ),
    "empty_file": ("warning", f"No rows in {_FILES}. Check what wrote them."),
    "delimiter": (
        "note",
        f"Cells are separated by {{detail}} in {_FILES}. If not, give --delimiter.",
    ),
    "quotes_are_text": ("note", f"Quotes are read as text in {_FILES}. If not, give --quote."),
    "decimal_comma": (
        "note",
        f"The comma is the decimal mark in {_FILES}. If not, give --decimal.",
    ),
    "title_skipped": (
        "warning",
        f"Lines above the table were skipped in {_FILES}, from {{detail}}. If they are part of "
        "it, give them as many cells as the other rows.",
    ),
    "header_skipped": (
        "note",
        f"The first row is a header in {_FILES}: {{detail}}. --column_names replaces it. If it is "
        "a record, give --header no.",
    ),
    "no_header": (
        "warning",
        f"The first row is a record in {_FILES}, so the columns are column_1, column_2 and so on. "
        "Name them with --column_names, or give --header yes.",
    ),
    "partial_dataset": (
        "note",
        "This dataset is partial: --limit took at most {inputs}. A full build inherits nothing "
        "from it.",
    ),
    "not_in_metadata": (
        "warning",
        f"The metadata has no row for {_FILES}, so their values are missing. Add the rows.",
    ),
    "short_year": (
        "warning",
        "Years of two digits are taken to be from 1969 to 2068 in {cells}, such as {text} at "
        "{place}. If some are not, write them in full.",
    ),
    "time_rounded": (
        "note",
        "Times such as {text} at {place} are cut to microseconds. For text, give {flag}string.",
    ),
    "lossy_mask": (
        "warning",
        f"JPEG has blurred the ids of {_IMAGES}. Save the masks as PNG from their source.",
    ),
    "repeated_name": ("warning", "{source} repeats a column's name, so it has {detail}."),
    "spaces_trimmed": (
        "note",
        "Spaces around cells were removed, as in {source}. Quotes keep them.",
    ),
    "empty_column_dropped": ("note", "The column has no name and no values, and is left out."),
    "index_column_dropped": (
        "note",
        "The unnamed column numbers the rows, and is left out. To keep it, give {flag}int64.",
    ),
    "precision_lost": (
        "note",
        "float32 rounds some values, such as {text} at {place}. To keep them, give {flag}float64.",
    ),
    "integer_rounded": (
        "warning",
        "float64 rounds some integers, such as {text} at {place}. To keep them, give {flag}string.",
    ),
    "missing_in_pack": (
        "warning",
        "NaN stands for {cells} with no value, such as in {text} at {place}. Fill them, or leave "
        "that column out of the pack.",
    ),
    "frames_left_out": (
        "warning",
        f"Only the first page or frame is stored of {_IMAGES}, where {{detail}} are left out. To "
        "keep them all, save each as a file of its own, or the stack as a .npy file.",
    ),
    "blurred_target": (
        "warning",
        f"The target has only a few flat values in {_IMAGES}, and --resize blends them at their "
        "edges. If they are class ids, give {flag}mask.",
    ),
    "transform_got_8_bits": (
        "warning",
        f"Pillow has no deeper colour, so the function got 8 bits of {_IMAGES}. An image that it "
        "returns unchanged keeps its values. To work on them exactly, save them as .npy files.",
    ),
    "image_rotated": ("note", f"Turned upright as their EXIF data asks: {_IMAGES}."),
    "image_converted": ("note", f"Converted to a form that TensorFlow reads rightly: {_IMAGES}."),
    "alpha_flattened": ("note", "Transparent images are laid on white, to have no alpha channel."),
    "depth_scaled": (
        "warning",
        f"Scaled from 16 bits to 8, as JPEG or other images have: {_IMAGES}.",
    ),
}


def noted(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    for (code, feature), seen in plan.account.notes.items():
        severity, template = WORDING[code]
        message = template.format(
            source=place(seen.source, None),
            place=seen.place,
            text=quoted(seen.text),
            detail=seen.text,
            flag=type_flag(feature or ""),
            **{
                f"{noun}s": count_of(seen.count, noun)
                for noun in ("file", "image", "cell", "input")
            },
        )
        yield Finding(code, severity, feature, message)
