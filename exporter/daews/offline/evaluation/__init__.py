"""Judges alerts and warning probabilities against labelled events."""
