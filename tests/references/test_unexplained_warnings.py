"""A new reference ends the warnings that it explains. Every other stays open until it recovers."""

from datetime import UTC, datetime
from functools import partial

import polars as pl
import pytest

from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.references.distributions import compare_distributions
from daews.references.explained_warnings import ReferenceChange
from daews.references.versions import ReferenceVersion
from support.regimes import Accepting
from support.streams import Stream, as_reference, changed, during

STREAM = Stream(features=3, cohorts=4, rows=30)
REFERENCE, LIVE = STREAM.split(96, 110)
F0, F1, W = pl.col("f0"), pl.col("f1"), pl.col("w")
APPROVED_AT, REPAIRED_AT = 55, 75
OTHER = during(40, REPAIRED_AT, "s1")


def version(number, **fields):
    usual = {"model": "m", "source": "file", "state": "proposed", "reason": "", "proposed_by": ""}
    return ReferenceVersion(version=number, proposed_at=datetime.now(UTC), **usual, **fields)


def approve(watched, rows):
    """Puts the rows in force as the service does, and returns the ids of the warnings that end."""
    reference = as_reference(watched.model, rows)
    compare = partial(compare_distributions, watched.model, watched.reference.batch, reference.batch)
    change = ReferenceChange(version(1), version(2), compare)
    keeps = [each.id for each in watched.monitor.open_episodes() if not change.explains(each)]
    approved = ApprovedReference("second", lambda: reference, keeps=keeps)
    watched.monitor = Monitor.open(watched.model, watched.monitor.save(), approved=approved)
    return {each.id for each in watched.monitor.take_episodes() if each.level >= 2}


def notified(watched):
    return {each.id: each for each in watched.episodes.values() if each.firing}


@pytest.mark.parametrize(
    "other",
    [{"f0": F0 - 1}, {"f1": F1 + 0.7}, {"f1": F1 * 1000}, {"f1": pl.when(pl.col("id") % 8 < 4).then(F1)}],
    ids=["the same column", "another column", "a gross break", "missing values"],
)
def test_a_warning_in_another_cohort_outlasts_the_approval(other):
    watched = Accepting(STREAM.model(), REFERENCE)
    live = changed(changed(LIVE, during(5, 999, "s0"), f0=F0 + 1.5), OTHER, **other)
    watched.play(live.filter(W < APPROVED_AT))
    explained, lasting = sorted(notified(watched).values(), key=lambda each: each.raised_at)

    # The file also lacks a cohort, so every position changes.
    proposed = changed(REFERENCE, pl.col("site") == "s0", f0=F0 + 1.5).filter(pl.col("site") != "s2")
    assert approve(watched, proposed) == {explained.id}
    watched.play(live.filter(W >= APPROVED_AT, W < REPAIRED_AT))
    assert watched.episodes[lasting.id].resolved_at is None
    assert len(watched.episodes[lasting.id].firing) == len(lasting.firing)

    watched.play(live.filter(W >= REPAIRED_AT))
    assert watched.episodes[lasting.id].resolution == "recovered"
    newer = [each for each in notified(watched).values() if each.id not in (explained.id, lasting.id)]
    assert all(each.diagnosis == "cohort_mix" for each in newer)  # the file has no s2


def test_a_reference_that_moves_the_other_way_or_too_little_explains_nothing():
    for shift in (-1.5, 0.2):
        watched = Accepting(STREAM.model(), REFERENCE)
        assert watched.play(changed(LIVE, during(3, 99, "s0"), f0=F0 + 1.5).filter(W < 15))
        assert not approve(watched, changed(REFERENCE, pl.col("site") == "s0", f0=F0 + shift))
