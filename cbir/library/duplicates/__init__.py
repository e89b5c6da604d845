"""Find the copies of each picture: candidates, verification, groups."""
