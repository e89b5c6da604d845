"""Run a function in other processes, one for each core."""
