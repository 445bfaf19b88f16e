"""What a table's cells spell, and their values, a column at a time."""
