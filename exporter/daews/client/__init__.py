"""Sends rows from a model's process to the sidecar. It needs the standard library only."""

from daews.client.client import Client, Stats

__all__ = ["Client", "Stats"]
