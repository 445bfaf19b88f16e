"""Records as pictures, for the report, the viewer and `Dataset.show`."""
