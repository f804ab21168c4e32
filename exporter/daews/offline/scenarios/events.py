"""Defines a labelled event, which the generator produces and users write in an events file."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Literal, Self, get_args

from pydantic import AwareDatetime, BaseModel, ConfigDict, model_validator

from daews.encoders.classes import CLASSES
from daews.episodes.episode import Instant, instant

DriftKind = Literal["covariate", "label", "concept", "representation", "grounding", "mixed"]
EventKind = Literal[DriftKind, "transient", "fault", "false_precursor"]
Shape = Literal["abrupt", "gradual", "recurring", "subgroup"]
DRIFT_KINDS: tuple[DriftKind, ...] = get_args(DriftKind)
SHAPES: tuple[Shape, ...] = get_args(Shape)
ALL = "all"

_Time = Annotated[Instant, AwareDatetime]


def micros(time: Instant) -> int:
    """Returns a time as microseconds since the epoch."""
    return (time - instant(0)) // timedelta(microseconds=1)


class Event(BaseModel):
    """Something that really happened, from `onset` to `end`.

    A false precursor is a faint pattern over that time, with no drift after it.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: EventKind = "mixed"  # or unknown
    shape: Shape | None = None
    cohorts: tuple[str, ...] = (ALL,)
    features: tuple[str, ...] = ()
    precursor: _Time | None = None  # when its precursor began
    precursor_cohorts: tuple[str, ...] = ()  # if they are not the event's own
    onset: _Time
    end: _Time
    note: str = ""

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.end <= self.onset:
            raise ValueError("`end` must be after `onset`")
        if self.precursor and self.precursor >= self.onset:
            raise ValueError("`precursor` must be before `onset`")
        return self

    @property
    def is_drift(self) -> bool:
        return self.kind in DRIFT_KINDS

    @property
    def drift_class(self) -> str:
        """The event's class among CLASSES. A pipeline fault and a false precursor count as stable."""
        return self.kind if self.kind in CLASSES else "stable"


def share_rows(these: Sequence[str], those: Sequence[str]) -> bool:
    """Says whether two sets of cohorts overlap. Cohorts of different splits always do, as does `all`."""
    return any(a == b or a.partition("=")[0] != b.partition("=")[0] for a in these for b in those)
