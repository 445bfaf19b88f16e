"""Measuring. Everything here merges with `+`, in any order."""
