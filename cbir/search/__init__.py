"""Exact search down a ladder of lower bounds. Arrays in, arrays out."""
