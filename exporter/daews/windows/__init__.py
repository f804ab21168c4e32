"""Rows are cut into windows and cohorts, and each window becomes a mergeable summary."""
