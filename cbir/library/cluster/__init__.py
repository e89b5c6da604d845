"""Several libraries as one, searched and indexed here or on Dask workers."""
