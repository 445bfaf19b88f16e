"""For --append: what a version keeps for the next build, and whether that may go by it."""
