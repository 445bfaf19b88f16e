"""Lists what a program may rely on. At each release, store its output in tests/released:

python -m tests.surface > tests/released/surface-COMMIT.json
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import re
import typing

PACKAGES = "pipelines", "schemas", "schemas.kinds", "shardsmith", "transforms"
MODULES = "transforms.steps", "transforms.errors", "transforms.findings", "transforms.outcome"
COMMANDS = ("build",), ("show",), ("verify",), ("doctor",), ("versions",), ("view",)
ACTIONS = "list", "path", "diff", "rollback", "prune"


def parameters(function):
    """Their names in order. A * marks those that only a keyword can give, and = a default."""
    with contextlib.suppress(ValueError, TypeError):
        return [
            f"{'*' if one.kind > one.POSITIONAL_OR_KEYWORD else ''}{one.name}"
            + ("" if one.default is one.empty else "=")
            for one in inspect.signature(function).parameters.values()
        ]
    return []


def names():
    """The parameters of each public name, and of each public member of our classes."""
    found = {}
    for module in map(importlib.import_module, (*PACKAGES, *MODULES)):
        defined = (n for n, v in vars(module).items() if inspect.getmodule(v) is module)
        for name in getattr(module, "__all__", None) or [n for n in defined if n[0] != "_"]:
            value = getattr(module, name)
            found[path := f"{module.__name__}.{name}"] = parameters(value)
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
            own = [*vars(value), *(one.name for one in fields)] if inspect.isclass(value) else []
            for member in (one for one in own if not one.startswith("_")):
                found[f"{path}.{member}"] = parameters(getattr(value, member, None))
    return found


def flags(module, *action):
    with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
        importlib.import_module(f"pipelines.{module}").main([*action, "--help"])
    return sorted(set(re.findall(r"(?m)^  (?:-\w, )?(--\w+)", shown.getvalue())))


def exit_statuses():
    outcome = importlib.import_module("transforms.outcome")
    return {one: outcome.Outcome(one, None).exit_code for one in typing.get_args(outcome.Status)}


if __name__ == "__main__":
    commands = (*COMMANDS, *(("versions", action) for action in ACTIONS))
    every = {" ".join(command): flags(*command) for command in commands}
    print(json.dumps({"names": names(), "flags": every, "exit": exit_statuses()}, indent=1))
