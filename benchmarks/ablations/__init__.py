"""Compares the encoders with their ablations and with the detectors. docs/encoders.md has the results."""
