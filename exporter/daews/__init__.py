"""Drift-aware early warning for the Prometheus stack. docs/how-to/python.md explains the names below."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from daews.api.comparing import ComparisonReport, compare
    from daews.api.replaying import ReplayReport, replay
    from daews.config.sources import Query
    from daews.errors import InputError

__all__ = ["ComparisonReport", "InputError", "Query", "ReplayReport", "compare", "replay"]

# Each name is imported at its first use, so that a model server that imports the client loads nothing else.
_MODULES = {
    "ComparisonReport": "daews.api.comparing",
    "compare": "daews.api.comparing",
    "ReplayReport": "daews.api.replaying",
    "replay": "daews.api.replaying",
    "Query": "daews.config.sources",
    "InputError": "daews.errors",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name == "spark":
            return import_module("daews.spark")
        if name not in _MODULES:
            raise AttributeError(f"module 'daews' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
