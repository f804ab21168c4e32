"""Brings stored state from the version that wrote it to today's.

A migration takes the tree of one version, as plain dicts, lists and arrays, and returns that of the next. It
imports no record and no live class, so it stays valid as they change. To change a released record, add a
module here, list it below, and add the new version's fixture (CONTRIBUTING.md says how).
"""

from collections.abc import Callable
from typing import Any

from daews.checkpoint.migrations import to_version_2, to_version_3, to_version_4

_MIGRATIONS: tuple[Callable[[Any], Any], ...] = (
    to_version_2.migrate,
    to_version_3.migrate,
    to_version_4.migrate,
)
VERSION = len(_MIGRATIONS) + 1


def migrate(tree: Any, version: int) -> Any:
    for migration in _MIGRATIONS[version - 1 :]:
        tree = migration(tree)
    return tree
