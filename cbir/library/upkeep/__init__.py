"""Looking after a library: checking it, and changing its records by hand."""
