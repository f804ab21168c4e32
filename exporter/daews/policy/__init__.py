"""Stage 7: scores become levels, episodes and a diagnosis."""
