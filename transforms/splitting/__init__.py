"""Which split each record goes to."""
