"""Walk folders, compare them with the library, decode in parallel, and commit."""

DEFAULT_TIMEOUT = 60.0
"""Seconds after which a decoder is taken to have hung."""
