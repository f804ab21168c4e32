"""Releases of a model: a reference for each one's predictions, and their comparison."""
