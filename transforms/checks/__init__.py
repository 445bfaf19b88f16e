"""Judging. A check is a function from a build's evidence to findings, marked with `@check`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_module.name}", __name__)
