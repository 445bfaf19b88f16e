"""One module for each kind of feature, with its entry and its encoder. See `feature_type.py`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):  # so that every entry and finding is declared
    importlib.import_module(f".{_module.name}", __name__)
