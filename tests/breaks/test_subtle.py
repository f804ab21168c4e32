"""Steps under a moving season, and changes that are confined to a segment."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from daews.breaks.steps import StepTest
from daews.breaks.tuning import LASTING_STEP_SCORE, LASTING_STEP_WINDOWS
from daews.monitor.monitor import Monitor
from support.streams import Stream, as_reference, changed, during, run, warnings_of, window_of
from support.watched import Watched

SITES = Stream(features=2, cohorts=4, rows=60)
x, window = pl.col("f0"), pl.col("w")
CARRIER = pl.format("c{}", pl.col("id").hash(1) % 6).alias("carrier")
FEATURES = {"f0": "numeric", "f1": "numeric", "carrier": "categorical"}


def fired_between(history, first, end):
    return [
        each
        for each in warnings_of(history)
        for start, _ in each.firing
        if first <= window_of(history, start) < end
    ]


def test_a_step_in_one_cohort_is_news_although_its_column_has_drifted_for_weeks():
    reference, live = SITES.split(120, 200)
    season = changed(live, pl.lit(True), f0=x + (window / 60).clip(0, 1))
    quiet = run(SITES.model(), reference, season)
    assert fired_between(quiet, 0, 100)
    assert not fired_between(quiet, 150, 200)

    history = run(SITES.model(), reference, changed(season, during(150, 200, "s2"), f0=x + 1))
    (told,) = fired_between(history, 150, 200)
    assert (told.features[0], told.cohorts[0], told.onset) == ("f0", "site=s2", "abrupt")
    assert window_of(history, told.firing[-1][0]) < 160


def test_a_change_in_one_category_names_it_and_ends_with_it():
    reference, live = (rows.with_columns(CARRIER) for rows in SITES.split(120, 100))
    live = changed(live, during(50, 70) & (pl.col("carrier") == "c3"), f0=x + 1)
    (told,) = warnings_of(run(SITES.model(features=FEATURES), reference, live))
    assert (told.features[0], told.segment, told.resolution) == ("f0", ["carrier=c3"], "recovered")
    assert "carrier=c3" in told.public_summary


def test_restarts_change_nothing_of_a_segments_episode_or_of_the_drift_that_it_explains():
    reference, live = (rows.with_columns(CARRIER) for rows in SITES.split(120, 100))
    live = changed(live, during(50, 70) & (pl.col("carrier") == "c3"), f0=x + 1)
    model = SITES.model(features=FEATURES).model_copy(update={"reference": Path(__file__)})
    restarted, parts, stored = Watched(model, reference), {}, b""
    restarted.monitor = Monitor.open(model, parts, lambda _: as_reference(model, reference))
    for first in range(0, 100, 4):
        parts |= restarted.play(live.filter(window.is_between(first, first + 3))).monitor.save()
        restarted.monitor = Monitor.open(model, parts, lambda _: as_reference(model, reference))
        stored += b"".join(parts.values())
    assert b'"Explained"' in stored
    assert b'"OpenSegmentStep"' in stored
    told = [
        [(each.id, each.firing, each.summary) for each in watched.episodes]
        for watched in (restarted, Watched(model, reference).play(live))
    ]
    assert told[0] == told[1]


def test_a_change_in_one_range_of_another_feature_names_that_range():
    reference, live = SITES.split(120, 80)
    told = warnings_of(
        run(SITES.model(), reference, changed(live, during(50, 80) & (pl.col("f1") > 0.7), f0=x + 2))
    )
    assert [each.segment[0][:6] for each in told if each.features[0] == "f0"] == ["f1>0.6"]


def test_a_change_of_a_whole_cohort_names_no_segment_that_is_common_there():
    at_home = (
        pl.when(pl.col("site") == "s1", pl.col("id").hash(2) % 2 == 0).then(pl.lit("c0")).otherwise(CARRIER)
    )
    reference, live = (rows.with_columns(carrier=at_home) for rows in SITES.split(120, 80))
    (told,) = warnings_of(
        run(SITES.model(features=FEATURES), reference, changed(live, during(50, 80, "s1"), f0=x + 1.5))
    )
    assert (told.cohorts, told.segment) == (["site=s1"], None)


@pytest.mark.parametrize(("memory", "most"), [(0.0, 0), (0.7, 3)])
def test_noise_seldom_passes_for_a_lasting_step(memory, most):
    """Of 200,000 tests; the second noise has runs of several windows, as weather has."""
    rng, test, level, steps = np.random.default_rng(0), StepTest.empty(500, 1, 1), 0, 0
    for _ in range(430):
        level = memory * level + rng.normal(size=(500, 1, 1))
        (found,) = test.update(level, (LASTING_STEP_WINDOWS,))
        steps += (found.scores > LASTING_STEP_SCORE).sum()
    assert steps <= most
