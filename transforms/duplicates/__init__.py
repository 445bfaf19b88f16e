"""Finds records that repeat or resemble each other, without ever comparing all pairs.

Each batch gives a table of hashes. Its rows are dealt by hash into piles of bounded size, so that
records that may match meet in one pile, and each pile is sorted and searched on its own.
"""
