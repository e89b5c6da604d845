"""Labels and scores that the user gives: by hand, from folder names and from tables."""
