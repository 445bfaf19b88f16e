"""Records from the user's code: a function over the input, or data that is in Python already."""
