"""Decides when the sidecar's open windows close."""
