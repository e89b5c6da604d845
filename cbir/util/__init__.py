"""Paths, text, progress, and one way each to run threads and processes."""
