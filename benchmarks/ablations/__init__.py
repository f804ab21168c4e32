"""Compares the encoders with their ablations and with the detectors. docs/validation.md sums it up."""
