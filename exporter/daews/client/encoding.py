"""Encodes rows as JSON, including the values that are common in model code."""

import json
from collections.abc import Sequence
from datetime import timedelta
from enum import Enum
from typing import Any

Row = dict[str, Any]


def _plain(value: Any) -> object:
    """Converts a value that JSON lacks. It handles NumPy, pandas and PyTorch without importing them."""
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind in ("float16", "float32"):  # 0.1 stays 0.1, as it does in Arrow or CSV
        return float(str(value))
    if kind == "datetime64":
        return None if value != value else str(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if kind == "timedelta64":
        return None if value != value else float(value / type(value)(1, "s"))
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain)


def encode(rows: Sequence[Row]) -> bytes:
    return _ENCODER.encode(rows).encode(errors="replace")
