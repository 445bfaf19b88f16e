"""One build: what it is told, what it inherits, and how it ended."""
