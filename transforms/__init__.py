"""How raw input becomes shards and statistics.

Each step is a plain function; `transforms.steps` wraps them as Beam PTransforms. This file
imports nothing, because worker processes load the functions and must not pay for Beam.
"""
