"""Pixels become a vector and its nested levels. `registry` has every space, by name."""
