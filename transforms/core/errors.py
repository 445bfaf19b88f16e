"""The two ways in which input can be bad. Any other exception is a bug, and stops the job."""

import shlex
from dataclasses import dataclass
from typing import Literal

from schemas.errors import escaped, inert

RejectReason = Literal[
    "bad_annotation", "bad_audio", "bad_text", "unsupported_audio",
    "bad_array", "bad_image", "bad_json", "bad_name", "bad_split", "damaged_record", "image_size",
    "mask_size", "missing_file", "missing_key", "missing_target", "missing_value", "no_class",
    "not_allowed", "not_an_example", "not_unique", "nul_byte", "out_of_range", "pattern_mismatch",
    "ragged_row", "record_size", "rejected_by_transform", "repeated_key", "schema_mismatch",
    "stray_quote", "too_deep", "totals_row", "unknown_class", "unreadable_file",
    "unsupported_array", "unsupported_image", "wrong_shape", "wrong_type",
]  # fmt: skip


class InvalidInput(ValueError):
    """The input cannot be read as asked. The message names the place and the remedy."""

    def __str__(self) -> str:
        return inert(super().__str__())


@dataclass
class Reject(Exception):
    """One record is bad. `reason` is a stable code, and `message` says what to do."""

    reason: RejectReason
    message: str

    def as_sentence(self) -> "Reject":
        return Reject(self.reason, self.message[:1].upper() + self.message[1:])


def place(source: str, line: int | None) -> str:
    """Names a file, or a line of it, with nothing that a terminal would act on."""
    return escaped(source if line is None else f"{source}, line {line}")


def option(flag: str, name: str, value: str) -> str:
    """A flag that gives this column a value, safe to paste into a shell."""
    name = name if name.isprintable() else "COLUMN"
    word = shlex.quote(f"{name}={value}")
    return f"--{flag} '{word}'" if word[-1] in ",.:" else f"--{flag} {word}"  # not the sentence's


def type_flag(name: str) -> str:
    """The start of a --type flag for this column, safe to paste into a shell."""
    return f"--type {shlex.quote(name)}=" if name.isprintable() else "--type COLUMN="
