"""How raw input becomes shards and statistics.

Each step is a plain function; `transforms.steps` wraps them as Beam PTransforms. The names in
__init__.pyi load on first use, because workers import the functions and must not pay for Beam.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
