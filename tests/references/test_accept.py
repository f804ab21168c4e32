"""Accepting a regime, and the record of a warning."""

import polars as pl
import pytest
from pydantic import ValidationError

from daews.config.schema import DEFAULT_DETECTORS
from support.regimes import Accepting
from support.streams import Stream, changed, during, run, warnings_of

STREAM = Stream(features=2, cohorts=3, daily=0.7)
F0, W = pl.col("f0"), pl.col("w")
SPLIT = STREAM.split(120, 70)


def failures(candidate):
    return [check.name for check in candidate.checks if not check.passed]


def accepting(live, **settings):
    watched = Accepting(STREAM.model(**settings), SPLIT[0])
    assert watched.play(live.filter(W < 20))
    return watched


def test_after_an_offset_and_gain_are_accepted_only_further_movement_is_a_warning():
    live = changed(SPLIT[1], during(3, 99), f0=1.5 * F0 + 20)
    live = changed(live, during(60, 99, "s1"), f0=F0 + 4)
    watched = accepting(live)
    candidate = watched.candidate()
    assert not failures(candidate)
    assert candidate.reference.batch["value:f1"].equals(watched.reference.batch["value:f1"])
    watched.approve(candidate)
    assert not watched.monitor.open_episodes()
    assert not watched.play(live.filter(W >= 20, W < 60))
    (further,) = watched.play(live.filter(W >= 60))
    assert (further.cohorts[0], further.features[0]) == ("site=s1", "f0")


def test_a_regime_that_is_still_moving_fails_the_check_of_stability():
    live = changed(SPLIT[1], during(3, 99, "s0"), f0=F0 + 1 + 0.2 * W)
    assert failures(accepting(live).candidate()) == ["stability"]


def test_a_regime_beyond_a_boundary_fails_the_check_of_safety():
    limit = {"quantity": "feature_mean", "feature": "f0", "cohort": "site=s0", "above": 3}
    live = changed(SPLIT[1], during(3, 99, "s0"), f0=F0 + 6)
    assert "safety" in failures(accepting(live, boundaries=[limit]).candidate())


def test_a_regime_with_lost_values_fails_the_check_of_quality():
    live = changed(SPLIT[1], during(3, 99, "s0"), f0=F0 + 3)
    live = changed(live, during(14, 99, "s1"), f0=None)
    assert "quality" in failures(accepting(live).candidate())


def test_the_record_holds_the_detectors_and_rows_but_nothing_sensitive():
    live = changed(SPLIT[1], during(3, 99, "s0"), f0=F0 + 3).filter(W < 10).with_columns(release=pl.lit("v7"))
    features = {"f0": {"type": "numeric", "sensitive": True}, "f1": "numeric"}
    (plain,), (veiled,) = (
        warnings_of(run(STREAM.model(version="release", **settings), SPLIT[0], live))
        for settings in ({}, {"features": features, "sensitive": ["id"]})
    )
    signal = plain.record.signals[0]
    assert (plain.record.model_version, signal.cohort, signal.signal) == ("v7", "site=s0", "f0")
    assert set(signal.detectors) == set(DEFAULT_DETECTORS)
    assert signal.deviations.anchor > 0.7
    assert signal.persistence.breaches >= signal.persistence.required == 3
    sent = dict(live.select(pl.col("id").cast(pl.String), "f0").iter_rows())
    assert [row["f0"] for row in plain.record.rows] == pytest.approx(
        [sent[row["id"]] for row in plain.record.rows], abs=1e-5
    )

    assert [set(row) for row in veiled.record.rows] == [{"t", "site", "release"}] * 30
    assert (veiled.evidence[0].histogram, veiled.evidence[0].observed) == (None, None)
    assert "mean" in plain.summary
    assert "mean" not in veiled.summary
    assert veiled.record.config_hash != plain.record.config_hash


def test_a_cohort_cannot_be_sensitive():
    with pytest.raises(ValidationError, match="'site' cannot be sensitive"):
        STREAM.model(sensitive=["site"])


def test_a_new_mix_of_cohorts_is_learned_from_its_own_windows():
    live = SPLIT[1].filter(~during(3, 99, "s0") | (pl.col("id") // 3 % 3 == 0))
    live = changed(live, during(3, 99, "s1") & (pl.col("id") // 3 % 4 == 0), site=pl.lit("s2"))
    watched = accepting(live)
    assert watched.warnings[-1].diagnosis == "cohort_mix"
    candidate = watched.candidate()
    assert (candidate.moves, candidate.reference.timed) == ([], False)
    watched.approve(candidate)
    assert watched.monitor.baseline.calibration == "provisional"
    assert not watched.play(live.filter(W >= 20))
