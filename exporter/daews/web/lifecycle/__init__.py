"""Starts the sidecar, reloads its config and stops it."""
