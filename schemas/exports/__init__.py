"""A dataset's schema in the forms that other tools read."""
