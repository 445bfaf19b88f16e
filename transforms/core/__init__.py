"""The types and plumbing that every other folder uses."""
