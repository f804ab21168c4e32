"""Runs one model's windows through every stage, for `serve` and `replay` alike."""
