"""What is found must not hinge on the window, nor on how many rows a cohort has in one."""

import numpy as np
import polars as pl
import pytest

from support.streams import HOUR, Stream, changed, during, run, warnings_of, window_of

x, site = pl.col("f0"), pl.col("site")


def weather(rows, seed, size):
    """A level for each window."""
    levels = np.random.default_rng(seed).normal(0, size, rows["w"].n_unique())
    return pl.Series(levels[(rows["w"] - rows["w"].min()).to_numpy()])


def split(rows, reference):
    rows = rows.with_columns(pl.col("w") - reference)
    return rows.filter(pl.col("w") < 0), rows.filter(pl.col("w") >= 0)


def test_thin_cohorts_that_fill_up_at_different_times_are_still_compared_with_their_peers():
    stream = Stream(features=1, cohorts=3, rows=6)
    rows = stream.draw(460)
    # The sites have 6, 4 and 3 rows in a window, so they are seldom scored together.
    rows = rows.filter(pl.col("id") // 3 % 6 < site.replace_strict({"s0": 6, "s1": 4, "s2": 3}))
    reference, live = split(rows.with_columns(x * 0.2 + weather(rows, 1, 1)), 400)

    history = run(stream.model(), reference, changed(live, during(10, 60, "s1"), f0=x + 0.5))
    (warning,) = warnings_of(history)
    assert (warning.cohorts, warning.evidence[0].reference) == (["site=s1"], "peers")
    assert 10 < window_of(history, warning.raised_at) < 50


@pytest.mark.parametrize("moved", ["s0", "s1"])
def test_of_two_neighbours_the_one_that_left_the_other_is_named(moved):
    stream = Stream(features=1, cohorts=8, rows=40)
    rows = stream.draw(350)
    neighbours = weather(rows, 1, 1) * rows["site"].is_in(["s0", "s1"])
    reference, live = split(rows.with_columns(x + neighbours), 300)

    history = run(stream.model(), reference, changed(live, during(10, 50, moved), f0=x + 0.6))
    assert [warning.cohorts for warning in warnings_of(history)] == [[f"site={moved}"]]


def test_a_small_change_is_found_as_often_with_a_quarter_of_the_window():
    daily, found = Stream(features=1, rows=96, seconds=24 * HOUR, window_memory=0.01), {"1d": 0, "6h": 0}
    for seed in range(8):
        reference, live = daily.split(200, 30, seed)
        for window in found:
            model = daily.model(window=window, false_alert_every="200d")
            found[window] += bool(warnings_of(run(model, reference, live.with_columns(x + 0.5))))
    assert found["6h"] >= found["1d"] - 1 >= 5
