"""The detector of harm, on simulated losses."""

import numpy as np
import polars as pl
import pytest

from daews.config.durations import HOUR
from daews.config.schema import Model
from daews.ingest.batch import TIME, cohort_column
from daews.layers.outcome.columns import LABEL, PREDICTED
from daews.layers.outcome.harm.detector import HarmDetector
from daews.layers.outcome.harm.losses import WindowLosses
from daews.layers.outcome.harm.reference import ReferenceLoss
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Windows
from daews.windows.pauses import PauseSpan

BUDGET = 200  # windows for each false alert
SITE, NUMBER = pl.col(cohort_column("site")), pl.col(WINDOW)


def model_of(task="regression", window="1h"):
    settings = {"name": "m", "timestamp": "t", "window": window, "cohorts": ["site"], "label": "y"}
    budget = {"false_alert_every": f"{BUDGET}h"} if window == "1h" else {}
    return Model.model_validate(settings | budget | {"prediction": {"column": "p", "task": task}})


def simulated(task, windows, rows, seed, *, swing=0.0, memory=0.0, labelled=1.0):
    """A window's rows share a factor, whose log has the spread `swing` and the autocorrelation `memory`."""
    rng, shared = np.random.default_rng(seed), np.zeros(windows)
    for index in range(1, windows):
        shared[index] = memory * shared[index - 1] + np.sqrt(1 - memory**2) * rng.normal()
    window = np.repeat(np.arange(windows), rows)
    factor = np.exp(swing * shared)[window]
    if task == "binary":
        predicted, label = np.full(len(window), 0.03), rng.random(len(window)) < 0.03 * factor
    else:
        predicted, label = np.zeros(len(window)), factor * rng.standard_t(4, len(window))
    site = rng.choice(["large", "middle", "thin"], len(window), p=[0.7, 0.28, 0.02])
    label = np.where(rng.random(len(window)) < labelled, label, np.nan)
    columns = {WINDOW: window, TIME: window * HOUR, cohort_column("site"): site}
    return pl.DataFrame(columns | {PREDICTED: predicted, LABEL: label}).fill_nan(None)


def harmed(model, reference, rows, pauses=(), *, timed=True):
    """Whether each cohort is harmed after each window."""
    count, cohort_index, detector = rows[WINDOW].max() + 1, CohortIndex(), HarmDetector()
    usual = ReferenceLoss.fit(model, reference.drop(WINDOW), timed=timed)
    losses = WindowLosses.of(rows, model, cohort_index, count)
    windows = Windows.between(np.arange(count) * HOUR, np.arange(1, count + 1) * HOUR)
    steps = detector.advance(model, usual, cohort_index, windows, losses, pauses)
    return dict(zip(cohort_index.names, np.array([detector.harmed for _ in steps]).T, strict=True))


def worse(rows, where, factor=2):
    return rows.with_columns(pl.when(where).then(pl.col(LABEL) * factor).otherwise(LABEL).alias(LABEL))


@pytest.mark.parametrize(
    ("task", "rows", "noise", "labelled", "timed"),
    [
        ("regression", 100, {"swing": 0.4}, 1, True),
        ("regression", 100, {"swing": 0.2, "memory": 0.6}, 1, True),
        ("regression", 100, {"swing": 0.1}, 0.05, False),
        ("binary", 100, {"swing": 0.3}, 1, True),
        ("binary", 20, {}, 1, False),
    ],
)
def test_stationary_losses_keep_the_budget(task, rows, noise, labelled, timed):
    alerts, runs, windows = 0, 10, 400
    for seed in range(runs):
        reference = simulated(task, 100, rows, seed, **noise)
        live = simulated(task, windows, rows, 100 + seed, labelled=labelled, **noise)
        anywhere = np.any(list(harmed(model_of(task), reference, live, timed=timed).values()), axis=0)
        alerts += (np.diff(anywhere.astype(int), prepend=0) > 0).sum()
    assert alerts <= runs * windows / BUDGET


REFERENCE, LIVE = simulated("regression", 100, 400, 1), simulated("regression", 260, 400, 2)


@pytest.mark.parametrize(("window", "within"), [("1h", 25), ("10s", 3), ("400 rows", 3)])
def test_a_doubled_loss_is_found_and_its_repair_is_too(window, within):
    rows = worse(LIVE, NUMBER.is_between(100, 199))
    found = np.flatnonzero(harmed(model_of(window=window), REFERENCE, rows)["all"])
    assert 100 < found[0] <= 100 + within
    assert 199 <= found[-1] <= 205
    assert len(found) == found[-1] - found[0] + 1


@pytest.mark.parametrize(
    ("where", "factor"), [(NUMBER >= 50, 1.1), (NUMBER >= 50, 0.3), (NUMBER == 50, 1000)]
)
def test_a_tolerated_rise_a_fall_and_one_bad_window_are_no_harm(where, factor):
    assert not harmed(model_of(), REFERENCE, worse(LIVE, where, factor))["all"].any()


def test_harm_in_a_thin_cohort_is_found_there_and_ends_when_the_cohort_retires():
    rows = worse(LIVE, SITE == "thin").filter((SITE != "thin") | (NUMBER < 60))
    found = harmed(model_of(), REFERENCE, rows)
    assert [name for name, flags in found.items() if flags.any()] == ["site=thin"]
    assert (found["site=thin"][59], found["site=thin"][200], found["site=thin"][-1]) == (True, True, False)


@pytest.mark.parametrize(("factor", "expected"), [(1, False), (2, True)])
def test_a_new_cohort_is_compared_with_the_whole_reference(factor, expected):
    found = harmed(model_of(), REFERENCE.filter(SITE != "middle"), worse(LIVE, SITE == "middle", factor))
    assert found["site=middle"].any() == expected


def test_a_paused_cohort_harms_neither_itself_nor_the_whole_model():
    rows, pause = worse(LIVE, SITE == "large", 3), PauseSpan(0, 100 * HOUR, ("site=large",))
    found = harmed(model_of(), REFERENCE, rows, [pause])
    for cohort in ("all", "site=large"):
        assert (found[cohort][:100].any(), found[cohort][-1]) == (False, True)
