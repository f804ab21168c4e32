"""The drift detectors, which are registered by name."""
