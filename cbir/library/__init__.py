"""`Library` and `Shards`, with a subpackage for each of their jobs.

This file imports nothing, since decoding workers load a part of the package without SQL.
"""
