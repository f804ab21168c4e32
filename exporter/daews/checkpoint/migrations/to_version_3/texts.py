"""A basis gains the vocabularies of its text columns, of which an older one has none."""

from typing import Any


def _add_vocabularies(basis: dict[str, Any]) -> None:
    basis["vocabularies"] = []


CHANGES = {"Basis": _add_vocabularies}
