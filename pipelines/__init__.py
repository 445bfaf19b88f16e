"""Runs a build, from its arguments to a published version.

outcome = build_dataset(input="photos", output="out/photos", splits="train=0.8,test=0.2")
"""

import lazy_loader

# The names in __init__.pyi load on first use, so that `--help` need not wait for NumPy and Arrow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
