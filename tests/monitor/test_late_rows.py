"""Rows that miss their window, through the schedule and the engine."""

import polars as pl
import pytest

from daews.config.schema import Model
from support.delivery import FLEET, Served, fleet_rows
from support.streams import HOUR, START

HOURS = range(80)
AT, NUMBER = pl.col("hour"), pl.col("number")
SITE = NUMBER < 10


def uploads(every, phase=0):
    return ((AT + phase) // every + 1) * every - 1 - phase


def served(late, arrives, change=lambda rows: rows):
    rows = change(fleet_rows(range(-24, HOURS.stop), seed=1))
    rows = rows.with_columns(arrives=pl.when(late).then(arrives).otherwise(AT))
    return Served(Model(**FLEET), fleet_rows(range(-14 * 24, 0))).play(rows, HOURS), rows


def hour_of(instant):
    return (instant.timestamp() - START) / HOUR


@pytest.mark.parametrize(
    ("late", "arrives"),
    [(SITE, AT + 6), (SITE, uploads(24)), (NUMBER % 4 == 0, AT + 9), (NUMBER % 4 == 0, uploads(12, NUMBER))],
    ids=["a site lags", "a site uploads daily", "some devices lag", "some upload in turn"],
)
def test_habitual_lateness_is_scored_and_raises_nothing(late, arrives):
    sidecar, rows = served(late, arrives)
    closed = sidecar.monitor.windows
    assert closed >= len(HOURS) - 1
    assert sidecar.scored >= rows.filter(pl.col("arrives").is_between(0, closed - 1)).height
    assert (sidecar.too_late, sidecar.alerts(), sidecar.silent) == (0, [], set())
    assert not sidecar.devices["drifting"].any()


def test_a_late_site_that_drifts_is_found():
    sidecar, _ = served(SITE, AT + 6, lambda rows: rows.with_columns(pl.col("x") + 1.5 * (SITE & (AT >= 40))))
    (alert,) = sidecar.alerts()
    assert (alert.kind, alert.cohorts, alert.features) == ("drift", ["site=s0"], ["x"])
    assert 46 < hour_of(alert.raised_at) <= 56


def test_a_late_site_that_stops_is_found():
    sidecar, _ = served(SITE, AT + 6, lambda rows: rows.filter(~(SITE & (AT >= 40))))
    (alert,) = sidecar.alerts()
    assert (alert.diagnosis, alert.cohorts) == ("ingestion", ["site=s0"])
    assert 46 < hour_of(alert.raised_at) <= 66


def test_an_outage_is_one_incident_and_its_backlog_is_neither_surge_nor_drift():
    sidecar, _ = served(SITE & AT.is_between(40, 52), 53)
    (alert,) = sidecar.alerts()
    assert (alert.diagnosis, hour_of(alert.raised_at)) == ("ingestion", 42)
    assert hour_of(alert.resolved_at) <= 58


def test_rows_past_the_limit_are_a_fault():
    sidecar, _ = served(SITE & (AT >= 10), AT + 60)
    assert sidecar.too_late > 0
    assert sidecar.monitor.open_episodes()[0].diagnosis == "ingestion"
