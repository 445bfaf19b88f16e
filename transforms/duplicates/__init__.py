"""Finds records that repeat or resemble each other, without ever comparing all pairs.

Each batch gives a table of hashes. Its rows go by hash into partitions of bounded size, so that
records that may match meet in one. Each partition is sorted and searched on its own.
"""
