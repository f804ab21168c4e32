"""Sends rows and labels from a model's process to the sidecar. It needs the standard library only."""

from daews.client.batches import Verdict
from daews.client.client import Client, LabelClient, Stats

__all__ = ["Client", "LabelClient", "Stats", "Verdict"]
