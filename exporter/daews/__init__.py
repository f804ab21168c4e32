"""Drift-aware early warning for the Prometheus stack."""
