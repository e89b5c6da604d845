"""Pixels become a vector and its nested levels."""
