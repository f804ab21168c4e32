"""Stage 6: the detectors' evidence becomes one score per cohort and feature."""
