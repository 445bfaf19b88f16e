"""Words the flags as the arguments of `build_dataset`: in messages, and in its help."""

import json
import re
import shlex
import textwrap
from typing import Any

from transforms.settings.flag import GROUPS

from .options import BuildOptions
from .runners.beam_names import COMMON

_WORD = r"""(?:'[^']*'|"'"|[^\s'";]*[^\s'";.,:])+"""  # of a shell, less the sentence's marks
# Quoted text is the user's and backticks hold a command, so neither changes.
_PART = re.compile(rf"""("[^"\n]*"|`[^`\n]*`)|(?<![^\s(])--(\w+)(?:([ =])({_WORD}|[.,](?!\w)))?""")
_PROSE = re.compile(r"[a-z]+")
_CHOICES = {"encoding": ("utf-16", "cp1252"), "accept": ("drift", "skew", "duplicates")}


def as_arguments(message: str) -> str:
    """`--type zip=string` becomes `type={"zip": "string"}`, and a bare `--key` becomes `key=`."""
    message = re.sub(r"--split_input (\w+) PATH", r'split_input={"\1": PATH}', message)
    message = message.replace('PATH} split_input={"', 'PATH, "')
    message = re.sub(r"--split_at (\w+) (\w+)=([\w-]+)", r'split_at={"\1": {"\2": "\3"}}', message)
    return _PART.sub(_argument, message.replace("See --help.", "See help(build_dataset)."))


def _argument(found: re.Match[str]) -> str:
    kept, name, mark, word = found.groups()
    flag = BuildOptions.flags_by_key().get(name)
    if kept or not (flag or name in COMMON or "has an option" in found.string):
        return found[0]
    rest, after = f"{mark}{word}" if word else "", found.string[found.end() :]
    if not word and after[:1] in (":", "?"):  # it names the argument, and advises no value
        return name
    if flag and flag.takes == "nothing":
        return f"{name}=True{rest}"
    choices = [*_CHOICES.get(name, ()), *str(flag and flag.metavar).split("|")]
    is_prose = word and _PROSE.fullmatch(word) and word not in choices
    is_subject = not found.start() and after.startswith(":")  # as in "--pack size: the column"
    if not word or is_prose or is_subject or word.startswith(("--", '"')):
        return f"{name}={_PART.sub(_argument, rest)}"
    value = "".join(shlex.split(word))
    column, equals, setting = value.rpartition("=")
    if flag and flag.by_name and equals:
        return f"{name}={{{_literal(column)}: {_literal(setting)}}}"
    return f"{name}={value if re.fullmatch('[0-9]+[.]?[0-9]*', value) else _literal(value)}"


def _literal(text: str) -> str:
    is_blank = text in ("COLUMN", "FILE", "PATH", "DIR")  # for the user to fill
    return text if is_blank else json.dumps(text, ensure_ascii=False)


def options_help() -> str:
    """Every option with its help, in the groups of `--help`."""
    groups: dict[str, list[str]] = {group: [] for group in GROUPS}
    for name, flag in BuildOptions.flags_by_key().items():
        shown: Any = " ".join(flag.metavar) if isinstance(flag.metavar, tuple) else flag.metavar
        if flag.by_name and shown:
            shown = "{" + re.sub(r"\[?[= ]", ": ", shown, count=1).partition(" PATH")[0] + "}"
        shown = {"nothing": "True", "config": "{...}"}.get(flag.takes, shown)
        if name not in ("input", "output", "json"):
            line = f"{name}={_SHOWN.get(name, shown)}: {as_arguments(flag.help)}"
            groups[flag.group].append(line)
    lines = (
        f"\n    {group.capitalize()}\n" + "".join(map(_wrapped, own))
        for group, own in groups.items()
    )
    return "".join(lines)


_SHOWN = {
    "split_input": "{NAME: PATHS}",
    "split_at": "{COLUMN: {NAME: START}}",
    "splits": "{NAME: SHARE}",
    "multi_label": "{COLUMN: SEPARATOR}",
    "transform": "FUNCTION or FILE.py:FUNCTION",
}


def _wrapped(line: str) -> str:
    return textwrap.fill(line, 96, initial_indent=" " * 8, subsequent_indent=" " * 12) + "\n"
