"""Version 3 adds fields to some records. Each module here has the changes of one part of the monitor."""

from collections.abc import Callable, Mapping
from typing import Any

from daews.checkpoint.migrations.to_version_3 import cycles, drift, episodes, flaws, mean_shifts, texts

# For each record's name, a function that changes that record's fields in place.
Changes = Mapping[str, Callable[[dict[str, Any]], object]]

_CHANGES: tuple[Changes, ...] = (
    texts.CHANGES,
    cycles.CHANGES,
    drift.CHANGES,
    episodes.CHANGES,
    flaws.CHANGES,
    mean_shifts.CHANGES,
)


def migrate(node: Any) -> Any:
    if isinstance(node, list):
        return [migrate(child) for child in node]
    if not isinstance(node, dict):
        return node
    fields = {field: migrate(value) for field, value in node.items()}
    for changes in _CHANGES:
        if change := changes.get(fields.get("record", "")):
            change(fields)
    return fields
