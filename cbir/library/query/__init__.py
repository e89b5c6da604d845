"""Run the search engine over a library, and turn its rows into files."""
