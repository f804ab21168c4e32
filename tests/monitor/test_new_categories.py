"""A new category is drift and is told once. One that replaces a known category is an incident."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from daews.quality import tuning
from support.streams import HOUR, START, Stream, changed, during, incidents_of, run, warnings_of, window_of

STREAM = Stream(features=1, cohorts=3, rows=60)
SKY, SOME = pl.col("sky"), pl.col("id") // 3 % 5 == 0


def model(**sky):
    return STREAM.model(features={"f0": "numeric", "sky": {"type": "categorical"} | sky}, encoders="off")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return [
        each.with_columns(sky=rng.choice(["clear", "clouds", "rain"], each.height))
        for each in STREAM.split(150, 120)
    ]


def notifications(history):
    return [each for each in history.episodes for _ in each.firing]


@pytest.mark.parametrize("hit", [during(10, 120), during(10, 20) | during(50, 60) | during(90, 110)])
def test_a_new_category_is_told_once_as_drift(rows, hit):
    reference, live = rows
    history = run(model(), reference, changed(live, hit & SOME, sky=pl.lit("snow")))
    (told,) = notifications(history)
    assert (told.kind, told.cohorts[0], told.features) == ("drift", "all", ["sky"])
    assert window_of(history, told.raised_at) == 11
    assert "a new category, such as snow: 20% of the values" in told.summary
    assert "a new category" in told.public_summary and "snow" not in told.public_summary
    assert not told.is_firing


def test_a_category_that_returns_and_stays_is_shown_but_does_not_fire(rows, monkeypatch):
    monkeypatch.setattr(tuning, "STAYING_CATEGORY", tuning.STAYING_CATEGORY // 7)  # the stream is short
    reference, live = rows
    history = run(
        model(), reference, changed(live, (during(5, 15) | during(30, 120)) & SOME, sky=pl.lit("snow"))
    )
    snow = [(each.level, each.resolution) for each in history.episodes if "snow" in each.summary]
    assert snow == [(2, "recovered"), (1, None)]


def test_the_next_new_category_is_told_too_and_names_its_cohort(rows):
    reference, live = rows
    live = changed(live, during(10, 20) & SOME, sky=pl.lit("snow"))
    live = changed(live, during(60, 80, "s1") & SOME, sky=pl.lit("fog"))
    told = notifications(run(model(), reference, live))
    assert [(each.cohorts[0], "fog" in each.summary) for each in told] == [("all", False), ("site=s1", True)]


@pytest.mark.parametrize("window", ["20m", "4h"])
def test_a_renamed_category_is_one_incident(rows, window):
    reference, live = rows
    renamed = during(10, 40) & (SKY == "rain")
    config = STREAM.model(features={"sky": "categorical"}, window=window, encoders="off")
    history = run(config, reference, changed(live.filter(during(0, 60)), renamed, sky=pl.lit("Rain")))
    (incident,) = (each for each in notifications(history) if each.raised_at.timestamp() > START + 160 * HOUR)
    assert (incident.kind, incident.diagnosis, incident.resolution) == ("quality", "schema", "recovered")


def test_a_new_category_hides_no_change_of_the_known_ones(rows):
    reference, live = rows
    live = changed(live, during(10, 120) & SOME, sky=pl.lit("snow"))
    live = changed(live, during(70, 120) & (SKY == "clouds") & (pl.col("id") % 10 > 0), sky=pl.lit("rain"))
    history = run(model(), reference, live)
    assert [window_of(history, each.firing[0][0]) // 10 for each in warnings_of(history)] == [1, 7]


def test_with_allow_new_values_only_the_known_categories_are_watched(rows):
    reference, live = rows
    live = changed(live, during(10, 120) & SOME, sky=pl.format("new {}", pl.col("w")))
    live = changed(live, during(70, 120) & (SKY == "clouds"), sky=pl.lit("rain"))
    history = run(model(allow_new_values=True), reference, live)
    assert not incidents_of(history)
    assert [window_of(history, each.raised_at) // 10 for each in warnings_of(history)] == [7]


def test_allow_new_values_is_refused_for_numbers():
    with pytest.raises(ValidationError, match="categorical features only"):
        STREAM.model(features={"f0": {"type": "numeric", "allow_new_values": True}})
