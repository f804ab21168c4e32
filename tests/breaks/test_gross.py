"""Gross breaks are found within a fraction of a window, named, and told once."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from daews.episodes.episode import instant
from daews.monitor.monitor import Monitor
from daews.windows.grid import Grid, cut, rows_of
from support.streams import (
    HOUR,
    START,
    Stream,
    as_reference,
    batch,
    changed,
    during,
    incidents_of,
    run,
    warnings_of,
)

PLANT = Stream(features=2, cohorts=4, rows=240)
REFERENCE_WINDOWS, ONSET = 72, 10
x, y = pl.col("f0"), pl.col("f1")


def plant(live, seed=0):
    """x is about 50 and y about 5, and the prediction follows x."""
    return [
        rows.with_columns(f0=50 + 10 * x, f1=5 + y).with_columns(p=2 * x + y)
        for rows in PLANT.split(REFERENCE_WINDOWS, live, seed)
    ]


def broken(rows, where, **columns):
    return changed(rows, where, **columns).with_columns(p=2 * x + y)


def model(**settings):
    return PLANT.model(prediction={"column": "p", "task": "regression"}, **settings)


def start_of(window):
    return instant((START + (REFERENCE_WINDOWS + window) * HOUR) * 1_000_000)


@pytest.mark.parametrize(
    ("columns", "words", "features"),
    [
        ({"f0": x * 100}, "f0: about x100, like a change of unit", ["f0"]),
        ({"f0": x / 60}, "f0: divided by about 60, like a change of unit", ["f0"]),
        ({"f0": -x}, "f0: sign inverted", ["f0"]),
        ({"f0": y, "f1": x}, "looks swapped with f", ["f0", "f1"]),
        ({"f1": pl.lit(5.0)}, "f1: one value repeats, as if replaced by a default", ["f1"]),
        ({"f0": x + 500}, "f0: far outside every value seen before", ["f0"]),
    ],
)
def test_a_break_is_one_notification_within_minutes_that_says_what_it_looks_like(columns, words, features):
    reference, live = plant(30)
    history = run(model(), reference, broken(live, during(ONSET, 20, "s1"), **columns))
    (incident,) = incidents_of(history)
    assert words in incident.summary
    assert (incident.cohorts, sorted(incident.features[: len(features)])) == (["site=s1"], features)
    assert timedelta(0) < incident.raised_at - start_of(ONSET) <= timedelta(minutes=5)
    assert incident.firing == [(incident.raised_at, start_of(23))]
    assert incident.resolution == "recovered"
    assert warnings_of(history) == []


def test_an_open_warning_on_the_same_column_hides_no_break():
    reference, live = plant(90)
    drifted = broken(live, during(5, 90, "s1"), f0=x + 6)
    history = run(model(), reference, broken(drifted, during(77, 90, "s1"), f0=x * 100))
    assert [each.features[0] for each in warnings_of(history)] == ["f0"]
    (incident,) = incidents_of(history)
    assert incident.firing[0][0] - start_of(77) <= timedelta(minutes=5)
    assert incident.is_firing


def test_a_break_everywhere_is_one_incident_of_all_traffic():
    reference, live = plant(14)
    (incident,) = incidents_of(run(model(), reference, broken(live, during(ONSET, 14), f0=x * 1000)))
    assert incident.summary.startswith("In all traffic, f0: about x1,000")
    assert len(incident.firing) == 1


@pytest.mark.parametrize(("factor", "hour"), [(100, 18), (60, 6)])
def test_a_factor_is_told_by_its_jump_where_the_level_has_a_cycle(factor, hour):
    """The column is lowest at hour 18, where 100 times its value is 60 times its usual one."""
    stream = Stream(features=2, rows=240, row_memory=0.99, daily=12)
    reference, live = (
        rows.with_columns(f0=(x / 30).exp() * 5) for rows in stream.split(REFERENCE_WINDOWS, 24)
    )
    history = run(stream.model(), reference, changed(live, during(hour, 24), f0=x * factor))
    (incident,) = incidents_of(history)
    assert f"about x{factor}," in incident.summary


def test_an_offset_is_not_called_a_change_of_unit():
    reference, live = PLANT.split(REFERENCE_WINDOWS, 20)
    history = run(PLANT.model(), reference, changed(live, during(ONSET, 20), f0=x + 6))
    assert (incidents_of(history), len(warnings_of(history))) == ([], 1)


def test_one_bad_request_and_a_creeping_season_raise_no_incident():
    reference, live = plant(120)
    one_look = (pl.col("t") - START - (REFERENCE_WINDOWS + ONSET) * HOUR).is_between(0, 29)
    creeping = changed(live, pl.lit(True), f1=y - (pl.col("t") - pl.col("t").min()) / HOUR / 8)
    assert creeping["f1"].tail(500).mean() < -9  # the mirror image of where it began, and beyond
    assert incidents_of(run(model(), reference, broken(creeping, one_look, f0=x * 100))) == []


def test_a_paused_break_is_not_told():
    reference, live = plant(20)
    pause = {"from": start_of(ONSET).isoformat(), "until": start_of(15).isoformat(), "reason": "calibration"}
    assert (
        incidents_of(run(model(pauses=[pause]), reference, broken(live, during(ONSET, 15), f0=x * 100))) == []
    )


@pytest.mark.parametrize("seed", range(3))
def test_early_looks_and_restarts_give_the_incident_that_a_replay_gives(seed):
    reference, live = plant(16, seed)
    live, settings = broken(live, during(ONSET, 16, "s2"), f0=x * 10), model()
    (expected,) = incidents_of(run(settings, reference, live))

    def opened(parts):
        return Monitor.open(with_file, parts, lambda _: as_reference(settings, reference))

    with_file = settings.model_copy(update={"reference": Path(__file__)})
    monitor, parts, found, rng = opened({}), {}, {}, np.random.default_rng(seed)
    rows, windows = cut(batch(settings, live), settings.window, Grid.of(settings), 500)
    for at in range(len(windows)):
        own = rows_of(rows, at, at + 1)
        for look in np.sort(rng.integers(1, 120, 4)).tolist():
            if monitor.look([own], int(windows.starts[at]) + look * monitor.look_length):
                assert at == ONSET
                found |= {each.id: each for each in monitor.take_episodes()}
                parts |= monitor.save()
                monitor = opened(parts)
        monitor.advance(windows[at : at + 1], own.iter_slices(333))
        found |= {each.id: each for each in monitor.take_episodes()}
        parts |= monitor.save()
    assert [each for each in found.values() if each.kind == "quality"] == [expected]
