"""Run the search engine over libraries, and turn its rows into files."""
