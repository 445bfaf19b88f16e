"""What can be done with a dataset's versions: compare them, roll back, and prune."""
