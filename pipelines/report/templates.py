"""The Jinja environment of the report and the viewer. It escapes every value."""

import base64
import datetime
import functools
import hashlib
import re
import urllib.parse
from collections.abc import Mapping

import jinja2
from markupsafe import Markup

from schemas.version.layout import started_at
from transforms.core.findings import count_of, percent

from .text import clipped, ending, number_text, size_text

# A flag, with the word after it if that is clearly its value.
_FLAG = re.compile(
    r"((?<![\w-])--(?:accept \w+|[a-z_]+)"
    r"(?:[ =](?:'[^'\n]{1,200}'|[\w.]*[=_][\w=,/.]*\w|[A-Z]{3,}|[\d.]*\d))?)"
)


@functools.cache
def environment(package: str) -> jinja2.Environment:
    """It finds the templates of that package, and the report's styles."""
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(x, ".") for x in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(
        number=number_text,
        size=size_text,
        percent=percent,
        count_of=count_of,
        clipped=clipped,
        ending=ending,
        with_flags=_with_flags,
        when=_when,
    )
    return made


def hash_of(script: str) -> str:
    """As a Content-Security-Policy names the one script that may run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def query_of(values: Mapping[str, object]) -> str:
    return urllib.parse.urlencode(values, errors="backslashreplace")


def _with_flags(message: str) -> Markup:
    parts = enumerate(_FLAG.split(message))
    return Markup().join(Markup("<code>%s</code>") % x if n % 2 else x for n, x in parts)


def _when(version: str) -> str:
    time = datetime.datetime.fromtimestamp(started_at(version), datetime.UTC)
    return f"{time.day} {time:%B %Y} at {time:%H:%M} UTC"
