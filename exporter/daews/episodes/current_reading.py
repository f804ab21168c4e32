"""How an open episode stands in the newest window. Its `summary` and `evidence` stay as they were told."""

from typing import Literal, Self

from pydantic import BaseModel

from daews.episodes.episode import Episode, Finding, instant
from daews.episodes.measurement import Instant

# An episode whose newest windows are back to normal is subsiding. It ends once that has lasted.
ChangeState = Literal["ongoing", "subsiding", "unknown"]
SizeUnit = Literal["sd", "share", "ratio"]

_NOTHING_TO_JUDGE = "The newest windows could not be judged: they lack rows, are paused or have a fault."


class CurrentReading(BaseModel):
    """It changes with every window, so it is published with the snapshot, and is no part of the episode."""

    as_of: Instant
    state: ChangeState
    level: int
    cohorts: list[str]  # the most changed first
    features: list[str]
    size: float | None  # unsigned
    unit: SizeUnit | None
    summary: str
    findings: list[Finding]

    @classmethod
    def of(
        cls,
        described: Episode,
        as_of: int,
        state: ChangeState,
        level: int,
        size: float | None = None,
        unit: SizeUnit = "sd",
    ) -> Self:
        """`described` is the episode in the words that it would get if it were raised now."""
        is_known = state != "unknown"
        size = size if is_known else None
        return cls(
            as_of=instant(as_of),
            state=state,
            level=level,
            cohorts=described.cohorts,
            features=described.features,
            size=None if size is None else float(f"{abs(size):.4g}"),
            unit=None if size is None else unit,
            summary=described.summary if is_known else _NOTHING_TO_JUDGE,
            findings=described.evidence if is_known else [],
        )

    def as_episode(self, episode: Episode) -> Episode:
        """Returns the episode with this reading's words, for code that rewords episodes."""
        fields = {"cohorts": self.cohorts, "features": self.features, "summary": self.summary}
        return episode.model_copy(update=fields | {"evidence": self.findings})

    def reworded(self, described: Episode) -> Self:
        fields = {"cohorts": described.cohorts, "features": described.features, "summary": described.summary}
        return self.model_copy(update=fields | {"findings": described.evidence})


def overall_state(states: list[ChangeState]) -> ChangeState:
    """A change goes on while any of its cells shows it, and subsides only when all are seen to."""
    if "ongoing" in states:
        return "ongoing"
    return "unknown" if "unknown" in states or not states else "subsiding"


def level_now(episode: Episode, highest: int) -> int:
    """`highest` is that of the episode's cells. An episode that does not fire is a weak signal."""
    return min(highest, episode.level) if episode.is_firing else 1
