"""Stores the history of each model and layer."""
