"""A stored version: its file names, log, manifest and index."""
