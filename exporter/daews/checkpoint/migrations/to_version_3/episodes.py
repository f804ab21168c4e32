"""An open episode gains its current reading, which the next window gives it."""

from typing import Any


def _add_current_reading(opened: dict[str, Any]) -> None:
    opened["current"] = None


CHANGES = {"OpenEpisode": _add_current_reading}
