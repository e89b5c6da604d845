"""Where shards lie, and running their jobs on Dask."""
