"""Open libraries, as every job sees them: a set of shards, each read a snapshot at a time."""
