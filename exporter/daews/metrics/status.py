"""The typed part of a snapshot, which action gates, follow-up and the pages read.

Nothing here depends on the names or labels of metrics, or on the limit on series. These classes are stored as
they stand, so any change to their fields needs a new `_VERSION`.
"""

import zlib
from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec.structs import replace

from daews.checkpoint.documents import CURRENT_READING
from daews.episodes.current_reading import CurrentReading

_VERSION = 2


class _Stored(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """No field has a default, so a missing field is an error, as an unknown one is."""


class CohortStatus(_Stored, frozen=True):
    """One cohort in the newest window. None stands for a value that the window did not give."""

    usable_share: float | None
    confidence: float | None  # of the cohort's leading signal, as is the uncertainty
    uncertainty: float | None
    unscored_reason: str | None  # why the cohort got no drift score
    effects: dict[str, float]  # by signal, in standard deviations
    fault_shares: dict[str, float]  # the largest of each feature's checks; "" stands for the checks of rows


class RecentScores(_Stored, frozen=True):
    """The last scored windows of a cohort's leading signal, and the persistence rule that they meet."""

    scores: list[float]  # oldest first
    thresholds: tuple[float, float]  # of a breach, for levels 1 and 2
    breaches_required: int


class EpisodeMember(_Stored, frozen=True):
    """A cohort that belongs to an open episode in one layer."""

    episode: str
    cohort: str
    layer: str
    level: int
    recent: RecentScores | None  # a boundary has no scores


class BudgetStatus(_Stored, frozen=True):
    """The false alerts that reviewers have found, beside the number that the budget allows so far."""

    dismissed: int
    allowed: float
    exceeded: bool


class MonitorStatus(_Stored, frozen=True, tag=_VERSION, tag_field="version"):
    """The status of one model or layer between two windows."""

    window_end: int | None  # in microseconds of event time: 0 before the first window, none if unknown
    windows_closed: int
    calibration: str | None
    sensitivity: str | None  # sentences on how large a change a brief reference lets daews see
    cohorts: dict[str, CohortStatus]
    members: tuple[EpisodeMember, ...]
    reference_time: int | None  # the date of the reference in force, in microseconds
    budget: BudgetStatus | None
    current: dict[str, str]  # a CurrentReading document for each open episode, by its id

    def current_reading(self, episode_id: str) -> CurrentReading | None:
        """None if the episode has ended, or if no window has closed since it was raised."""
        stored = self.current.get(episode_id)
        return None if stored is None else CURRENT_READING.load(CurrentReading, stored)

    def with_current(self, readings: Mapping[str, CurrentReading]) -> "MonitorStatus":
        documents = {episode_id: CURRENT_READING.dump(reading) for episode_id, reading in readings.items()}
        return replace(self, current=self.current | documents)

    def for_layer(self, layer: str, episodes: Collection[str]) -> "MonitorStatus":
        """Returns the status of a layer's monitor as it stands beside its model's.

        Signals get the layer's name as a prefix. Only the given `episodes` are kept, and data quality is left
        to the model's own monitor.
        """
        cohorts = {
            name: replace(
                cohort,
                effects={f"{layer}:{signal}": effect for signal, effect in cohort.effects.items()},
                fault_shares={},
            )
            for name, cohort in self.cohorts.items()
        }
        members = tuple(
            member if member.layer == "boundary" else replace(member, layer=layer)
            for member in self.members
            if member.episode in episodes
        )
        current = {episode: reading for episode, reading in self.current.items() if episode in episodes}
        return replace(self, cohorts=cohorts, members=members, current=current)

    def with_effects_of(self, other: "MonitorStatus") -> "MonitorStatus":
        """Adds the effects and the episodes of another monitor of the same model."""
        cohorts = dict(self.cohorts)
        for name, theirs in other.cohorts.items():
            ours = cohorts.get(name, UNKNOWN_COHORT)
            cohorts[name] = replace(ours, effects=ours.effects | theirs.effects)
        return replace(self, cohorts=cohorts, current=self.current | other.current).with_members(
            other.members
        )

    def with_members(self, members: Iterable[EpisodeMember]) -> "MonitorStatus":
        return replace(self, members=(*self.members, *members))

    def with_reference(self, time: int | None, budget: BudgetStatus | None) -> "MonitorStatus":
        return replace(self, reference_time=time, budget=budget)


UNKNOWN_COHORT = CohortStatus(
    usable_share=None, confidence=None, uncertainty=None, unscored_reason=None, effects={}, fault_shares={}
)
UNKNOWN_STATUS = MonitorStatus(
    window_end=None,
    windows_closed=0,
    calibration=None,
    sensitivity=None,
    cohorts={},
    members=(),
    reference_time=None,
    budget=None,
    current={},
)


class _Header(msgspec.Struct):
    version: int


def encode_status(status: MonitorStatus) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(status), 1)


def decode_status(stored: bytes | None) -> MonitorStatus:
    """A status that is absent or of another version is unknown, until the window processor next publishes."""
    if stored is None:
        return UNKNOWN_STATUS
    packed = zlib.decompress(stored)
    if msgspec.msgpack.decode(packed, type=_Header).version != _VERSION:
        return UNKNOWN_STATUS
    return msgspec.msgpack.decode(packed, type=MonitorStatus)
