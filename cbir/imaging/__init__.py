"""A file becomes upright sRGB pixels of one fixed size, and a hash of its whole content."""

LOADER_VERSION = 2
"""Stored with each file. Raise it, and revise `revisions`, when any file's pixels change."""
FROM_PREVIEWS = 3
"""In place of that, for a HEIC or RAW file that may be read from its preview.

A file is always read again in the way that it was first, so that it stays the same picture.
"""
