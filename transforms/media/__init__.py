"""Checks, decodes, resizes and encodes one image at a time."""
