"""Flaws like those of the reference are counted. Unusual and lasting ones raise incidents."""

import numpy as np
import polars as pl
import pytest

from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.windows.grid import Grid, cut, rows_of
from support.streams import HOUR, START, Stream, as_reference, batch, changed, during, incidents_of, run

STREAM = Stream(cohorts=3, rows=120)
REFERENCE_HOURS = 24 * 12
F0, W = pl.col("f0"), pl.col("w")


def gaps(starts, hours=5):
    """Each gap is in another site than the one before."""
    return pl.any_horizontal(during(at, at + hours, f"s{turn % 3}") for turn, at in enumerate(starts))


def without_values(rows, where):
    return changed(rows, where, f0=None, f1=None)


def model(**settings):
    return STREAM.model(encoders="off", **settings)


def hours_until(instant):
    return (instant.timestamp() - START) / HOUR - REFERENCE_HOURS


@pytest.fixture(scope="module")
def clean():
    return STREAM.split(REFERENCE_HOURS, 24 * 5)


@pytest.fixture(scope="module")
def rows(clean):
    """In the reference, one site after another loses two columns for five hours."""
    reference, live = clean
    return without_values(reference, gaps(range(-270, -10, 31))), live


@pytest.mark.parametrize("window", ["30m", "2h"])
def test_gaps_like_those_of_the_reference_are_counted_and_are_no_drift(rows, window):
    reference, live = rows
    history = run(model(window=window), reference, without_values(live, gaps([10, 41, 72])))
    assert not [each for each in history.episodes if each.level >= 2]
    assert (
        "Routine flaws, which raised no incident: 3 of `missing` in f0, 3 of `missing` in f1."
        in history.notes
    )


def test_the_same_gaps_fire_every_time_after_a_reference_without_them(clean):
    reference, live = clean
    assert len(incidents_of(run(model(), reference, without_values(live, gaps(range(5, 110, 20)))))) == 6


@pytest.mark.parametrize("window", ["30m", "2h"])
def test_a_gap_fires_once_it_has_outlasted_the_routine_ones(rows, window):
    reference, live = rows
    (incident,) = incidents_of(
        run(model(window=window), reference, without_values(live, during(10, 60, "s1")))
    )
    assert incident.cohorts[0] == "site=s1"
    assert 5 < hours_until(incident.raised_at) - 10 <= 18
    assert hours_until(incident.resolved_at) >= 60


HIT = during(10, 15, "s1")
OTHER_FLAWS = {
    "another column": lambda live: changed(live, HIT, f2=None),
    "one column alone": lambda live: changed(live, HIT, f0=None),
    "rows and not values": lambda live: live.filter(~HIT),
    "every site": lambda live: without_values(live, during(10, 15)),
    "the large values": lambda live: without_values(live, during(10, 20, "s1") & (F0 > 0)),
}


@pytest.mark.parametrize("flaw", OTHER_FLAWS)
def test_a_flaw_of_routine_size_fires_if_it_differs(rows, flaw):
    reference, live = rows
    assert len(incidents_of(run(model(), reference, OTHER_FLAWS[flaw](live.filter(W < 30))))) == 1


def test_values_that_are_lost_at_random_are_like_a_gap(rows):
    reference, live = rows
    at_random = during(10, 20, "s1") & (pl.col("id") // 3 % 2 == 0)
    assert not incidents_of(run(model(), reference, without_values(live.filter(W < 30), at_random)))


def test_routine_gaps_add_up_when_they_follow_each_other_closely(rows):
    reference, live = rows
    history = run(model(), reference, without_values(live, during(0, 60, "s1") & (W % 10 < 5)))
    assert hours_until(incidents_of(history)[0].raised_at) < 40  # each gap alone is routine


def test_long_outages_are_never_learned_from_the_reference_or_from_live_traffic():
    stream = Stream(cohorts=3, rows=24, seconds=24 * HOUR)
    reference, live = stream.split(150, 100)
    reference = without_values(reference, gaps(range(-148, 0, 15), 1) | gaps(range(-143, 0, 15), 6))
    short, long = gaps(range(2, 100, 15), 1), gaps(range(7, 90, 15), 6)
    incidents = incidents_of(run(stream.model(encoders="off"), reference, without_values(live, short | long)))
    assert [((each.raised_at.timestamp() - START) / (24 * HOUR) - 150 - 7) // 15 for each in incidents] == [
        *range(6)
    ]


def test_a_silence_beyond_expect_every_is_never_routine(clean):
    reference, live = clean
    reference = reference.filter(~pl.any_horizontal(during(at, at + 6) for at in range(-270, -10, 61)))
    live = live.filter(~during(60, 66))
    assert len(incidents_of(run(model(expect_every="2h"), reference, live))) == 1
    assert not incidents_of(run(model(), reference, live))


def test_restarts_change_neither_the_count_nor_the_incident(rows):
    reference, live = rows
    config, live = model(), without_values(live, during(2, 7, "s0") | during(50, 80, "s1")).filter(W < 72)
    approved = ApprovedReference("key", lambda: as_reference(config, reference))
    monitor = Monitor.open(config, {}, approved=approved)
    numbered, windows = cut(batch(config, live), config.window, Grid.of(config), 0)
    parts = {}
    for first in range(0, len(windows), 6):
        monitor.advance(windows[first : first + 6], [rows_of(numbered, first, first + 6)])
        parts |= monitor.save()
        monitor = Monitor.open(config, parts, approved=approved)
    (expected,) = incidents_of(run(config, reference, live))
    assert [each.raised_at for each in monitor.open_episodes() if each.level >= 2] == [expected.raised_at]
    counted = [each for each in monitor.snapshot().samples if each.metric.name == "daews_routine_flaws_total"]
    assert {each.labels: each.value for each in counted} == {
        ("m", "f0", "missing"): 1,
        ("m", "f1", "missing"): 1,
    }


@pytest.mark.parametrize("window", ["1h", "6h"])
@pytest.mark.parametrize("check", ["missing", "duplicates"])
def test_a_sensor_with_one_row_an_hour_is_checked_in_windows_of_any_length(window, check):
    stream = Stream(cohorts=3, rows=1)
    reference, live = stream.split(REFERENCE_HOURS, 72)
    hit = during(24, 48, "s1")
    live = (
        changed(live, hit, f0=None) if check == "missing" else pl.concat([live, live.filter(hit)]).sort("t")
    )
    (incident,) = incidents_of(run(stream.model(window=window, encoders="off"), reference, live))
    assert (incident.cohorts[0], incident.evidence[0].signal) == ("site=s1", check)
    assert hours_until(incident.raised_at) - 24 <= 12


@pytest.mark.parametrize(("rows_an_hour", "within_hours"), [(2, 36), (8, 12)])
def test_the_loss_of_most_rows_in_a_small_stream_is_found_and_not_learned(rows_an_hour, within_hours):
    stream = Stream(features=1, rows=100)
    chance = pl.Series(np.random.default_rng(0).random(100 * (REFERENCE_HOURS + 400)))
    kept = pl.when(during(REFERENCE_HOURS + 240, REFERENCE_HOURS + 360)).then(0.25).otherwise(1)
    rows = stream.draw(REFERENCE_HOURS + 400).filter(chance < kept * rows_an_hour / 100)
    history = run(
        stream.model(encoders="off"), rows.filter(W < REFERENCE_HOURS), rows.filter(W >= REFERENCE_HOURS)
    )
    (incident,) = incidents_of(history)
    assert incident.evidence[0].signal == "volume"
    assert 0 < hours_until(incident.raised_at) - 240 <= within_hours
    assert hours_until(incident.resolved_at) >= 360
