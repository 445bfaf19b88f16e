"""The List stage: from input arguments to chunks of files."""
