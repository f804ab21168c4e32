"""An attribute that is a map. It is decoded only if a model watches a field of it."""

from collections.abc import Callable
from typing import Any, Self

from daews.ingest.input_table import NESTED


class UnreadMap(str):
    """Until it is read, it is the text that stands for any nested value."""

    read: Callable[[], dict[str, Any]]

    def __new__(cls, read: Callable[[], dict[str, Any]]) -> Self:
        unread = super().__new__(cls, NESTED)
        unread.read = read
        return unread


def read_wanted(name: str, value: object, parents: frozenset[str]) -> object:
    """Decodes the maps, at any depth, that lead to a watched field."""
    if not isinstance(value, UnreadMap) or name not in parents:
        return value
    return {key: read_wanted(f"{name}.{key}", field, parents) for key, field in value.read().items()}
