"""A changed config costs only the state that it makes untrue."""

import polars as pl
import pytest

from daews.layers.interface import derive_model
from daews.monitor.checkpoint import loss_of
from daews.monitor.monitor import Monitor
from support.streams import Stream, as_reference, batch, changed, during
from support.watched import Watched

STREAM = Stream(features=4, cohorts=4, rows=30)
F0, W = pl.col("f0"), pl.col("w")
LIMIT = {"quantity": "feature_mean", "feature": "f0", "above": 5}


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    """With drift in f0 and f1 and gaps in f2, each in another cohort."""
    rows = (
        each.with_columns(unit=pl.col("id") % 12, tier=pl.col("id") // 4 % 50)
        for each in STREAM.split(100, 45)
    )
    reference, live = rows
    reference.write_parquet(path := tmp_path_factory.mktemp("changed") / "reference.parquet")
    live = changed(changed(live, during(2, 45, "s0"), f0=F0 + 2), during(12, 45, "s1"), f1=pl.col("f1") + 2)
    live = changed(live, during(5, 45, "s2"), f2=None)
    settings = {"reference": path, "device": "unit", "features": dict.fromkeys(["f0", "f1", "f2"], "numeric")}
    watched = Watched(STREAM.model(**settings), None)
    watched.monitor = Monitor.open(watched.model, {})
    parts = watched.play(live.filter(W < 25)).monitor.save()
    assert [each.features[0] for each in watched.monitor.open_episodes()] == ["f0", "f1", "f2"]
    return settings, parts, watched, live.filter(W >= 25)


def reopened(before, **changes):
    settings, parts, _, _ = before
    watched = Watched(STREAM.model(**settings | changes), None)
    watched.monitor = Monitor.open(watched.model, parts)
    return watched, loss_of(watched.model, parts)


@pytest.mark.parametrize(
    "changes",
    [
        {"risk": "high", "boundaries": [LIMIT]},
        {"false_alert_every": "31d"},
        {"false_alert_every": "300d"},
        {"features": dict.fromkeys(["f3", "f2", "f1", "f0"], "numeric") | {"tier": "categorical"}},
    ],
)
def test_every_episode_goes_on(before, changes):
    watched, loss = reopened(before, **changes)
    assert loss is None
    for name in ("f0", "f1"):
        assert watched.monitor.level((int(name[1]) + 1, list(watched.model.columns).index(name))) == 2
    watched.play(before[3])
    assert [each.id for each in watched.monitor.open_episodes()] == [
        each.id for each in before[2].monitor.open_episodes()
    ]
    assert not [each for each in watched.episodes if each.resolved_at and each.level >= 2]


def test_a_longer_budget_raises_the_threshold(before):
    was, now = before[2].monitor.baseline, reopened(before, false_alert_every="60d")[0].monitor.baseline
    assert (now.budget, now.drift.false_alert_curve.once > was.drift.false_alert_curve.once) == (
        2 * was.budget,
        True,
    )


@pytest.mark.parametrize("f1", [{}, {"f1": {"type": "numeric", "max": 50}}])
def test_only_a_removed_or_altered_feature_starts_again(before, f1):
    watched, loss = reopened(before, features={"f0": "numeric", "f2": "numeric"} | f1)
    assert (loss.everything, loss.columns) == ([], ["f1"])
    (ended,) = watched.monitor.take_episodes()
    assert (ended.id, ended.resolution) == (loss.episodes[0].id, "reset")
    assert [each.features[0] for each in watched.monitor.snapshot().episodes] == ["f0", "f2"]


def test_new_bins_reset_everything(before):
    watched, loss = reopened(before, bins=8)
    assert (loss.everything, len(loss.episodes)) == (["bins"], 3)
    assert [each.resolution for each in watched.monitor.take_episodes()] == ["reset"] * 3


@pytest.mark.parametrize(("key", "kept"), [("informed_by", True), ("recipe", False)])
def test_a_layer_keeps_its_warning_when_only_the_features_behind_it_change(before, key, kept):
    parent = before[2].model

    def layer(parts, seed, **settings):
        model = derive_model(parent, "outcome", {"f0": parent.features["f0"]}, **settings)
        watched = Watched(model, None)
        watched.monitor = Monitor.open(
            model, parts, lambda _: as_reference(model, STREAM.split(100, 0, seed)[0])
        )
        return watched

    parts = layer({}, 0).play(before[3]).monitor.save()
    changed_layer = layer(parts, 1, **{key: "with z"})
    assert len(changed_layer.monitor.open_episodes()) == kept
    assert (loss_of(changed_layer.model, parts) is None) == kept


def test_rows_that_came_before_a_column_was_added_are_no_fault_and_no_cohort():
    stream = Stream(cohorts=3, rows=30, seconds=24 * 3600)
    reference, live = (rows.with_columns(tier=pl.col("id") // 3 % 2) for rows in stream.split(60, 12))
    old = stream.model(features={"f0": "numeric"})
    watched = Watched(stream.model(cohorts=["site", "tier"]), reference)
    watched.feed_batch(batch(old, live.filter(W == 0)))
    assert watched.value("overflow_rows_total", limit="max_cohorts") == 0
    watched.play(live.filter(W > 0))
    assert watched.episodes == []
    assert [name for name in watched.monitor.cohort_index.names if "tier" in name] == ["tier=0", "tier=1"]
