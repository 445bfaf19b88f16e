"""One module for each runner. Its `run` returns an outcome only if no step will record one."""
