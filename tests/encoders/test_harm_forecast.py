"""The shipped forecast of harm inside the engine."""

import numpy as np
import polars as pl
import pytest

from daews.config.durations import DAY
from daews.encoders.harm.daily_history import DailyHistory
from daews.encoders.harm.inputs import INPUTS
from daews.monitor.monitor import Monitor
from daews.monitor.replay import replay
from daews.notifications.loss import CohortLoss, LossReport
from daews.windows.grid import Grid, cut, rows_of
from support.outcomes import HOUR, labelled_model, replayed, traffic
from support.streams import START, Stream, as_reference, batch, changed, during

STREAM = Stream(cohorts=2, rows=30, seconds=6 * 3600)
REFERENCE, LIVE = (
    rows.with_columns(p=pl.col("f0"), y=pl.col("f0") + pl.col("f1")) for rows in STREAM.split(112, 120)
)
LABELLED = {"prediction": {"column": "p", "task": "regression"}, "label": "y"}
RISING = np.interp(np.arange(120), [60, 70], [1, 1.6])


def reports(multiples):
    """After each window, the loss of every cohort is this multiple of its reference's."""
    ends = (START + (113 + np.arange(len(multiples))) * STREAM.seconds) * 10**6
    return [
        LossReport(int(end), "MAE", dict.fromkeys(("all", "site=s0"), CohortLoss(each, 1, each > 1.5)))
        for end, each in zip(ends, multiples, strict=True)
    ]


def timeline(multiples, live=LIVE, reference=REFERENCE, **settings):
    model = STREAM.model(**LABELLED | settings)
    told = reports(multiples)
    return replay(model, as_reference(model, reference), batch(model, live), loss_reports=told).timeline


@pytest.fixture(scope="module")
def rising():
    return timeline(RISING)


def test_the_probability_follows_the_loss_of_one_cohort_and_changes_no_alert(tmp_path):
    hit = (HOUR >= 40) & (pl.col("site") == "south")
    rows = changed(traffic("regression", 80, 1), hit, y=pl.col("y") + 1.5)
    default, off = (
        replayed(tmp_path, labelled_model(tmp_path, "regression", **keys), rows)
        for keys in ({}, {"encoders": "off"})
    )
    harm, cohorts = default.timeline.harm, default.timeline.cohorts
    assert np.nanmax(harm[:40]) < 0.25
    assert harm[-1, cohorts.index("site=south")] > 0.5 > 0.25 > harm[-1, cohorts.index("site=north")]
    assert np.isnan(off.timeline.harm).all()
    alerts = [
        [each.model_dump(exclude={"record": {"config_hash"}}) for each in run.episodes]
        for run in (default, off)
    ]
    assert alerts[0] and alerts[0] == alerts[1]


def test_harm_that_has_lasted_is_expected_to_go_on(rising):
    assert rising.harm[:60, 0].max() < 0.25
    assert 0.5 < rising.harm[-1, 0] < timeline(RISING**2).harm[-1, 0]


def test_a_wider_tolerance_makes_harm_less_probable():
    strict, lenient = (timeline([1.3] * 120, loss_tolerance=each).harm[-1, 0] for each in (0.1, 0.5))
    assert strict > 0.5 > 0.25 > lenient


def test_a_cohort_without_a_measured_loss_has_no_forecast(rising):
    given = dict(zip(rising.cohorts, ~np.isnan(rising.harm).all(axis=0), strict=True))
    assert given == {"all": True, "site=s0": True, "site=s1": False}


def test_the_forecast_ends_a_week_after_the_last_label():
    assert np.flatnonzero(~np.isnan(timeline([1.0] * 10).harm[:, 0])).tolist() == list(range(10 + 28))


@pytest.mark.parametrize(
    "unmeasured",
    [{"window": "30m"}, {"window": "2d"}, {"reference": REFERENCE.drop("t"), "live": LIVE.head(2400)}],
    ids=["short windows", "long windows", "provisional calibration"],
)
def test_there_is_no_forecast_where_its_calibration_was_never_measured(unmeasured):
    assert np.isnan(timeline(RISING, **unmeasured).harm).all()


def test_a_paused_window_has_no_forecast():
    pause = {"from": "2026-02-04T00:00:00Z", "until": "2026-02-05T00:00:00Z", "reason": "maintenance"}
    found = timeline(RISING, pauses=[pause])
    assert found.paused[:, 0].sum() == 4
    assert np.array_equal(np.isnan(found.harm[:, 0]), found.paused[:, 0])


def test_later_rows_and_labels_never_change_an_earlier_forecast(rising):
    # Window 50 is in the middle of a day, and of a batch.
    live = changed(LIVE, during(50, 120), f0=pl.col("f0") + 2)
    other = timeline(np.where(np.arange(120) < 50, RISING, 3), live)
    np.testing.assert_array_equal(other.harm[:50], rising.harm[:50])
    assert other.harm[50, 0] > rising.harm[50, 0]


def test_restarts_and_the_number_of_windows_closed_at_once_change_nothing(rising, tmp_path):
    REFERENCE.write_parquet(tmp_path / "reference.parquet")
    model = STREAM.model(reference=tmp_path / "reference.parquet", **LABELLED)
    rows, windows = cut(batch(model, LIVE), model.window, Grid.of(model), 0)
    parts, served = {}, []
    for at in range(80):
        if at % 9 == 0:
            monitor = Monitor.open(model, parts)
            monitor.outside.loss_reports = reports(RISING)
        served.append(monitor.advance(windows[at : at + 1], [rows_of(rows, at, at + 1)]).harm[0])
        parts |= monitor.save()
    assert np.array(served) == pytest.approx(rising.harm[:80], abs=1e-4, nan_ok=True)


def test_days_without_windows_are_zeros_in_the_history():
    history, vectors = DailyHistory.empty(), np.ones((3, 1, len(INPUTS)), np.float32)
    history.add(np.array([200, 201, 202]) * DAY // 2, vectors * [[[1]], [[2]], [[3]]])
    sequences = history.add(np.array([104 * DAY]), vectors[:1] * 4)
    assert sequences.horizons(np.array([0]), np.array([0]))[0, -6:, 0].tolist() == [0, 1, 3, 0, 0, 4]
