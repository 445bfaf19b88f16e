"""`--join`: adds another table's columns to each record.

The table is surveyed like an input. Its rows, and the different keys of each batch of records, go
to partitions by a hash of the key. Each partition sends back the rows that each batch asked for.
So no worker holds more than a partition, however large either side is.
"""
