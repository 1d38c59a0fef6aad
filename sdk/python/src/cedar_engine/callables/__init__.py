"""Runs a pipeline's Python callables and dataset as the operators of one subprocess plugin."""
