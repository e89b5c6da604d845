"""Is this picture a copy of that one? Arrays in, arrays out."""
