"""Compute a library's vector spaces from its stored images, and keep them current."""
