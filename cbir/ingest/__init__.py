"""Walk folders, compare them with the library, decode in parallel, and commit."""
