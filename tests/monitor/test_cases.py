"""Faults that users of other monitors have reported, each with its right result."""

import math

import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from support.streams import HOUR, Stream, changed, during, incidents_of, run, warnings_of, window_of
from support.watched import Watched


def counted(features, rows=40, **settings):
    return Model(name="m", window=f"{rows} rows", features=features, **settings)


def normal(rows, mean=0.0, seed=0):
    return np.random.default_rng(seed).normal(mean, 1, rows)


def test_a_constant_column_is_scored_and_its_replacement_is_an_incident():
    watched = Watched(counted({"a": "categorical"}), {"a": ["on"] * 200})
    watched.feed({"a": ["on"] * 40}, times=6)
    assert watched.value("feature_score", feature="a") < 0.2
    assert not watched.episodes
    watched.feed({"a": ["off"] * 40}, times=6)
    assert [(each.kind, "off" in each.summary) for each in watched.episodes] == [("quality", True)]


def test_a_constant_number_drifts_when_it_changes():
    watched = Watched(counted({"a": "numeric"}), {"a": [5.0] * 200})
    watched.feed({"a": [5.0] * 40}, times=6)
    assert not watched.episodes
    watched.feed({"a": [4.0] * 40}, times=6)
    assert "down by 1" in watched.warnings[0].summary


def test_an_empty_reference_column_is_unscorable_and_the_others_carry_on():
    watched = Watched(counted({"a": "numeric", "b": "numeric"}, 200), {"a": normal(2000), "b": [None] * 2000})
    for seed in range(5):
        watched.feed({"a": normal(200, 3, seed), "b": normal(200)})
    assert [warning.features for warning in watched.warnings] == [["a"]]
    assert watched.value("feature_unscored", feature="b", reason="empty_reference") == 1
    assert watched.value("feature_score", feature="b") is None


def test_hidden_nulls_are_a_quality_incident_and_not_drift():
    stream = Stream()
    reference, live = stream.split(200, 60)
    history = run(stream.model(), reference, changed(live, during(10, 50) & (pl.col("id") % 5 < 2), f0=None))
    (incident,) = history.episodes
    assert (incident.kind, incident.diagnosis, incident.features) == ("quality", "data_quality", ["f0"])
    assert incident.evidence[0].observed == pytest.approx(0.4)


def test_an_empty_cell_in_multivariate_input_is_named():
    columns = {name: normal(300, seed=seed) for seed, name in enumerate("abcd")}
    columns["c"][7] = np.nan
    watched = Watched(counted(dict.fromkeys("abcd", "numeric")), columns)
    assert any("Values of c are sometimes missing" in note for note in watched.monitor.baseline.notes)


def test_an_all_null_window_is_unknown_and_not_zero():
    watched = Watched(counted({"a": "numeric"}), {"a": np.arange(1, 2001)})
    watched.feed({"a": [None] * 3})
    assert watched.value("quality_ratio", feature="a", check="missing") == 1
    assert watched.value("unscored", reason="no_values") == 1
    assert watched.value("window_score", layer="observable", lag="0") is None


def test_an_unseen_category_is_scored_exported_and_named():
    watched = Watched(counted({"region": "categorical"}, 200), {"region": ["eu", "us"] * 1000})
    watched.feed({"region": ["eu", "us"] * 80 + ["apac"] * 40}, times=8)
    assert watched.value("quality_ratio", feature="region", check="unseen") == pytest.approx(0.2)
    assert {each.kind for each in watched.episodes if "apac" in each.summary} == {"drift"}


def test_one_stray_row_of_a_rare_category_pages_nobody():
    watched = Watched(counted({"a": "categorical"}, 500), {"a": ["a", "b"] * 500})
    watched.feed({"a": ["a"] * 250 + ["b"] * 249 + ["c"]}, times=30)
    assert math.isfinite(watched.value("feature_score", feature="a"))
    assert not watched.episodes


def test_many_distinct_strings_stay_categorical_with_a_bin_for_the_rest():
    rng = np.random.default_rng(0)

    def codes(rows):
        return {"code": [f"Z{number:05}" for number in rng.integers(0, 5000, rows)]}

    watched = Watched(counted({"code": "categorical"}, 500), codes(10_000))
    for _ in range(20):
        watched.feed(codes(500))
    assert len(watched.monitor.baseline.basis.bins[0].shares) == 32
    assert watched.value("feature_score", feature="code") is not None
    assert not watched.episodes


def test_integers_equal_floats_and_text_is_a_type_violation():
    watched = Watched(counted({"a": "numeric"}, 60), {"a": [1, 2, 3] * 200})
    watched.feed({"a": [1.0, 2.0, 3.0] * 20})
    assert watched.value("feature_deviation", feature="a", reference="anchor") == pytest.approx(0, abs=1e-6)
    watched.feed({"a": ["n/a"] * 60})
    assert watched.value("quality_ratio", feature="a", check="type") == 1


@pytest.mark.parametrize("spell", [bool, np.bool_, lambda value: str(bool(value))])
def test_a_bool_is_one_category_in_every_encoding(spell):
    watched = Watched(counted({"a": "categorical"}, 100), {"a": [at % 10 == 0 for at in range(2000)]})
    watched.feed({"a": [spell(at % 10 < 6) for at in range(100)]}, times=6)
    (warning,) = watched.episodes
    assert warning.level == 2
    assert "true rose to 60%" in warning.summary


def test_a_tiny_window_waits_for_more_rows():
    watched = Watched(counted({"a": "numeric"}), {"a": normal(5000)})
    watched.feed({"a": normal(6, seed=1)})
    assert watched.value("unscored", reason="thin") == 1
    assert watched.value("feature_score", feature="a") is None
    watched.feed({"a": normal(6, seed=2)})
    assert watched.value("feature_score", feature="a") < 0.2


def test_replaying_a_seasonal_and_autocorrelated_reference_keeps_the_budget():
    stream = Stream(features=1, row_memory=0.9, daily=10)
    reference, _ = stream.split(14 * 24, 0)
    assert not warnings_of(run(stream.model(), reference, reference))


def test_thirty_features_in_fifty_cohorts_give_only_the_planted_shift():
    stream = Stream(features=30, cohorts=50, rows=20, seconds=24 * HOUR)
    reference, live = stream.split(90, 40)
    history = run(stream.model(), reference, changed(live, during(20, 40, "s7"), f11=pl.col("f11") + 1))
    assert [(each.cohorts, each.features) for each in warnings_of(history)] == [(["site=s7"], ["f11"])]
    assert window_of(history, warnings_of(history)[0].raised_at) >= 20


@pytest.mark.parametrize("rows", [50_000, 500_000])
def test_the_same_rows_give_the_same_answer_every_time(rows):
    def answer():
        watched = Watched(counted({"a": "numeric"}, rows), {"a": normal(50_000)})
        watched.feed({"a": normal(rows, seed=1)})
        return watched.samples

    first = answer()
    assert all(answer() == first for _ in range(9))


def test_the_number_of_bins_has_an_effect():
    def psi(bins):
        watched = Watched(counted({"a": "numeric"}, 500, bins=bins), {"a": normal(5000)})
        watched.feed({"a": normal(500, 0.5, seed=1)})
        return watched.value("feature_psi", feature="a")

    assert psi(50) > 1.1 * psi(5)


@pytest.mark.parametrize("shift", [0, 2])
def test_a_new_cohort_is_compared_with_the_pooled_reference(shift):
    stream = Stream(cohorts=3)
    reference, live = stream.split(200, 30)
    live = changed(live, during(0, 30, "s2"), f0=pl.col("f0") + shift)
    history = run(stream.model(), reference.filter(pl.col("site") != "s2"), live)
    assert history.timeline.scored.all()
    findings = [finding for each in warnings_of(history) for finding in each.evidence]
    drifted = [
        (each.cohort, each.reference) for each in findings if each.feature == "f0" and each.cohort != "all"
    ]
    assert drifted == ([("site=s2", "pooled")] if shift else [])
    assert not incidents_of(history)


def test_four_hundred_columns_with_an_id_among_them_are_watched():
    rng = np.random.default_rng(0)

    def table(rows, first, shift=0):
        columns = {f"c{at}": rng.normal(shift * (at == 123), 1, rows) for at in range(399)}
        return columns | {"key": [f"k{number}" for number in range(first, first + rows)]}

    features = dict.fromkeys(table(1, 0), "numeric") | {"key": "categorical"}
    watched = Watched(counted(features, 200), table(3000, 0))
    for window in range(6):
        watched.feed(table(200, 3000 + 200 * window, shift=2))
    assert [each.features for each in watched.episodes] == [["c123"]]
