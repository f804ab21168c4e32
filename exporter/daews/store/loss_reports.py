"""Reads what a layer has last measured of its model's loss."""

from daews.checkpoint import codec
from daews.checkpoint.errors import DamagedError, NewerStateError
from daews.layers.loss_report import LOSS_REPORT, StoredLossReport
from daews.notifications.loss import LossReport
from daews.store import checkpoints
from daews.store.database import Store


def read_loss_report(store: Store, layer: str) -> LossReport | None:
    """`layer` is the name under which the layer is stored."""
    try:
        stored = checkpoints.read_part(store, layer, checkpoints.MONITOR + LOSS_REPORT)
        return codec.decode(StoredLossReport, stored).report() if stored else None
    except (DamagedError, NewerStateError):  # the layer reports it, and the model must carry on
        return None
