"""The plain functions that the graph calls, a module for each stage."""
