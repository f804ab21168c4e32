"""A rollout raises nothing but harm, and hides nothing."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from daews.config.schema import Model
from daews.monitor.monitor import Monitor
from support.outcomes import replayed
from support.rollouts import HOUR, START, inputs, ramp, released_model, routed, scored
from support.streams import as_reference, changed, run
from support.watched import Watched

LUCK, P = pl.col("luck"), pl.col("p")
NORTH, NEW = pl.col("site") == "north", pl.col("release") != "v1"


def model_of(tmp_path, task="binary", **settings):
    return Model(**released_model(tmp_path, task, label=None, **settings) | {"reference": None})


def past(task="binary"):
    return scored(inputs(-168, 0, seed=99), task)


def alerts(history):
    return [each for each in history.episodes if each.level >= 2]


def hour_of(instant):
    return (instant.timestamp() - START) / 3600


@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
def test_a_canary_its_promotion_and_a_rollback_raise_only_the_bad_releases_harm(tmp_path, task):
    rows = scored(routed(inputs(0, 90, 1), ("bad", ramp(4, 12) & (HOUR < 20)), ("v2", ramp(28, 44))), task)
    model = released_model(tmp_path, task, reference=past(task).drop("release"))
    model["prediction"]["redundant"] = "second"
    with_second = {"second": pl.col("p").shift(1).fill_null(strategy="backward")}
    past(task).drop("release").with_columns(**with_second).write_parquet(model["reference"])
    history = replayed(tmp_path, model, rows.with_columns(**with_second))
    (harm,) = alerts(history)
    assert (harm.layers, harm.impact_when_fired) == (["outcome"], "harmful")
    assert 4 < hour_of(harm.raised_at) <= 20 < hour_of(harm.resolved_at) < 44
    assert {"release=v1", "release=bad", "release=v2"} < set(history.timeline.cohorts)
    assert {(each.candidate, each.evidence): each.state for each in history.releases}.items() >= {
        ("bad", "predictions"): "differs",
        ("bad", "outcomes"): "worse",
        ("v2", "outcomes"): "better",
    }.items()


def test_the_same_rollout_is_drift_when_nothing_names_the_release(tmp_path):
    rows = scored(routed(inputs(0, 20, 1), ("bad", ramp(4, 12))))
    assert alerts(run(model_of(tmp_path, version=None), past(), rows))


@pytest.mark.parametrize("cohorts", [["site"], ["half", "site"], ["release", "site"]])
def test_a_canary_that_takes_one_site_raises_nothing_and_is_found_alike(tmp_path, cohorts):
    def logged(rows):
        gappy = changed(rows, NORTH & (pl.col("draw") < 0.4), z=None)
        return gappy.with_columns(half=pl.col("id") % 2)

    rows = scored(routed(inputs(0, 70, 2), ("twin", (HOUR >= 5) & NORTH & (LUCK < 0.8))))
    history = run(model_of(tmp_path, cohorts=cohorts), logged(past()), logged(rows))
    assert alerts(history) == []
    assert [each.state for each in history.releases] == ["alike"]


@pytest.mark.parametrize(
    ("broken", "check"), [(None, "missing"), (pl.lit(0.5), "flat_line"), (P * 100, "range")]
)
def test_a_canary_with_broken_predictions_is_an_incident_until_it_is_rolled_back(tmp_path, broken, check):
    rows = scored(routed(inputs(0, 30, 3), ("twin", HOUR.is_between(5, 14) & (LUCK < 0.04))))
    history = run(model_of(tmp_path), past(), changed(rows, NEW, p=broken))
    (incident,) = alerts(history)
    assert (incident.kind, incident.cohorts[0], incident.evidence[0].signal) == (
        "quality",
        "release=twin",
        check,
    )
    assert (incident.resolution, hour_of(incident.resolved_at)) == ("retired", 21)
    assert [each.state for each in history.releases] == ["differs"]


def test_a_canary_on_a_few_peculiar_devices_raises_nothing_and_is_not_called_different(tmp_path):
    def fleet(rows):
        device = rows["id"].to_numpy() % 60
        quirks = np.random.default_rng(0).normal(0, 0.6, 60)
        quirks[:4] = 0.3, 0.9, 0.4, 0.8
        return scored(rows.with_columns(pl.col("x") + quirks[device], device=device))

    chosen = (HOUR >= 4) & (pl.col("id") % 60 < pl.when(HOUR < 50).then(4).otherwise(30))
    model = released_model(tmp_path, reference=fleet(inputs(-168, 0, 99)), device="device")
    history = replayed(tmp_path, model, fleet(routed(inputs(0, 80, 3), ("twin", chosen))))
    assert alerts(history) == []
    history = replayed(tmp_path, model, fleet(routed(inputs(0, 50, 3), ("twin", chosen))))
    assert [each.state for each in history.releases] == ["not_enough_data", "undecided"]
    assert history.releases[0].estimate > 0.1


def test_coarser_scores_are_no_flat_line(tmp_path):
    rows = scored(routed(inputs(0, 50, 3), ("v2", ramp(2, 8))))
    assert alerts(run(model_of(tmp_path), past(), changed(rows, NEW, p=(P * 2).round() / 2))) == []


@pytest.mark.parametrize(("where", "blamed"), [(HOUR >= 12, "all"), (NEW, "release=v2")])
def test_inputs_that_drift_during_a_rollout_are_one_warning_and_teach_nothing(tmp_path, where, blamed):
    rows = routed(inputs(0, 50, 4), ("v2", (HOUR >= 8) & (LUCK < 0.2)))
    watched = Watched(model_of(tmp_path), past()).play(scored(changed(rows, where, x=pl.col("x") + 0.6)))
    (warning,) = watched.warnings
    assert (warning.diagnosis, warning.cohorts[0], warning.features[0]) == ("covariate", blamed, "x")
    assert watched.value("release_reference_info", "release=v2", state="learning") == 1


@pytest.mark.parametrize("cohorts", [[], ["site"]])
def test_a_release_says_that_it_is_learning_and_its_later_drift_is_found(tmp_path, cohorts):
    rows = scored(routed(inputs(0, 70, 5), ("v2", HOUR >= 3)), "regression").with_columns(p=P * 5 + 40)
    rows = changed(changed(rows, ~NEW, p=(P - 40) / 5), HOUR >= 55, p=P + 4)
    watched = Watched(model_of(tmp_path, "regression", cohorts=cohorts), past("regression"))
    watched.play(rows.filter(HOUR < 20))
    assert watched.value("release_reference_info", "release=v2", state="learning") == 1
    assert watched.value("feature_unscored", feature="p", reason="new_release") == 1
    assert watched.value("feature_score", feature="p") is None
    assert watched.value("feature_score", feature="(reconstruction error)") is not None
    assert watched.value("feature_mean", feature="p") > 30
    assert watched.value("release_comparison_info", state="not_enough_data") == 1

    watched.play(rows.filter(HOUR.is_between(20, 54)))
    assert watched.value("release_reference_info", "release=v2", state="learned") == 1
    assert watched.warnings == []
    (warning,) = watched.play(rows.filter(HOUR >= 55)).warnings
    assert (warning.diagnosis, warning.cohorts[0]) == ("prediction", "all")


def test_a_file_with_a_rollout_in_it_speaks_for_both_releases(tmp_path):
    reference = scored(routed(inputs(-168, 0, 99), ("bad", ramp(-100, -70))))
    rows = scored(routed(inputs(0, 40, 6), ("bad", (HOUR < 10) | (HOUR >= 20))))
    watched = Watched(model_of(tmp_path), reference).play(rows.filter(HOUR < 25))
    assert watched.value("release_reference_info", "release=bad", state="approved") == 1
    assert watched.warnings == []
    (warning,) = watched.play(rows.filter(HOUR >= 25).with_columns(p=P**1.25)).warnings
    assert warning.diagnosis == "prediction"


def test_a_file_without_versions_goes_to_the_release_that_it_looks_like(tmp_path):
    rows = scored(routed(inputs(0, 12, 7), ("bad", LUCK < 0.7)))
    watched = Watched(model_of(tmp_path), past().drop("release")).play(rows)
    assert watched.value("release_reference_info", "release=v1", state="assumed") == 1
    assert watched.value("release_comparison_info", candidate="bad", incumbent="v1", state="differs") == 1
    assert watched.warnings == []


def test_concept_drift_is_found_after_a_release(tmp_path):
    rows = scored(routed(inputs(0, 70, 8), ("v2", HOUR >= 2)))
    rows = changed(rows, (HOUR >= 50) & (LUCK < 0.4), y=1 - pl.col("y"))
    history = replayed(tmp_path, released_model(tmp_path), rows)
    (warning,) = alerts(history)
    assert warning.layers == ["outcome"]
    assert 50 < hour_of(warning.raised_at) < 65
    assert history.performance["estimated_accuracy"].is_null().arg_true()[0] == 2


def test_closing_windows_one_by_one_across_restarts_gives_what_a_replay_does(tmp_path):
    model, reference = model_of(tmp_path), past()
    rows = scored(routed(inputs(0, 64, 9), ("bad", HOUR.is_between(2, 6) & NORTH), ("v2", ramp(5, 12))))
    rows = changed(rows, HOUR >= 48, p=P**2)
    watched, parts = Watched(model, reference), {}
    settings = model.model_copy(update={"reference": tmp_path / "reference.parquet"})
    for first in range(0, 64, 13):
        watched.monitor = Monitor.open(settings, parts, lambda _: as_reference(model, reference))
        parts |= watched.play(rows.filter(HOUR.is_between(first, first + 12))).monitor.save()
    history = run(model, reference, rows)
    assert len(alerts(history)) == 1
    assert [(each.raised_at, each.summary) for each in watched.warnings] == [
        (each.raised_at, each.summary) for each in alerts(history)
    ]
    assert watched.monitor.comparisons() == history.releases


def test_the_three_hundredth_release_is_watched_with_no_more_state_than_the_hundredth(tmp_path):
    def law(name):
        return 1.5, 0.0, np.sin(int(name))

    rows = inputs(0, 310, 10, rows=150).with_columns(
        release=(HOUR + (LUCK < 0.3)).clip(0, 300).cast(pl.String)
    )
    rows = changed(scored(rows, law=law), HOUR >= 303, z=None)
    model, reference = model_of(tmp_path, max_cohorts=5), scored(inputs(-100, 0, 99, rows=150))
    watched = Watched(model, reference).play(rows.filter(HOUR < 96))
    size, series = len(watched.monitor.save()["state"]), len(watched.samples)
    watched.play(rows.filter(HOUR.is_between(96, 287)))
    assert len(watched.monitor.save()["state"]) < 1.1 * size
    assert len(watched.samples) < 1.1 * series
    watched.play(rows.filter(HOUR >= 288))
    assert watched.value("overflow_rows_total", limit="max_cohorts") == 0
    (incident,) = (each for each in watched.episodes if each.level >= 2)
    assert watched.value("level", "release=300", layer="quality") == 2
    assert incident.cohorts[0] == "all"


def test_the_version_cannot_be_a_feature():
    with pytest.raises(ValidationError, match="is the version"):
        Model(name="m", version="v", features={"v": "categorical"})
