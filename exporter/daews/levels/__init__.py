"""Scores become levels: q-of-k persistence, hysteresis, materiality and boundaries."""
