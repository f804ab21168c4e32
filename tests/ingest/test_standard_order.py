"""The order that a replay gives to rows with the same time."""

import numpy as np
import polars as pl

from daews.ingest.standard_order import in_standard_order, stream_with_standard_ties, with_standard_ties

ROWS = pl.DataFrame({"time": np.arange(3000) // 500, "x": np.random.default_rng(0).integers(4, size=3000)})


def test_it_depends_on_neither_the_order_of_the_rows_nor_their_chunks():
    shuffled = ROWS.sample(fraction=1, shuffle=True, seed=0)
    streamed = pl.concat(stream_with_standard_ties(ROWS.iter_slices(170)))
    assert streamed.equals(in_standard_order(shuffled))
    assert streamed.sort("time", "x").equals(ROWS.sort("time", "x"))


def test_equal_rows_are_neighbours_only_by_chance():
    assert 0.2 < (in_standard_order(ROWS)["x"].diff() == 0).mean() < 0.3


def test_a_late_row_stays_late():
    late = pl.concat([ROWS[1:], ROWS[:1]])
    assert with_standard_ties(late)["time"].equals(late["time"])
