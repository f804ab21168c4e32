"""The reference version in force, as a monitor uses it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from daews.ingest.reference_file import Reference


class Move(BaseModel):
    """A feature that was moved to a new regime, and how many windows showed where that lies."""

    feature: str
    cohorts: list[str]
    windows: int


@dataclass(frozen=True)
class ApprovedReference:
    """What a monitor needs to know of the reference version in force."""

    key: str  # differs from one version to the next
    read: Callable[[], Reference]
    moves: Sequence[Move] = ()
    keeps: Sequence[str] = ()  # the ids of the episodes that stay open when it comes into force
