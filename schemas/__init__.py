"""What a dataset is, and how to read it. Nothing here imports Beam.

dataset = open_dataset("out/flowers")
dataset.numpy("train")[0]
dataset.tf("train", batch_size=32, shuffle=True)
"""

import lazy_loader

# The names in __init__.pyi load on first use, so that `--help` need not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
