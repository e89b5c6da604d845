"""A file becomes upright sRGB pixels of one fixed size, and a hash of its whole content."""
