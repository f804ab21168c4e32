"""The one warning of harm, and what it exchanges with the model's own monitor."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from daews.config.durations import HOUR as HOUR_MICROS
from daews.config.load import load_config
from daews.config.pauses import Pause
from daews.episodes.episode import instant
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.layer import OutcomeLayer
from daews.layers.outcome.monitor import OutcomeMonitor
from daews.metrics import catalog
from daews.windows.schedules.recorded import ReplayWindows
from support.outcomes import HOUR, START, flipped, labelled_model, replayed, traffic
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

X, Y, P = pl.col("x"), pl.col("y"), pl.col("p")
LATER = HOUR >= 15


def fired(tmp_path, task, rows, **settings):
    history = replayed(tmp_path, labelled_model(tmp_path, task, **settings), rows)
    return [each for each in history.episodes if each.firing]


def changed(rows, when, **columns):
    return rows.with_columns(
        **{name: pl.when(when).then(new).otherwise(name) for name, new in columns.items()}
    )


def test_harm_is_one_warning_that_states_the_loss_and_never_settles(tmp_path):
    (warning,) = fired(tmp_path, "binary", flipped(traffic("binary", 70, 1), 15))
    impact = warning.impact
    assert (warning.level, warning.firing) == (2, [(warning.raised_at, None)])
    assert (impact.verdict, impact.basis, impact.cohort) == ("harmful", "measured", "site=south")
    assert warning.summary.startswith(f"In site=south, the Brier score is {impact.loss:.3g}, against 0.12")
    assert warning.since == instant(START * 10**6 + 15 * HOUR_MICROS)


def test_the_tolerance_is_the_configs(tmp_path):
    assert not fired(tmp_path, "binary", flipped(traffic("binary", 40, 1), 15), loss_tolerance=1)


def test_a_model_that_got_better_alerts_nobody(tmp_path):
    assert not fired(tmp_path, "regression", changed(traffic("regression", 40, 1), LATER, y=(Y + P) / 2))


def test_harm_that_grows_fires_again(tmp_path):
    rows = changed(changed(traffic("regression", 70, 1), LATER, y=Y + 1.5), HOUR >= 45, y=Y + 15)
    (warning,) = fired(tmp_path, "regression", rows)
    assert (len(warning.firing), warning.fired_because) == (2, "grew")


def test_a_break_carries_its_harm_also_while_the_loss_comes_down(tmp_path):
    rows = changed(traffic("regression", 60, 1), HOUR.is_between(15, 34), x=100 * X, p=3 * P)
    (warning,) = fired(tmp_path, "regression", rows)
    assert (warning.features[0], warning.kind) == ("x", "quality")
    (unrepaired,) = fired(tmp_path, "regression", rows.filter(HOUR < 35))
    assert (unrepaired.id, unrepaired.impact.verdict) == (warning.id, "harmful")


def test_slow_movement_is_named_as_the_likely_cause(tmp_path):
    creep = (HOUR - 60).clip(0) / 100
    rows = traffic("regression", 170, 1).with_columns(x=X + creep, p=P + 2 * creep)
    rows = rows.with_columns(pl.col("hidden") + creep)  # which the prediction ignores
    (warning,) = fired(tmp_path, "regression", rows)
    assert (warning.layers, warning.features) == (["outcome"], ["x", "y"])
    assert warning.summary.endswith("likely causes: x.")


@pytest.fixture(scope="module")
def layer_and_windows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harm")
    (model,) = load_config(write_config(folder, labelled_model(folder, "binary"))).models
    batch = validate_rows(InputTable(flipped(traffic("binary", 30, 1), 15)), model, None).batch
    return OutcomeLayer.of(model), ReplayWindows.of(batch, model)


def scored(layer, recorded, at_once):
    """A monitor that was stored and opened again after each step, and the episodes that it gave."""
    parts, tables, episodes = {}, TableChunks(), {}
    for windows, rows, _ in recorded.slices(lambda: at_once):
        monitor, derived = OutcomeMonitor(layer, parts, tables), layer.derive(rows)
        monitor.score_label_free(windows, derived)
        monitor.score_labelled(windows, derived)
        episodes |= {each.id: each for each in monitor.take_episodes() if each.level > 1}
        parts |= monitor.save(monitors=True)
    return OutcomeMonitor(layer, parts, tables), list(episodes.values()), parts


def test_restarts_change_neither_the_warning_nor_the_gauges(layer_and_windows):
    (whole, (once,), _), (pieces, (restarted,), _) = (scored(*layer_and_windows, size) for size in (30, 4))
    same = {"id", "summary", "firing", "since", "impact"}
    assert once.model_dump(include=same) == restarted.model_dump(include=same)
    assert whole.harm.report() == pieces.harm.report()
    gauges = {
        each.labels[1]: each.value for each in pieces.snapshot().samples if each.metric == catalog.HARMED
    }
    assert (gauges["site=south"], gauges["site=north"]) == (1, 0)


def test_a_pause_that_is_entered_later_ends_the_harm_that_began_in_it(layer_and_windows):
    monitor, (warning,), _ = scored(*layer_and_windows, 30)
    start, until = (instant(START * 10**6 + hour * HOUR_MICROS).isoformat() for hour in (12, 40))
    monitor.labels.pause([Pause.model_validate({"from": start, "until": until, "reason": "test labels"})])
    assert warning.id not in {each.episode for each in monitor.snapshot().status.members}
    assert {each.id: each.resolution for each in monitor.take_episodes()}[warning.id] == "paused"


def test_another_reference_ends_the_harm(layer_and_windows, tmp_path):
    layer = layer_and_windows[0]
    _, (warning,), parts = scored(*layer_and_windows, 30)
    flipped(traffic("binary", 30, 5), 0).write_parquet(tmp_path / "new.parquet")
    renewed = replace(layer, parent=layer.parent.model_copy(update={"reference": tmp_path / "new.parquet"}))
    ended = OutcomeMonitor(renewed, parts, TableChunks()).take_episodes()
    assert {each.id: each.resolution for each in ended}[warning.id] == "reset"


def test_in_the_sidecar_a_break_is_told_the_loss_and_carries_the_harm(tmp_path):
    rows = changed(traffic("regression", 26, 1), HOUR >= 8, x=100 * X, p=3 * P)
    with run_sidecar(write_config(tmp_path, labelled_model(tmp_path, "regression"))) as sidecar:
        for hours, closed in (((0, 22), 22), ((23, 25), 25)):
            sidecar.post("shop", rows.filter(HOUR.is_between(*hours)).to_dicts())
            sidecar.wait_for("daews_layer_windows_closed_total", closed, layer="outcome")
        assert sidecar.value("daews_harmed", cohort="all") == 1
        loss, usual = (sidecar.value(name, cohort="all") for name in ("daews_loss", "daews_reference_loss"))
        assert loss > 2 * usual
        (warning,) = eventually(lambda: sidecar.get("/api/v1/warnings", min_level=2), "a warning")
        assert (warning["features"][0], warning["impact"]["verdict"]) == ("x", "harmful")
        assert np.isclose(warning["impact"]["reference_loss"], usual, rtol=0.05)
