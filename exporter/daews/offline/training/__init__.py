"""Trains the encoders and measures them. Needs the extra `train`."""
