"""Tools that run without a sidecar: evaluation, generated scenarios and training."""
