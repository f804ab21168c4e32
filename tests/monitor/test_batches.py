"""How rows at rest are cut into batches and days, and what a replay says of them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from daews.config.durations import DAY, HOUR, SECOND
from daews.config.schema import Model
from daews.windows.grid import WINDOW, Grid, cut
from daews.windows.time_zones import wall_clock
from support.delivery import NIGHTLY, night, nights
from support.streams import START, Stream, batch, incidents_of, run


def sizes(rows, **settings):
    model = Model(**NIGHTLY | settings)
    return np.bincount(cut(batch(model, rows), model.window, Grid.of(model), 0)[0][WINDOW]).tolist()


def test_runs_are_told_apart_by_their_pauses_and_other_rows_by_the_calendar():
    assert sizes(nights(range(5))) == [600] * 5  # each runs past midnight
    all_day = night(0, rows=72).with_columns(t=START + 3600 * pl.int_range(72))
    assert sizes(all_day) == sizes(all_day, expect_every="26h") == [24] * 3
    assert sizes(all_day, expect_every="6h") == [6] * 12
    assert sizes(all_day, timestamp=None) == [72]


def test_a_replay_names_the_runs_that_would_have_failed_or_did_not_happen():
    shifted = night(10).with_columns(pl.col("x") + 1)
    live = pl.concat([nights(range(10)), shifted, nights(range(11, 20)), nights(range(22, 30))])
    history = run(Model(**NIGHTLY, expect_every="1d"), nights(range(-40, 0)), live)
    assert "Batches: 28, of which 1 would have failed and 0 gone unjudged." in history.notes
    assert any(note.startswith("The batch of 2026-01-16") and "x: up by" in note for note in history.notes)
    (missed,) = incidents_of(history)
    assert "no rows arrive" in missed.summary
    assert (missed.raised_at.day, missed.resolved_at.day) == (26, 28)


def test_a_smaller_shift_fails_once_it_has_lasted_and_not_after_it_is_mended():
    shifted = nights(range(5, 15)).with_columns(pl.col("x") + 0.25)
    live = pl.concat([nights(range(5)), shifted, nights(range(15, 25))])
    notes = run(Model(**NIGHTLY), nights(range(-60, 0)), live).notes
    failed = [int(note[21:23]) for note in notes if note.startswith("The batch of 2026-01")]
    assert len(failed) >= 3
    assert min(failed) >= 11 and max(failed) <= 20  # the days on which runs 5 to 14 end


def test_expect_every_decides_when_windows_of_time_are_silent():
    stream = Stream()
    live = stream.draw(60).filter(~pl.col("w").is_between(20, 24) & ~pl.col("w").is_between(40, 50))
    (incident,) = incidents_of(run(stream.model(expect_every="6h"), None, live))
    assert 46 < (incident.raised_at.timestamp() - START) / 3600 <= 48


@pytest.mark.parametrize(
    "zone", ["America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"]
)
def test_days_begin_at_the_first_moment_that_shows_their_date(zone):
    grid = Grid(DAY, zone)
    times = np.arange(1_600_000_000 * SECOND, 1_700_000_000 * SECOND, 17 * HOUR)
    offsets = [
        datetime.fromtimestamp(each / SECOND, ZoneInfo(zone)).utcoffset().total_seconds() for each in times
    ]
    assert (wall_clock(times, zone) == times + np.array(offsets, np.int64) * SECOND).all()
    days = np.unique(grid.number(times))
    starts = grid.start(days)
    assert (grid.number(starts) == days).all()
    assert (grid.number(starts - 1) == days - 1).all()
    assert len(set(np.diff(starts))) == 3


@pytest.mark.parametrize(
    "reference", [night(-1, rows=1000).drop("t"), nights(range(-40, 0)).gather_every(12)]
)
def test_a_gross_shift_fails_against_a_small_reference_too(reference):
    live = pl.concat(
        [night(0, rows=5000), night(1, rows=5000).with_columns(pl.col("x") + 1), night(2, rows=5000)]
    )
    notes = run(Model(**NIGHTLY), reference, live).notes
    assert "Batches: 3, of which 1 would have failed and 0 gone unjudged." in notes
    assert any(note.startswith("The batch of 2026-01-07") and "x: up by" in note for note in notes)
