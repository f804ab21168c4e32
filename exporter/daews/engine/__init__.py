"""Runs the stages in order, for `serve` and `replay` alike."""
