"""Pauses, and cohorts that vanish."""

from datetime import UTC, datetime

import polars as pl
import pytest
from pydantic import ValidationError

from daews.config.pauses import Pause
from daews.metrics import catalog
from daews.windows.grid import Grid, cut, rows_of
from support.streams import (
    HOUR,
    START,
    Stream,
    batch,
    changed,
    during,
    incidents_of,
    run,
    warnings_of,
    window_of,
)
from support.watched import Watched

STREAM = Stream(cohorts=4, rows=30)
REFERENCE, LIVE = STREAM.split(120, 70)
F0, W = pl.col("f0"), pl.col("w")


def pause(first, end, *cohorts):
    start, until = (datetime.fromtimestamp(START + (120 + at) * HOUR, UTC) for at in (first, end))
    return Pause(start=start, until=until, reason="holidays", cohorts=cohorts)


def holiday(rows, first, end, site=None):
    """Other values, gaps, and a third of the traffic."""
    inside = during(first, end, site)
    return changed(rows, inside, f0=F0 + 2, f1=None).filter(~inside | (pl.col("id") // 4 % 3 == 0))


def test_a_day_alone_is_the_whole_local_day():
    start, until = Pause(**{"from": "2027-03-27", "until": "2027-03-28", "reason": "x"}).span("Europe/Paris")
    assert datetime.fromtimestamp(start / 1e6, UTC).isoformat() == "2027-03-26T23:00:00+00:00"
    assert (until - start) / 1e6 == 47 * HOUR


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"until": "2027-12-23"}, "not after"),
        ({"until": "27/12/2027"}, "not a date"),
        ({"cohorts": ["sight=s1"]}, "no cohort"),
    ],
)
def test_a_bad_pause_is_refused(given, cause):
    with pytest.raises(ValidationError, match=cause):
        STREAM.model(pauses=[{"from": "2027-12-24", "until": "2027-12-26", "reason": "x"} | given])


def test_a_paused_holiday_raises_nothing_then_or_afterwards():
    live = holiday(LIVE, 20, 45)
    unpaused = run(STREAM.model(), REFERENCE, live)
    assert incidents_of(unpaused)
    history = run(STREAM.model(pauses=[pause(20, 45)]), REFERENCE, live)
    assert history.episodes == []
    assert history.timeline.paused[:, 0].tolist() == [20 <= at < 45 for at in range(70)]
    assert history.timeline.scored.all()


def test_what_a_paused_window_holds_changes_no_later_score():
    model = STREAM.model(pauses=[pause(20, 45)])
    calm, wild = (run(model, REFERENCE, live).timeline for live in (LIVE, holiday(LIVE, 20, 45)))
    assert calm.scores[45:] == pytest.approx(wild.scores[45:], abs=1e-6)
    assert (calm.scores[20:45, 0] < wild.scores[20:45, 0]).all()


def test_a_paused_window_is_shown_and_a_boundary_still_pages():
    limit = {"quantity": "feature_mean", "feature": "f0", "above": 1.5}
    watched = Watched(STREAM.model(pauses=[pause(20, 45)], boundaries=[limit]), REFERENCE)
    watched.play(holiday(LIVE, 20, 45).filter(W < 30))
    assert watched.value("paused") == 1
    assert watched.value("feature_psi", feature="f0") > 1
    assert watched.value("quality_ratio", feature="f1", check="missing") == 1
    assert [(each.level, each.diagnosis) for each in watched.episodes] == [(4, "boundary")]


def test_the_other_cohorts_are_watched_while_one_is_paused():
    live = changed(holiday(LIVE, 10, 60, "s1"), during(25, 60, "s2"), f2=pl.col("f2") + 1.5)
    history = run(STREAM.model(pauses=[pause(10, 60, "site=s1")]), REFERENCE, live)
    assert [(each.cohorts[0], each.features) for each in history.episodes] == [("site=s2", ["f2"])]


def test_a_pause_entered_afterwards_ends_what_it_explains_and_nothing_else():
    live = changed(LIVE, during(3, 70, "s2"), f2=pl.col("f2") + 2)
    live = changed(changed(live, during(20, 40, "s0"), f0=F0 + 2), during(20, 40, "s1"), f1=None)
    watched = Watched(STREAM.model(), REFERENCE).play(live.filter(W < 32))
    assert len(watched.monitor.open_episodes()) == 3

    assert watched.monitor.pause([pause(20, 40)])
    assert not watched.monitor.pause([pause(20, 40)])
    watched.play(live.filter(W >= 32))
    ends = {each.cohorts[0]: each.resolution for each in watched.episodes}
    assert ends == {"site=s2": None, "site=s0": "paused", "site=s1": "paused"}
    assert len(watched.episodes) == 3


def test_a_change_that_outlasts_a_pause_is_found_after_it():
    history = run(STREAM.model(pauses=[pause(10, 30)]), REFERENCE, changed(LIVE, W >= 10, f0=F0 + 1))
    (warning,) = warnings_of(history)
    assert 30 < window_of(history, warning.raised_at) < 40


def test_a_vanished_cohort_retires_and_is_watched_again_when_it_is_back():
    live = changed(LIVE, during(5, 15, "s1"), f0=F0 + 2).with_columns(unit=pl.col("id") % 12)
    live = changed(live, during(58, 70, "s1"), f2=pl.col("f2") + 2).filter(~during(15, 55, "s1"))
    model = STREAM.model(retire_after="10h", device="unit")
    watched = Watched(model, REFERENCE.with_columns(unit=pl.col("id") % 12)).play(live.filter(W < 55))
    assert sorted((each.kind, each.resolution) for each in watched.episodes) == [
        ("drift", "retired"),
        ("quality", "retired"),
    ]
    assert watched.value("retired_cohorts") == 1
    exported = [each for each in watched.samples if each.metric.name in catalog.METRICS]
    assert not [each for each in exported if "site=s1" in each.labels]

    watched.play(live.filter(W >= 55))
    assert [(each.cohorts[0], each.features) for each in watched.warnings[1:]] == [("site=s1", ["f2"])]
    replayed = run(model, REFERENCE.with_columns(unit=pl.col("id") % 12), live)
    assert {(each.id, each.resolved_at) for each in replayed.episodes} == {
        (each.id, each.resolved_at) for each in watched.episodes
    }


def test_an_outage_of_the_whole_model_retires_nobody():
    history = run(STREAM.model(retire_after="10h"), REFERENCE, LIVE.filter(~during(15, 60)))
    assert [each.resolution for each in history.episodes] == ["recovered"]


@pytest.mark.parametrize("afterwards", [False, True])
def test_a_fleet_that_is_off_during_a_pause_is_not_silent_after_it(afterwards):
    def in_turns(rows):
        """Each device reports in every third window."""
        return rows.with_columns(unit=pl.col("id") % 8 + 8 * (W % 3))

    live = in_turns(STREAM.split(120, 90)[1]).filter(~during(40, 70))
    model = STREAM.model(device="unit", pauses=[] if afterwards else [pause(40, 70)])
    watched = Watched(model, in_turns(REFERENCE))
    rows, windows = cut(batch(model, live), model.window, Grid.of(model), 500)
    for first, end in ((0, 70), (70, 90)):
        watched.monitor.advance(windows[first:end], [rows_of(rows, first, end)])
        watched.monitor.pause([pause(40, 70)])
    incidents = [each.resolution for each in watched.monitor.take_episodes() if each.kind == "quality"]
    assert set(incidents) == ({"paused"} if afterwards else set())


def test_a_pause_of_a_cohort_that_never_had_rows_is_told_of():
    history = run(STREAM.model(pauses=[pause(0, 1, "site=S1")]), REFERENCE, LIVE.filter(W < 2))
    assert any("pause names the cohort 'site=S1'" in note and "'site=s1'" in note for note in history.notes)


def test_a_paused_cohort_does_not_let_a_batch_pass_that_is_too_small_to_judge():
    watched = Watched(STREAM.model(window="batch", pauses=[pause(-(10**6) // 2, 10, "site=s1")]), REFERENCE)
    watched.feed(LIVE.head(3))
    assert [each.state for each in watched.monitor.verdicts] == ["unjudged"]
