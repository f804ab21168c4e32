"""The shipped encoders inside the engine."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from daews.encoders import stage
from daews.encoders.classes import CLASSES, across_layers, uncertainty
from daews.encoders.forecast import GAUGES
from daews.encoders.weights import LARGEST, Weights, shipped
from daews.errors import InputError
from daews.layers.gauges import merged
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.monitor.monitor import Monitor
from daews.offline.scenarios.scenario import generate
from daews.offline.scenarios.settings import TRAINING
from daews.stack.bundle import ROOT
from daews.windows.grid import Grid, cut, rows_of
from support.stack import assert_passes, run_tool
from support.streams import Stream, batch, changed, during, run, warnings_of, window_of
from support.watched import Watched

STREAM = Stream(cohorts=3, rows=40)
F0 = pl.col("f0")
REFERENCE, CALM = STREAM.split(200, 80)
SHIFTED = changed(CALM, during(30, 55, "s1"), f0=F0 + 0.5)


def test_the_probability_follows_a_change_in_its_cohort_alone():
    timeline = run(STREAM.model(encoders="inform"), REFERENCE, SHIFTED).timeline
    moved, other = (timeline.cohorts.index(f"site={each}") for each in ("s1", "s2"))
    assert timeline.probability[40:55, moved].mean() > 0.9
    assert timeline.probability[:30].mean() < 0.15
    assert timeline.probability[40:55, other].mean() < 0.3
    assert timeline.probability[-1, moved] < 0.3
    assert CLASSES[timeline.classes[50, moved].argmax()] == "covariate"
    assert timeline.classes.sum(axis=-1) == pytest.approx(1, abs=1e-5)


def test_by_default_nothing_shows_the_uncalibrated_probability_of_drift():
    (warning,) = warnings_of(run(STREAM.model(), REFERENCE, SHIFTED))
    assert warning.outlook is None
    watched = Watched(STREAM.model(), REFERENCE).play(SHIFTED.filter(during(0, 45)))
    assert not {metric for metric, *_ in watched.samples} & set(GAUGES)


def test_informing_changes_no_level_and_feeds_the_confidence():
    off, informed = (run(STREAM.model(encoders=each), REFERENCE, SHIFTED) for each in ("off", "inform"))
    assert np.array_equal(off.timeline.levels, informed.timeline.levels)
    assert np.isnan(off.timeline.probability).all()
    (plain,), (told,) = warnings_of(off), warnings_of(informed)
    assert (plain.outlook, told.summary, told.outlook.early) == (None, plain.summary, False)
    assert (told.outlook.likeliest, told.outlook.weights) == ("covariate", shipped().digest)
    assert told.confidence == pytest.approx(plain.confidence * (1 + told.outlook.probability) / 2, abs=1e-4)


def test_changing_later_rows_never_changes_an_earlier_output():
    chances = dict.fromkeys(("label_chance", "embedding_chance", "grounding_chance"), 1)
    scenario = generate(replace(TRAINING, reference_windows=96, live_windows=60, gap=(5, 9), **chances), 1)
    scenario = replace(scenario, model=scenario.model.model_copy(update={"encoders": "warn"}))
    first = scenario.replay()
    # Inside a batch of windows, which the network sees at once.
    later = pl.col("timestamp").dt.epoch("us") >= int(first.timeline.starts[37])
    rows = changed(scenario.live, later, x0=pl.col("x0") + 3, y=1 - pl.col("y"), contradiction=0.9)
    second = replace(scenario, live=rows).replay()
    assert first.layers.keys() >= {"outcome", "grounding"}
    pairs = [
        (first.timeline, second.timeline),
        *((each, second.layers[name]) for name, each in first.layers.items()),
    ]
    for one, other in pairs:
        for name in ("probability", "classes", "scores", "levels"):
            np.testing.assert_array_equal(getattr(one, name)[:37], getattr(other, name)[:37])
        assert not np.isnan(one.probability[:37]).all()
        assert not np.array_equal(one.probability[37:], other.probability[37:], equal_nan=True)


def test_restarts_and_the_number_of_windows_closed_at_once_change_nothing(tmp_path):
    REFERENCE.write_parquet(tmp_path / "reference.parquet")
    model = STREAM.model(reference=tmp_path / "reference.parquet", encoders="warn")
    live = changed(SHIFTED, during(20, 80, "s2"), site=pl.lit("new")).filter(~during(8, 12, "s0"))
    replayed = run(model, REFERENCE, live).timeline
    rows, windows = cut(batch(model, live), model.window, Grid.of(model), 0)
    parts, timelines = {}, []
    for at in range(len(windows)):
        if at % 9 == 0:
            monitor = Monitor.open(model, parts)
        timelines.append(monitor.advance(windows[at : at + 1], [rows_of(rows, at, at + 1)]))
        parts |= monitor.save()
    served = type(replayed).chain(timelines)
    assert np.array_equal(served.levels, replayed.levels)
    assert served.probability[served.scored] == pytest.approx(replayed.probability[replayed.scored], abs=1e-4)


def test_gauges_are_shown_for_scored_cohorts_only():
    rows = SHIFTED.filter(during(0, 45) & ~during(44, 45, "s0"))
    watched = Watched(STREAM.model(encoders="inform"), REFERENCE).play(rows)
    classes = {
        named["class"]: value for named, value in watched.series("class_probability", cohort="site=s1")
    }
    assert tuple(classes) == CLASSES
    assert sum(classes.values()) == pytest.approx(1, abs=1e-3)
    assert watched.value("warning_probability", "site=s1") > 0.9
    assert 0 <= watched.value("class_uncertainty", "site=s1") < 0.3
    assert watched.value("warning_probability", "site=s0") is None


def test_no_probability_is_given_while_calibration_is_provisional():
    history = run(STREAM.model(encoders="warn"), REFERENCE.drop("t"), SHIFTED)
    assert (history.calibration, history.timeline.scored.all()) == ("provisional", True)
    assert np.isnan(history.timeline.probability).all()


def test_a_paused_window_leaves_no_trace_in_later_probabilities():
    pause = {"from": "2026-01-13T18:00:00Z", "until": "2026-01-13T23:00:00Z", "reason": "maintenance"}
    model = STREAM.model(pauses=[pause], encoders="inform")
    calm, wild = (
        run(model, REFERENCE, rows).timeline for rows in (CALM, changed(CALM, during(10, 15), f0=F0 + 9))
    )
    assert np.flatnonzero(wild.paused[:, 0]).tolist() == list(range(10, 15))
    assert np.isnan(wild.probability[10:15]).all()
    assert np.array_equal(calm.probability[15:], wild.probability[15:])


def test_a_pre_emergent_warning_is_sooner_shows_no_probability_and_fires_the_shipped_rules(tmp_path):
    usual, history = (run(STREAM.model(encoders=each), REFERENCE, SHIFTED) for each in ("inform", "warn"))
    (warning,) = warnings_of(history)
    assert warning.raised_at < warnings_of(usual)[0].raised_at
    assert (warning.cohorts[0], warning.features, bool(warning.resolved_at)) == ("site=s1", ["f0"], True)
    assert warning.summary.startswith("Pre-emergent, not confirmed: most likely covariate. In site=s1, f0")
    assert "probability" not in warning.summary

    until = window_of(history, warning.raised_at) + 1
    watched = Watched(STREAM.model(encoders="warn"), REFERENCE).play(SHIFTED.filter(during(0, until)))
    series = []
    for metric, values, value in watched.samples:
        labels = (f"{key}={json.dumps(each)}" for key, each in zip(metric.labels, values, strict=True))
        series.append({"series": f"{metric.name}{{{','.join(labels)}}}", "values": f"{value:f}x2"})
    wanted = (
        'ALERTS{alertname="DaewsEmergingDrift"}',
        'episode:daews_level:max{summary=~"Pre-emergent.*"} == 2',
    )
    checks = [
        {"expr": f"count({each})", "eval_time": "1m", "exp_samples": [{"labels": "{}", "value": 1}]}
        for each in wanted
    ]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    rules = str(ROOT / "rules/levels.rules.yaml")
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [rules], "tests": [case]}))
    assert_passes(run_tool("promtool", "test", "rules", tmp_path / "test.json"))


def test_under_warn_the_detectors_have_half_of_the_budget():
    whole, shared = (
        Watched(STREAM.model(encoders=each), REFERENCE).play(CALM.filter(during(0, 20)))
        for each in ("inform", "warn")
    )
    scores = [np.array([value for _, value in each.series("feature_score")]) for each in (whole, shared)]
    odds = [each / (1 - each) for each in scores]
    # The encoders may lift the few signals that have moved most.
    assert np.isclose(odds[1], odds[0] / 2, rtol=1e-3).sum() >= len(odds[0]) / 2 > 0


def test_encoders_that_cry_wolf_still_keep_to_their_half_of_the_budget():
    class Nervous(Weights):
        def __call__(self, horizons):
            odds, logits = super().__call__(horizons)
            return odds + 4, logits

    nervous, rows = Nervous(shipped().content), STREAM.split(200, 400)
    with stage.using(lambda: nervous):
        history = run(STREAM.model(encoders="warn", false_alert_every="50h"), *rows)
    raised = [window_of(history, each.raised_at) for each in warnings_of(history) if each.outlook.early]
    assert 2 <= len(raised) <= 1 + 400 / 100


def test_classes_of_layers_join_as_worked_out():
    own = np.array([0.2, 0.1, 0.7, 0, 0, 0, 0, 0])
    outcome = np.array([0.5, 0, 0.1, 0, 0.4, 0, 0, 0])
    # Covariate: 0.7 * 0.5 + 0.7 * 0.1 + 0.3 * 0.1. Concept: 0.3 * 0.4. Both: 0.7 * 0.4.
    expected = [0.1, 0.05, 0.45, 0, 0.12, 0, 0, 0.28]
    assert across_layers([own, outcome]) == pytest.approx(expected)
    samples = [
        Sample(catalog.CLASS_PROBABILITY, ("m", "all", name), value)
        for layer in (own, outcome)
        for name, value in zip(CLASSES, layer, strict=True)
    ]
    doubt, *classes = merged(samples)
    assert [each.value for each in classes] == pytest.approx(expected)
    assert doubt.value == pytest.approx(0.6493, abs=1e-3)
    assert uncertainty(np.array([np.eye(8)[2], np.full(8, 1 / 8)])) == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not a file that"), (shipped().content[:-50], "not a file that"), (bytes(LARGEST + 1), "at most")],
    ids=["empty", "cut short", "too large"],
)
def test_an_unusable_file_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        Weights(content)


def test_serving_needs_no_pytorch_loads_the_runtime_late_and_keeps_its_telemetry_off(tmp_path):
    script = """
import sys, daews.cli.main, daews.web.lifecycle.serve
assert "onnxruntime" not in sys.modules
daews.encoders.weights.shipped()
assert not {"torch", "onnx"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-B", "-c", script], env={"HOME": str(tmp_path)}, check=True)
    # With its telemetry on, ONNX Runtime would have written a device id here.
    assert not list(tmp_path.iterdir())
