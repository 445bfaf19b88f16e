"""Judges each new partition of the input on its own, and looks for those that are lost."""
