"""Measures the workload that alerts cause, from a store's warnings, reviews and actions."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import combinations

from daews.config.review import ADAPTIVE
from daews.episodes.episode import Episode
from daews.offline.evaluation.bootstrap import Blocks, Estimate, Figures
from daews.offline.evaluation.tuning import TARGET_BLOCKS
from daews.review.documents import WarningRecord
from daews.review.history import SILENCING, deciding_review, read_record
from daews.store.database import Store
from daews.store.episodes import EpisodeQuery, find_episodes

_HOUR, _DAY, _WEEK = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)
_REAL = ("confirm", "accept")  # both say that the change is real
_NONE, _NO_REVIEW = "the store has no alert", "no alert has a review"


def read_alerts(store: Store, model: str) -> list[WarningRecord]:
    """Reads the record of each warning that notified someone."""
    found = map(Episode.model_validate_json, find_episodes(store, EpisodeQuery([model], limit=2**31 - 1)))
    with store.reading() as connection:
        return [
            read_record(connection, episode)
            for episode in found
            if episode.level >= 2 or episode.kind == "quality"
        ]


class _Period:
    """The time from the first alert until now, cut into blocks of a day or more."""

    def __init__(self, records: Sequence[WarningRecord], now: datetime) -> None:
        self.start = min((record.warning.raised_at for record in records), default=now)
        self.length = max(now - self.start, timedelta(seconds=1))
        self.blocks = Blocks(min(max(self.length // _DAY, 1), TARGET_BLOCKS))

    def of(self, records: Sequence[WarningRecord]) -> list[int]:
        """Returns the block in which each warning was raised."""
        size = self.blocks.size
        return [
            min((record.warning.raised_at - self.start) * size // self.length, size - 1) for record in records
        ]

    def weekly(self, records: Sequence[WarningRecord], among: int = 1) -> Estimate:
        if self.length < _DAY:
            return Estimate(reason="the store's first alert is less than a day old, if it has one")
        weeks = among * self.length / _WEEK / self.blocks.size
        return self.blocks.rate(self.of(records), range(self.blocks.size), weeks, _NONE)

    def share(self, items: Sequence[tuple[WarningRecord, bool]], reason_if_absent: str) -> Estimate:
        return self.blocks.share(
            self.of([record for record, _ in items]), [hit for _, hit in items], reason_if_absent
        )

    def hours(
        self, spans: Sequence[tuple[WarningRecord, datetime, datetime | None]], reason_if_absent: str
    ) -> Estimate:
        """Estimates the median length of the spans in hours. A span without an end is censored now."""
        now = self.start + self.length
        lengths = [max(((end or now) - start) / _HOUR, 0) for _, start, end in spans]
        ended = [end is not None for *_, end in spans]
        return self.blocks.median(self.of([record for record, *_ in spans]), lengths, reason_if_absent, ended)


def _decisions_by_reviewer(record: WarningRecord) -> dict[str, str]:
    """Returns each reviewer's last decision."""
    return {review.by: "real" if review.decision in _REAL else review.decision for review in record.reviews}


def _ended_or_silenced_at(record: WarningRecord) -> datetime | None:
    silenced = deciding_review(record.reviews).at if record.standing in SILENCING else None
    settled = record.warning.firing[-1][1] if record.warning.firing else None
    return min(filter(None, (silenced, settled, record.warning.resolved_at)), default=None)


def _first_fired_at(episode: Episode) -> datetime:
    return episode.firing[0][0] if episode.firing else episode.raised_at


def _has_evidence(episode: Episode) -> bool:
    """The detectors of breaks and of harm keep no record, so their findings are all the evidence."""
    record = episode.record
    if any(finding.signal in ("segment", "step", "unseen", "loss") for finding in episode.evidence):
        return bool(episode.evidence)
    return bool(episode.evidence and record and record.rows and record.calibration != "provisional")


def _benefits(records: Sequence[WarningRecord], period: _Period) -> dict[str, Estimate] | Estimate:
    """Estimates the mean change in each measure of performance after an adaptation."""
    changes = defaultdict(list)
    for record in records:
        for action in record.actions:
            for each in action.follow_up.changes if action.action in ADAPTIVE and action.follow_up else ():
                changes[f"{each.measure} in {each.cohort}"].append((record, each.change))
    return {
        name: period.blocks.mean(period.of([each for each, _ in found]), [by for _, by in found], "")
        for name, found in changes.items()
    } or Estimate(reason="no adaptation has labelled windows before and after it")


def operational_metrics(records: Sequence[WarningRecord], now: datetime) -> Figures:
    period = _Period(records, now)
    drifts = [each for each in records if each.warning.kind == "drift"]
    reviewers = sorted({review.by for each in records for review in each.reviews})
    actions = [(each, action) for each in records for action in each.actions]
    undone = {action.reverts for _, action in actions}
    recovering = [each for each in drifts if each.warning.resolution in (None, "recovered")]
    return {
        "alert_burden": period.weekly(records, len(reviewers)) if reviewers else Estimate(reason=_NO_REVIEW),
        "reviewer_agreement": period.share(
            [
                (each, a == b)
                for each in records
                for a, b in combinations(_decisions_by_reviewer(each).values(), 2)
            ],
            "no alert was reviewed by two people",
        ),
        "escalation_precision": period.share(
            [(each, each.reviews[-1].decision in _REAL) for each in drifts if each.reviews], _NO_REVIEW
        ),
        "unresolved_duration": period.hours(
            [(each, _first_fired_at(each.warning), _ended_or_silenced_at(each)) for each in records],
            "most alerts are still open" if records else _NONE,
        ),
        "evidence_coverage": period.share([(each, _has_evidence(each.warning)) for each in drifts], _NONE),
        "time_to_recovery": period.hours(
            [(each, each.warning.since, each.warning.resolved_at) for each in recovering],
            "most drifts have not recovered yet" if recovering else _NONE,
        ),
        "rollbacks": period.weekly([each for each, action in actions if action.action == "rollback"]),
        "adaptations_reversed": period.share(
            [
                (each, action.id in undone)
                for each, action in actions
                if action.action in ADAPTIVE and action.follow_up
            ],
            "no adaptation was carried out",
        ),
        "adaptation_benefit": _benefits(records, period),
        "reviews_by_reviewer": {
            name: period.weekly([each for each in records if name in _decisions_by_reviewer(each)])
            for name in reviewers
        }
        or Estimate(reason=_NO_REVIEW),
    }
