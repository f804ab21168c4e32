"""The engine gives one answer however it is driven, and survives a restart."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daews.errors import InputError
from daews.metrics.public import public_samples
from daews.monitor.monitor import Monitor
from daews.windows.grid import Grid, cut, rows_of
from support.streams import Stream, batch, changed, during, run, warnings_of, window_of
from support.watched import Watched

STREAM = Stream(cohorts=4, rows=30)
F0, W = pl.col("f0"), pl.col("w")
LIMIT = {"quantity": "feature_mean", "feature": "f0", "above": 5}


def story(live):
    live = changed(live, during(5, 25, "s0"), f0=F0 + 2)
    live = changed(live, during(15, 22, "s1"), f1=None)
    live = changed(live, during(30, 200, "s3"), site=pl.lit("new"))
    return live.filter(~during(0, 200, "s2") | (pl.col("id") // 4 % 8 == 0))


@pytest.mark.parametrize("timed", [True, False])
def test_windows_closed_one_by_one_with_restarts_between_equal_a_replay(tmp_path, timed):
    stream = Stream(cohorts=4, rows=30, seconds=10)
    reference, live = (rows.with_columns(unit=pl.col("id") % 12) for rows in stream.split(100, 170))
    reference, live = reference if timed else reference.drop("t"), story(live)
    reference.write_parquet(tmp_path / "reference.parquet")
    model = stream.model(reference=tmp_path / "reference.parquet", device="unit", false_alert_every="1h")
    replayed = run(model, reference, live)

    rows, windows = cut(batch(model, live), model.window, Grid.of(model), 0)
    parts, episodes, scores = {}, {}, []
    for at in range(len(windows)):
        if at % 7 == 0:
            before = monitor.snapshot().samples if at else None  # noqa: F821
            monitor = Monitor.open(model, parts)
            assert before in (None, monitor.snapshot().samples)
        chunks = rows_of(rows, at, at + 1).iter_slices(50)
        scores.append(monitor.advance(windows[at : at + 1], chunks, cut_short=at == 169).scores[0, 0])
        parts |= monitor.save()
        episodes |= {each.id: each for each in monitor.take_episodes()}

    def told(episodes):
        return sorted(
            (each.id, each.level, each.raised_at, str(each.resolved_at), each.cohorts) for each in episodes
        )

    assert len(episodes) >= 3
    assert told(episodes.values()) == told(replayed.episodes)
    assert scores == pytest.approx(replayed.timeline.scores[:, 0].tolist(), abs=1e-3)


def test_a_boundary_raises_level_four_at_once_within_the_open_episode():
    reference, live = STREAM.split(100, 60)
    live = changed(live, during(5, 40, "s1"), f0=F0 + pl.when(W == 20).then(9).otherwise(2))
    history = run(STREAM.model(boundaries=[LIMIT]), reference, live)
    (episode,) = warnings_of(history)
    assert (episode.level, window_of(history, episode.raised_at) < 20) == (4, True)
    assert "above the boundary of 5" in episode.summary
    assert history.timeline.levels[19:25, history.timeline.cohorts.index("site=s1")].tolist() == [
        2,
        4,
        4,
        4,
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("boundary", "message"),
    [
        ({"quantity": "acuracy"}, "did you mean 'accuracy'"),
        ({"quantity": "feature_men"}, "did you mean 'feature_mean'"),
        ({"quantity": "feature_mean", "feature": "f9"}, r"boundaries\[0\].feature"),
        ({"quantity": "window_rows", "check": "missing"}, "has no label `check`"),
        ({"quantity": "window_rows", "cohort": "sight=s1"}, "did you mean 'site='"),
    ],
)
def test_a_boundary_that_names_nothing_is_refused(boundary, message):
    with pytest.raises(InputError, match=message):
        Monitor.start(STREAM.model(boundaries=[boundary | {"above": 1}]), None)


def test_a_boundary_on_a_cohort_that_never_appears_is_told_of():
    history = run(STREAM.model(boundaries=[LIMIT | {"cohort": "site=S1"}]), *STREAM.split(30, 2))
    assert any("'site=S1', which has had no rows; did you mean 'site=s1'" in note for note in history.notes)


def test_the_cap_on_series_counts_what_it_drops_and_keeps_the_cohort_with_an_episode():
    stream = Stream(cohorts=30, rows=30)
    reference, live = stream.split(60, 8)
    live = changed(live, during(0, 8, "s29"), f0=F0 + 3)
    whole, capped = (Watched(stream.model(max_series=most), reference).play(live) for most in (20_000, 200))
    wanted, exported = (len(public_samples(each.model, each.samples)) for each in (whole, capped))
    assert exported <= 200
    assert capped.value("series_dropped") == wanted - exported
    assert capped.value("level", "site=s29", layer="observable") == 2


def test_a_flood_of_new_cohorts_evicts_none_and_is_counted():
    reference, live = STREAM.split(100, 3)
    flood = live.with_columns(site=pl.format("junk{}", "id"), id=pl.col("id") + 10**6)
    watched = Watched(STREAM.model(max_cohorts=10), reference).play(pl.concat([flood, live]))
    assert watched.value("window_rows", "site=s3") == 30
    assert watched.value("window_rows") == 240
    assert watched.value("overflow_rows_total", limit="max_cohorts") == 360 - 5  # one place is kept


def test_a_cohort_is_one_whether_it_is_spelt_2_or_2_point_0():
    reference, live = STREAM.split(100, 1)
    versions = pl.col("site").str.tail(1)
    watched = Watched(STREAM.model(), reference.with_columns(versions + ".0")).play(
        live.with_columns(versions)
    )
    assert watched.value("window_rows", "site=2.0") == 30


def test_rows_from_a_wrong_clock_are_left_out_of_a_replay_and_told_of():
    reference, live = STREAM.split(100, 20)
    live = changed(live, pl.col("id") % 500 == 0, t=pl.when(W < 10).then(86_400 * 400.0).otherwise(4e9))
    history = run(STREAM.model(), reference, live)
    assert len(history.timeline.ends) == 20
    assert any("rows were left out" in note for note in history.notes)


values = st.one_of(st.none(), st.sampled_from([0.0, 1.0, -1e30, 1e300, 1e-300]), st.floats(-5, 5))
tables = st.lists(
    st.tuples(st.integers(0, 40), st.sampled_from("abc"), values, values, st.sampled_from([None, "x", "y"])),
    min_size=1,
    max_size=30,
)


@settings(max_examples=25, deadline=None, derandomize=True, database=None, phases=["generate"])
@given(tables, tables, st.sampled_from([1, 40]), st.booleans())
def test_any_small_table_gives_finite_gauges(reference, live, copies, timed):
    def table(rows):
        schema = {"w": pl.Int64, "site": pl.String, "f0": pl.Float64, "f1": pl.Float64, "kind": pl.String}
        frame = pl.DataFrame(rows * copies, schema=schema, orient="row").with_row_index("id")
        return frame.with_columns(t=1.7e9 + 3600 * W, unit=pl.col("id") % 3)

    model = STREAM.model(features={"f0": "numeric", "f1": "numeric", "kind": "categorical"}, device="unit")
    watched = Watched(model, table(reference) if timed else table(reference).drop("t")).play(table(live))
    assert watched.value("windows_closed_total") == np.ptp([row[0] for row in live]) + 1
