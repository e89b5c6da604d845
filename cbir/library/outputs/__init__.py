"""What goes out to other tools: lists, vectors, and folders of labelled photos."""
