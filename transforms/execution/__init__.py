"""The graph, and how it runs on Beam and in the local pool."""
