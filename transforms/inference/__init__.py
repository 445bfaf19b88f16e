"""The Infer stage: from tallies of all rows to an encoder for each feature."""
