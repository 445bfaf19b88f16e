"""Vocabulary: counts a feature's values in the training split, in bounded memory.

Each batch's counts are partitioned by a hash of the value, and so is the previous vocabulary
(`counting`). Each partition becomes one sorted run (`runs`), and one worker merges a feature's
runs into its files (`writing`).
"""
