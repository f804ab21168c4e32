"""Labels that arrive apart from their rows, and their join."""
