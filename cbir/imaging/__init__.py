"""A file becomes upright sRGB pixels of one fixed size, and a hash of its whole content."""

LOADER_VERSION = 2
"""Stored with each file. Raise it, and revise `revisions`, when any file's pixels change."""
