"""What is found, and how it is named."""

from copy import deepcopy

import numpy as np
import polars as pl
import pytest

from support.streams import HOUR, Stream, changed, during, incidents_of, run, warnings_of, window_of
from support.watched import Watched

F0, F1, W = pl.col("f0"), pl.col("f1"), pl.col("w")
SITES = Stream(cohorts=4, rows=100)


@pytest.fixture(scope="module")
def sites():
    return SITES.split(300, 120, seed=1)


def names(history):
    return [(each.cohorts[0], each.features[0]) for each in warnings_of(history)]


def test_a_shift_in_one_cohort_is_one_episode_that_says_what_where_and_since_when(sites):
    reference, live = sites
    history = run(SITES.model(), reference, changed(live, during(20, 60, "s2"), f1=F1 - 1))
    (warning,) = warnings_of(history)
    assert (warning.cohorts, warning.features, warning.diagnosis) == (["site=s2"], ["f1"], "covariate")
    assert window_of(history, warning.since) == 19
    assert window_of(history, warning.raised_at) <= 24
    assert 60 <= window_of(history, warning.resolved_at) <= 80
    assert warning.onset == "abrupt"
    assert warning.evidence[0].effect == pytest.approx(-1, abs=0.2)
    assert "f1: down by" in warning.summary
    innocent = [history.timeline.cohorts.index(f"site=s{at}") for at in (0, 1, 3)]
    assert history.timeline.levels[:, innocent].max() < 2


@pytest.mark.parametrize("size", [1, 1000])
def test_a_spike_of_one_window_raises_nothing(sites, size):
    reference, live = sites
    spiked = changed(live, W % 10 == 5, **{f"f{at}": pl.col(f"f{at}") + size for at in range(3)})
    assert not warnings_of(run(SITES.model(), reference, spiked))


def test_neither_season_nor_peers_hide_a_shift_in_every_cohort():
    stream = Stream(cohorts=6, daily=3, row_memory=0.5)
    reference, live = stream.split(24 * 28, 80)
    history = run(stream.model(), reference, changed(live, during(20, 80), f0=F0 + 0.4))
    assert names(history) == [("all", "f0")]
    assert (history.timeline.levels[-1] == 2).all()


def test_peers_show_a_shift_that_shared_weather_hides():
    stream = Stream(cohorts=8, rows=24, seconds=24 * HOUR)
    rows = stream.draw(260)
    weather = pl.Series(np.random.default_rng(5).normal(0, 2, 260)).gather(rows["w"])
    rows = changed(rows.with_columns(F0 * 0.3 + weather), during(220, 260, "s3"), f0=F0 + 0.3)
    history = run(stream.model(), rows.filter(W < 200), rows.filter(W >= 200))
    assert names(history) == [("site=s3", "f0")]
    assert warnings_of(history)[0].evidence[0].reference == "peers"


def test_a_slow_ramp_is_never_absorbed_and_is_called_gradual():
    stream = Stream(features=1, rows=400)
    reference, live = stream.split(300, 1200)
    watched = Watched(stream.model(), reference).play(live.with_columns(F0 + W / 2000).filter(W < 500))
    assert watched.value("level", layer="observable") == 2
    anchor, local = (watched.value("feature_deviation", reference=name) for name in ("anchor", "local"))
    assert 0 < anchor - local <= stream.model().local_limit
    history = run(stream.model(), reference, live.with_columns(F0 + (W - 50).clip(0) / 100).filter(W < 100))
    assert [each.onset for each in warnings_of(history)] == ["gradual"]


def test_the_local_reference_takes_in_no_window_with_a_fault():
    stream = Stream(features=2, rows=200)
    reference, live = stream.split(200, 64)

    def gap(rows):
        watched = Watched(stream.model(), reference).play(rows)
        anchor, local = (
            watched.value("feature_deviation", feature="f0", reference=name) for name in ("anchor", "local")
        )
        return abs(anchor - local)

    assert gap(live) > 0
    assert gap(changed(live, pl.col("id") % 2 == 0, f1=None)) == pytest.approx(0, abs=1e-6)


def test_a_different_change_during_an_open_episode_is_a_new_episode(sites):
    reference, live = sites
    live = changed(live, during(10, 120, "s0"), f0=F0 + 1)
    live = changed(live, during(50, 120, "s0"), f1=F1 + 1)
    live = changed(live, during(90, 120, "s3"), f0=F0 - 1)
    assert names(run(SITES.model(), reference, live)) == [
        ("site=s0", "f0"),
        ("site=s0", "f1"),
        ("site=s3", "f0"),
    ]


def test_one_change_in_several_features_is_one_episode(sites):
    reference, live = sites
    (warning,) = warnings_of(
        run(SITES.model(), reference, changed(live, during(10, 60, "s0"), f0=F0 + 1, f1=F1 + 3))
    )
    assert warning.features == ["f1", "f0"]


def test_columns_of_rare_events_do_not_hide_a_shift_in_another():
    stream, found = Stream(rows=20, seconds=24 * HOUR), 0
    for seed in range(8):
        reference, live = (
            rows.with_columns((pl.col("f1", "f2") > 3.2) * 1.0) for rows in stream.split(60, 20, seed)
        )
        found += ("all", "f0") in names(run(stream.model(), reference, live.with_columns(F0 + 1.4)))
    assert found >= 7


def test_an_odd_stretch_of_one_column_in_the_reference_does_not_blind_the_others(sites):
    reference, live = sites
    reference = changed(reference, during(-100, -76), f1=F1 + 5)
    history = run(SITES.model(), reference, changed(live, during(10, 25, "s0"), f0=F0 + 0.7))
    assert names(history) == [("site=s0", "f0")]


def test_a_glitch_in_the_reference_does_not_change_what_an_alert_says(sites):
    reference, live = sites
    reference = changed(reference, pl.col("id") == 1000, f0=pl.lit(1e6))
    (warning,) = warnings_of(run(SITES.model(), reference, changed(live, during(10, 40, "s0"), f0=F0 + 1)))
    assert "f0: up by" in warning.summary
    assert warning.evidence[0].effect == pytest.approx(1, abs=0.25)


def test_a_weak_signal_is_not_learned_away_when_live_windows_calibrate_the_model():
    stream = Stream(features=1, rows=500, seconds=10)
    reference, live = stream.split(40, 160)
    history = run(
        stream.model(false_alert_every="1h"), reference.drop("t"), changed(live, W >= 10, f0=F0 + 0.45)
    )
    assert history.calibration != "provisional"
    assert [(each.level, each.resolved_at) for each in warnings_of(history)] == [(2, None)]


def test_two_weeks_of_reference_tell_weekends_apart():
    stream = Stream(features=1)
    reference, live = (changed(rows, (W % 168) >= 120, f0=F0 + 2) for rows in stream.split(336, 168 * 3))
    history = run(stream.model(), reference, changed(live, W >= 360, f0=F0 + 1))
    assert [window_of(history, each.raised_at) - 360 < 8 for each in warnings_of(history)] == [True]


def test_a_wider_spread_is_found(sites):
    reference, live = sites
    (warning,) = warnings_of(run(SITES.model(), reference, changed(live, during(10, 60, "s0"), f0=F0 * 1.5)))
    assert "f0: more spread out" in warning.summary


def test_a_new_mix_of_cohorts_is_reported_as_that(sites):
    reference, live = (changed(rows, pl.col("site") == "s0", f0=F0 + 3) for rows in sites)
    moved = during(20, 120, "s1") & (pl.col("id") // 4 % 8 == 0)
    (episode,) = run(SITES.model(), reference, changed(live, moved, site=pl.lit("s0"), f0=F0 + 3)).episodes
    assert (episode.diagnosis, episode.cohorts, episode.features) == ("cohort_mix", ["all"], ["site"])
    assert "site=s0 rose" in episode.summary


@pytest.mark.parametrize(("before", "after"), [(0.8, 0), (0, 0.5), (0.6, -0.6)])
@pytest.mark.parametrize("features", [3, 30])
def test_a_changed_correlation_is_found_and_named_though_no_marginal_moved(before, after, features):
    stream = Stream(features=features, rows=400)
    reference, live = stream.split(120, 40)

    def tied(rows, where, rho):
        return changed(rows, where, f2=rho * F1 + np.sqrt(1 - rho**2) * pl.col("f2"))

    live = tied(tied(live, W < 10, before), W >= 10, after)
    (warning,) = warnings_of(run(stream.model(), tied(reference, W < 0, before), live))
    assert sorted(warning.features) == ["f1", "f2"]
    assert warning.evidence[0].signal in ("dependence", "reconstruction error")


def test_cohorts_that_only_share_the_rows_of_the_drifting_one_are_not_named(sites):
    reference, live = (rows.with_columns(lane=pl.col("id") // 4 % 2) for rows in sites)
    history = run(
        SITES.model(cohorts=["lane", "site"]), reference, changed(live, during(10, 60, "s0"), f0=F0 + 3)
    )
    assert [each.cohorts for each in warnings_of(history)] == [["site=s0"]]


def test_a_new_mix_lends_its_name_to_no_boundary_and_no_drift_within_a_cohort(sites):
    reference, live = sites
    live = changed(live, during(20, 120, "s1") & (pl.col("id") // 4 % 8 == 0), site=pl.lit("s0"))
    live = changed(changed(live, during(20, 120, "s2"), f1=F1 + 2), during(23, 120, "s3"), f0=F0 + 9)
    model = SITES.model(boundaries=[{"quantity": "feature_mean", "feature": "f0", "above": 5}])
    told = {
        (each.diagnosis, each.cohorts[0], each.level) for each in warnings_of(run(model, reference, live))
    }
    assert told == {("cohort_mix", "all", 2), ("covariate", "site=s2", 2), ("boundary", "site=s3", 4)}


def test_a_shift_of_the_prediction_alone_is_diagnosed_as_that(sites):
    reference, live = sites
    model = SITES.model(features={"f0": "numeric"}, prediction={"column": "f1", "task": "regression"})
    (warning,) = warnings_of(run(model, reference, changed(live, during(10, 60), f1=F1 + 1)))
    assert warning.diagnosis == "prediction"


def test_a_fault_explains_only_the_drift_that_it_can(sites):
    reference, live = sites
    lost = changed(live, during(10, 100, "s1") & (F0 > 0), f0=None)
    history = run(SITES.model(), reference, lost)
    assert not warnings_of(history)
    assert [(each.cohorts, each.features) for each in incidents_of(history)] == [(["site=s1"], ["f0"])]
    assert names(run(SITES.model(), reference, changed(lost, during(30, 100, "s1"), f1=F1 + 1))) == [
        ("site=s1", "f1")
    ]
    few_lost = changed(live, during(10, 100, "s1"), f0=pl.when(pl.col("id") // 4 % 5 > 0).then(F0 + 3))
    assert names(run(SITES.model(), reference, few_lost)) == [("site=s1", "f0")]


def test_a_silent_cohort_keeps_its_level(sites):
    reference, live = sites
    live = changed(live, during(10, 120, "s1"), f0=F0 + 1).filter(~during(30, 120, "s1"))
    watched = Watched(SITES.model(), reference).play(live.filter(W < 70))
    assert [each.resolved_at for each in watched.warnings] == [None]
    assert watched.value("level", "site=s1", layer="observable") == 2
    assert watched.value("unscored", "site=s1", reason="no_rows") == 1


@pytest.fixture(scope="module")
def level():
    stream = Stream(features=1, rows=6000)
    reference, live = stream.split(60, 40)

    def highest(shift, **settings):
        model = stream.model(false_alert_every="5d", bins=8, **settings)
        return run(model, reference, live.with_columns(F0 + shift)).timeline.levels.max()

    return highest


class TestWhatBearsOnTheLevel:
    def test_an_effect_too_small_to_matter_stays_a_weak_signal(self, level):
        assert (level(0.14, min_effect=0.2), level(0.3, min_effect=0.2)) == (1, 2)

    def test_risk_and_reversibility(self, level):
        assert level(0.14, min_effect=0.2, risk="high") == level(0.14, min_effect=0.2, reversible=False) == 2
        assert level(0.3, min_effect=0.2, risk="low") == 1

    def test_nearness_to_a_boundary(self, level):
        def beside(limit):
            return level(0.14, min_effect=0.2, boundaries=[{"quantity": "feature_mean", "above": limit}])

        assert (beside(0.8), beside(5)) == (2, 1)


def test_a_small_cohort_needs_a_larger_effect_unless_the_risk_is_high():
    stream = Stream(features=1, rows=10_000)
    rows = stream.draw(90).with_columns(
        site=pl.when(pl.col("id") % 100 == 0).then(pl.lit("few")).otherwise("site")
    )
    rows = changed(rows, during(60, 90, "few"), f0=F0 + 1)

    def level(risk, min_effect):
        model = stream.model(cohorts=["site"], min_effect=min_effect, risk=risk)
        timeline = run(model, rows.filter(W < 60), rows.filter(W >= 60)).timeline
        return timeline.levels[:, timeline.cohorts.index("site=few")].max()

    assert (level("normal", 0.75), level("high", 1.5)) == (1, 2)


def test_configured_weights_are_used_and_recorded(sites):
    reference, live = sites
    only_ks = {
        name: {"weight": int(name == "ks")}
        for name in ("ks", "wasserstein", "psi", "jensen_shannon", "chi_square", "cusum")
    }
    watched = Watched(SITES.model(detectors=only_ks), reference).play(
        changed(live, W >= 2, f0=F0 + 1).filter(W < 8)
    )
    assert watched.value("detector_weight", detector="ks") == 1
    assert watched.warnings[0].evidence[0].signal == "ks"
    estimated = [weight for _, weight in Watched(SITES.model(), reference).series("detector_weight")]
    assert sum(estimated) == pytest.approx(1)
    assert min(estimated) >= 0.009


def test_agreement_and_confidence_rise_with_a_change_and_uncertainty_falls(sites):
    reference, live = sites
    watched = Watched(SITES.model(), reference).play(live.filter(W < 10))
    calm = [watched.value(name) for name in ("confidence", "uncertainty_ratio")]
    watched.play(live.filter(during(10, 25)).with_columns(F0 + 1))
    assert watched.value("agreement_ratio") == pytest.approx(1)
    assert watched.value("confidence") > 0.9 > 0.2 > calm[0]
    assert watched.value("uncertainty_ratio") < 0.1 < calm[1]
    assert watched.value("abrupt") == 1


def test_a_change_in_every_cohort_is_not_told_as_a_gap_from_peers():
    stream = Stream(features=2, cohorts=3, rows=20)
    model = stream.model()
    reference, live = stream.split(200, 8 * 12)
    fitted = Watched(model, reference)
    for first in range(0, 8 * 12, 12):
        watched = deepcopy(fitted)
        watched.play(live.filter(during(first, first + 12)).with_columns(pl.col("f0") + 1))
        (warning,) = watched.warnings
        assert (warning.cohorts[0], {each.reference for each in warning.evidence}) == ("all", {"anchor"})
