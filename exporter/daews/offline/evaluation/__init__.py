"""Measures alerts and warning probabilities against labelled events."""
