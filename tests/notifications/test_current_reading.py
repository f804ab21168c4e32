"""An open episode's current reading follows the data, while its evidence stays as it was told."""

from datetime import timedelta

import polars as pl
import pytest

from daews.checkpoint import codec
from daews.episodes.tracker import current_readings
from daews.monitor.checkpoint import STATE, Checkpoint
from support.streams import Stream, changed, during
from support.watched import Watched

PLANT = Stream(features=2, cohorts=4, rows=30)
X = pl.col("f0")


class Plant(Watched):
    def __init__(self, **settings):
        reference, self.live = PLANT.split(150, 40)
        super().__init__(PLANT.model(**settings), reference)

    def play_until(self, end, where=None, **columns):
        rows = self.live.filter(during(self.monitor.windows, end))
        self.play(rows if where is None else changed(rows, where, **columns))
        episode = max(self.monitor.open_episodes(), key=lambda each: each.level)
        return episode, self.monitor.snapshot().status.current_reading(episode.id)


def in_sites(*sites):
    return pl.col("site").is_in(sites)


def test_the_reading_follows_a_change_that_grows_and_then_goes():
    plant = Plant(risk="high")
    raised, first = plant.play_until(14, in_sites("s1"), f0=X + 0.8)
    assert (first.state, first.level, first.cohorts) == ("ongoing", 2, ["site=s1"])
    assert first.size == pytest.approx(0.8, abs=0.2)

    _, grown = plant.play_until(20, in_sites("s1"), f0=X + 3)
    assert grown.size == pytest.approx(3, abs=0.3)
    assert grown.as_of - first.as_of == timedelta(hours=6)
    assert f"({grown.size:+.2f} sd)" in grown.summary

    episode, gone = plant.play_until(22)
    assert (episode.id, gone.state) == (raised.id, "subsiding")
    assert gone.size < 0.4
    assert episode.evidence[0].effect > 1.5


def test_a_boundary_that_is_back_leaves_the_level_of_the_drift_that_remains():
    plant = Plant(boundaries=[{"quantity": "feature_mean", "feature": "f0", "above": 2}])
    plant.play_until(6, in_sites("s1"), f0=X + 1.2)
    _, crossed = plant.play_until(8, in_sites("s1"), f0=X + 3)
    assert (crossed.level, crossed.state) == (4, "ongoing")
    episode, back = plant.play_until(14, in_sites("s1"), f0=X + 1.2)
    assert (episode.level, back.level) == (4, 2)
    assert "boundary" not in back.summary


def test_an_incident_names_the_cohorts_that_fail_now_and_survives_a_restart():
    plant = Plant()
    plant.play_until(4, in_sites("s1"), f0=None)
    plant.play_until(11, in_sites("s1", "s2"), f0=None)
    episode, reading = plant.play_until(12, in_sites("s2"), f0=None)
    assert (reading.cohorts, reading.size, reading.unit) == (["site=s2"], 1, "share")

    stored = codec.decode(Checkpoint, plant.monitor.save()[STATE])
    assert current_readings(stored.state.open_with_cells())[episode.id] == reading
    assert plant.play_until(13)[1].state == "subsiding"


def test_a_cohort_without_rows_is_unknown_and_not_back_to_normal():
    plant = Plant()
    drift, _ = plant.play_until(8, in_sites("s1"), f0=X + 2)
    plant.play(plant.live.filter(during(8, 12) & ~in_sites("s1")))
    reading = plant.monitor.snapshot().status.current_reading(drift.id)
    assert (reading.state, reading.size, reading.findings) == ("unknown", None, [])
