"""One module for each kind of feature, with its entry and its encoder. See `feature_type.py`."""
