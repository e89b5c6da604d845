"""Experiments on a library, written up as figures, tables and computed conclusions."""
