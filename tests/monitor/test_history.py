"""What is read from a history agrees with the rows behind it."""

import numpy as np
import polars as pl
import pytest

from daews.history import series, source
from daews.history.axis import TimeAxis
from daews.history.quantiles import LEVELS
from daews.history.source import MemoryHistory, TimeRange
from daews.plots.histograms import period_histogram
from support.history import NOW, entries_of, hourly, monitor_of

ALWAYS = TimeRange(0, NOW)


def columns(seed):
    rng = np.random.default_rng(seed)
    return {
        "normal": lambda n: rng.normal(50, 10, n),
        "skewed": lambda n: rng.lognormal(0, 1, n),
        "mostly_zero": lambda n: rng.exponential(5, n) * (rng.random(n) < 0.3),
        "stars": lambda n: rng.choice([1, 2, 5], n, p=[0.3, 0.4, 0.3]),
        "colour": lambda n: rng.choice(["red", "green", "blue"], n),
    }


@pytest.fixture(scope="module")
def monitor():
    return monitor_of(hourly(range(-40, 0), 400, **columns(0)))


def read(cohort, *tables):
    found = MemoryHistory("UTC", tables).read(cohort, ALWAYS)
    return found, TimeAxis.of(found)


@pytest.mark.parametrize("name", ["normal", "skewed", "mostly_zero", "stars"])
def test_quantiles_are_close_to_those_of_the_rows_and_means_are_exact(monitor, name):
    rows = hourly(range(1), 4000, **columns(1))
    tables, axis = read("all", entries_of(monitor, rows))
    found = series.number_series(series.column_tables(tables, name), axis)
    values = rows[name].to_numpy()
    assert found.mean[0] == pytest.approx(values.mean())
    assert found.quantiles[0] == pytest.approx(np.quantile(values, LEVELS), abs=0.03 * values.std())
    assert found.expected_quantiles[0] == pytest.approx(found.quantiles[0], abs=0.15 * values.std())


@pytest.mark.parametrize("factor", [100, -1])
def test_the_median_follows_values_far_beyond_the_reference(monitor, factor):
    rows = hourly(range(1), 400, **columns(1)).with_columns(pl.col("normal") * factor)
    tables, axis = read("all", entries_of(monitor, rows))
    found = series.number_series(series.column_tables(tables, "normal"), axis)
    assert found.quantiles[0, 1] == pytest.approx(rows["normal"].median(), rel=0.05)


def test_a_change_shows_in_its_cohort_and_window_and_not_in_its_peers(monitor):
    rows = hourly(range(3), 2000, **columns(2))
    changed = (pl.col("site") == "a") & (pl.col("time").dt.hour() == 1)
    rows = rows.with_columns(
        normal=pl.col("normal") + 20 * changed,
        colour=pl.when(changed).then(pl.lit("red")).otherwise("colour"),
        skewed=pl.when(~changed).then("skewed"),
    )
    table = entries_of(monitor, rows)
    (own, axis), (everyone, _) = read("site=a", table), read("all", table)
    changes = series.change_series(own, axis)
    assert changes["normal"].distance == pytest.approx([0, 0.65, 0], abs=0.05)
    assert changes["colour"].distance == pytest.approx([0, 0.65, 0], abs=0.05)
    assert changes["skewed"].unusable.tolist() == [0, 1, 0]
    assert np.isnan(changes["skewed"].distance[1])

    peers = series.peers_of(*(series.column_tables(tables, "normal") for tables in (own, everyone)))
    of_b = (
        rows.filter(site="b").group_by(pl.col("time").dt.hour(), maintain_order=True).agg(pl.mean("normal"))
    )
    assert series.number_series(peers, axis).mean == pytest.approx(of_b["normal"].to_numpy())


def test_windows_from_under_two_references_share_one_axis_and_one_histogram(monitor):
    other = monitor_of(hourly(range(-40, 0), 100, **columns(3)), bins=12)
    rows = hourly(range(3), 2000, **columns(4))
    tables, axis = read("all", entries_of(monitor, rows[:3000]), entries_of(other, rows[3000:]))
    assert series.traffic_series(tables, axis).rows.tolist() == [2000] * 3
    of_column = series.column_tables(tables, "normal")
    assert series.number_series(of_column, axis).mean == pytest.approx(
        rows["normal"].to_numpy().reshape(3, -1).mean(axis=1)
    )
    histogram = period_histogram(of_column)
    counts, _ = np.histogram(rows["normal"], [-np.inf, *histogram.edges[1:-1], np.inf])
    assert histogram.live == pytest.approx(counts / 6000, abs=0.005)
    colours = period_histogram(series.column_tables(tables, "colour"))
    assert colours.live[colours.labels.index("red")] == pytest.approx((rows["colour"] == "red").mean())


def test_a_replay_keeps_every_row_within_its_memory(monitor, monkeypatch):
    table = entries_of(monitor, hourly(range(600), **columns(5)))
    monkeypatch.setattr(source, "_MAX_BYTES", table.nbytes // 8)
    history = MemoryHistory()
    for first in range(0, len(table), 48):
        history.add(table[first : first + 48])
    (kept,) = history.read("all", ALWAYS)
    assert (len(kept) < 600 / 8, kept.rows.sum()) == (True, 2400)
