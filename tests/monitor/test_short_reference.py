"""References of a few dozen to a few hundred rows. benchmarks/short_reference.py has the larger study."""

from itertools import cycle

import numpy as np
import polars as pl
import pytest
from scipy import stats

from daews.drift.mean_shift_limits import _t_quantile
from daews.monitor.monitor import Monitor
from daews.monitor.sensitivity import describe_sensitivity
from daews.monitor.settings import settings_of
from daews.windows.schedules.recorded import ReplayWindows
from support.sensors import KINDS, ROW, SensorRun
from support.streams import Stream, as_reference, batch


def ten_runs():
    kinds = zip(range(10), cycle(KINDS))
    return [SensorRun.draw(kind, seed, columns=4, live=400, lost_share=seed % 2 / 20) for seed, kind in kinds]


def test_with_400_rows_a_step_of_five_deviations_is_found_within_a_minute():
    assert sum(run.seconds_to_find(run.shifted(5)) <= 60 for run in ten_runs()) >= 9


def test_with_400_rows_unchanged_sensors_notify_nobody():
    assert sum(not run.notified(run.live) for run in ten_runs()) >= 9


@pytest.mark.parametrize(("rows", "window"), [(30, "10s"), (30, "20 rows"), (400, "1m"), (400, "1h")])
def test_a_gross_change_that_creeps_in_is_found_with_any_window(rows, window):
    run = SensorRun.draw("AR(1) 0.8", 0, reference=rows, window=window, columns=1)
    assert run.seconds_to_find(run.shifted(110, rows=200)) < 240


def test_a_provisional_calibration_does_not_wait_a_day_for_a_large_shift():
    run = SensorRun.draw("AR(1) 0.5", 0, window="1m", columns=2)
    assert run.seconds_to_find(run.shifted(5)) <= 240


def test_far_more_noise_is_found_in_a_wandering_column():
    run = SensorRun.draw("AR(1) 0.95", 0, columns=2)
    noise = pl.Series(np.random.default_rng(0).normal(0, 2, run.live.height))
    assert run.seconds_to_find(run.live.with_columns(pl.col("f0") + noise * (run.onset <= ROW))) <= 60


def test_a_spike_is_no_step_and_the_end_of_a_step_ends_its_warning():
    run = SensorRun.draw("AR(1) 0.95", 0, columns=2)
    assert not run.notified(run.live.with_columns(pl.col("f0") + 5 * (run.onset == ROW)))
    (warning,) = run.notified(run.live.with_columns(pl.col("f0") + 5 * ROW.is_between(500, 700)))
    assert warning.resolved_at.timestamp() > run.live.filter(ROW == 700)["t"].item()


def test_a_jump_is_remembered_across_a_restart():
    run = SensorRun.draw("AR(1) 0.99", 0, columns=1)
    monitor = Monitor.start(run.model, as_reference(run.model, run.reference), settings_of(run.model, None))
    parts = {}
    live = run.shifted(3).filter(run.onset + 50 > ROW)
    for windows, rows, _ in ReplayWindows.of(batch(run.model, live), run.model).slices(lambda: 1):
        monitor.advance(windows, [rows])
        parts |= monitor.save()
        monitor = Monitor.open(run.model, parts)
    assert monitor.level((0, 0)) == 2


def test_the_size_that_daews_says_it_can_see_is_found_and_a_third_of_it_is_not():
    runs = [SensorRun.draw(kind, seed) for seed, kind in enumerate(list(KINDS)[:4])]
    assert np.mean([run.found_at_stated_size() for run in runs]) >= 0.9
    assert np.mean([run.found_at_stated_size(1 / 3) for run in runs]) <= 0.2


def test_a_long_reference_has_no_statement_of_its_limits():
    stream = Stream(features=1, rows=20)
    reference, _ = stream.split(120, 0)
    model = stream.model()
    assert describe_sensitivity(model, Monitor.start(model, as_reference(model, reference)).baseline) is None


def test_the_quantile_of_students_t_is_near_scipys():
    degrees = np.array([5.0, 8, 20, 100])
    assert _t_quantile(4.2, degrees) == pytest.approx(stats.t.isf(stats.norm.sf(4.2), degrees), rel=0.06)
