"""While rows stay away, an incident says so, whatever is done to the config or the reference."""

from functools import cache
from random import Random

import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.monitor.checkpoint import loss_of
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.windows.grid import WINDOW, Grid, Windows
from support.outages import OUTAGES, SILENT_SITE, STREAM, live_hour, plant, telling_of, without
from support.streams import HOUR, START, as_reference, batch

REFERENCE, LIVE = plant(96, 200)
ZERO = START + 96 * HOUR
OUTAGE = 24  # the hour in which it begins
PREDICTION = {"prediction": {"column": "p", "task": "binary"}}

# A new value for each key of the config, with any other keys that it needs.
KEYS = {
    "name": {"name": "other"},
    "labels": {"labels": {"team": "a"}},
    "mode": {"mode": "shadow"},
    "reference": {"reference": "other.parquet"},
    "timestamp": {"timestamp": "t2"},
    "timestamp_format": {"timestamp_format": "epoch_s"},
    "timezone": {"timezone": "Asia/Tokyo"},
    "id": {"id": "id2"},
    "window": {"window": "2h"},
    "grace": {"grace": "5m"},
    "max_lateness": {"max_lateness": "3h"},
    "expect_every": {"expect_every": "3h"},
    "false_alert_every": {"false_alert_every": "400d"},
    "cohorts": {"cohorts": ["tier", "site"]},
    "device": {"device": "tier"},
    "version": {"version": "build"},
    "sensitive": {"sensitive": ["id"]},
    "features": {"features": {"f1": {"type": "numeric", "max": 50}}},
    "prediction": PREDICTION,
    "boundaries": {"boundaries": [{"quantity": "feature_mean", "feature": "f0", "above": 5}]},
    "pauses": {
        "pauses": [{"from": "2020-01-01T00:00:00Z", "until": "2020-01-02T00:00:00Z", "reason": "works"}]
    },
    "retire_after": {"retire_after": "30d"},
    "risk": {"risk": "high"},
    "reversible": {"reversible": False},
    "loss_tolerance": {"loss_tolerance": 0.5},
    "min_effect": {"min_effect": 0.2},
    "min_rows": {"min_rows": 20},
    "bins": {"bins": 8},
    "local_limit": {"local_limit": 0.1},
    "persistence": {"persistence": {"q": 2, "k": 3, "stabilisation": 5}},
    "encoders": {"encoders": "inform"},
    "detectors": {"detectors": {"psi": {"weight": 0}}},
    "max_cohorts": {"max_cohorts": 500},
    "max_devices": {"max_devices": 200_000},
    "max_series": {"max_series": 50_000},
    "kserve": {"kserve": {"columns": ["f0", "f1"]}},
    "source": {"source": {"kafka": {"brokers": ["127.0.0.1:9092"], "topic": "rows"}}},
    "review": {"review": {"two_people": not Model.model_fields["review"].default.two_people}},
    "grounding": {"grounding": {"scores": {"grounding_drift": {"name": "p", "higher_is": "worse"}}}},
    "label": PREDICTION | {"label": "y"},
    "consistency": {"consistency": {"ordered": "f0 < f1 + 10"}},
}
MORE_CONFIGS = {
    "a shorter window": {"window": "20m"},
    "a window of a day": {"window": "1d"},
    "less stabilisation": {"persistence": {"stabilisation": 1}},
    "a lower limit": {"max_cohorts": 1, "max_devices": 1, "bins": 16},
}
REFERENCES = {
    "a thinner reference": REFERENCE.filter(pl.col("id") // 8 % 3 == 0),
    "a reference without the site": REFERENCE.filter(pl.col("site") != SILENT_SITE),
    "a reference with the sites in another order": REFERENCE.filter(
        (pl.col("site") == "s3") | (pl.col("id") // 8 % 4 > 0)
    ),
    "a reference too short for cycles": REFERENCE.filter(live_hour >= -40),
    "a reference without a clock": REFERENCE.drop("t"),
    "no reference": None,
}


class Plant:
    def __init__(self, parts, changes=(), reference=REFERENCE):
        self.model = STREAM.model(**{"device": "unit", "encoders": "off"} | dict(changes))
        approved = None
        if reference is not None:
            key = f"{reference.shape} {reference['id'].sum()}"
            approved = ApprovedReference(key, lambda: as_reference(self.model, reference))
        self.loss = loss_of(self.model, parts, approved)
        self.monitor = Monitor.open(self.model, parts, approved=approved)
        self.episodes = {each.id: each for each in self.monitor.take_episodes()}

    def play(self, rows, first, end):
        """These hours, with or without rows."""
        grid = Grid.of(self.model)
        start, stop = grid.number((ZERO + HOUR * np.array([first, end])) * 1_000_000).tolist()
        rows = batch(self.model, rows)
        rows = rows.with_columns(pl.Series(WINDOW, grid.number(rows[TIME].to_numpy()) - start))
        self.monitor.advance(
            grid.windows(start, stop - start), [rows.filter(pl.col(WINDOW).is_between(0, stop - start - 1))]
        )
        self.episodes |= {each.id: each for each in self.monitor.take_episodes()}
        return self

    def alerts(self, kind):
        return [each for each in self.episodes.values() if each.kind == kind and each.level >= 2]


@cache
def stored(outage, hour):
    before = Plant({}).play(without(LIVE, outage, OUTAGE), 0, hour)
    return before.monitor.save(), [each.id for each in telling_of(outage, before.monitor.open_episodes())]


def test_every_key_of_the_config_is_tried():
    assert set(KEYS) == set(Model.model_fields) - {"outcome_boundaries"}
    unchanged = STREAM.model(device="unit", encoders="off")
    for key, changes in KEYS.items():
        assert getattr(STREAM.model(**changes), key) != getattr(unchanged, key)


@pytest.mark.parametrize("event", [*KEYS, *MORE_CONFIGS, *REFERENCES])
def test_an_outage_is_told_after(event):
    changes, reference = (KEYS | MORE_CONFIGS).get(event, {}), REFERENCES.get(event, REFERENCE)
    # The event comes as the rows stop, before the incident is raised, or while it is open.
    hours = Random(event).sample([OUTAGE, OUTAGE + 1, OUTAGE + 12], 3)
    for outage, hour in zip(OUTAGES, hours, strict=True):
        if (event, outage) == ("device", "device"):
            continue  # these are other devices
        parts, opened = stored(outage, hour)
        assert bool(opened) == (hour == OUTAGE + 12)
        after = Plant(parts, changes, reference)
        assert not set(opened) & {each.id for each in (after.loss.episodes if after.loss else [])}
        windows = 6 * after.model.window.micros // (HOUR * 1_000_000)
        after.play(without(LIVE, outage, OUTAGE), hour, hour + max(windows, 24))
        told = [each.id for each in telling_of(outage, after.monitor.open_episodes())]
        assert told and set(opened) <= set(told), (outage, hour)
        assert "cohort_mix" not in [each.diagnosis for each in after.alerts("drift")], (outage, hour)
        assert after.monitor.snapshot().episodes


@pytest.mark.parametrize("event", ["window", "cohorts", "timezone", "a shorter window", *REFERENCES])
def test_the_incident_recovers_with_the_rows_and_no_other_is_raised_after(event):
    parts, (opened,) = stored("site", OUTAGE + 12)
    after = Plant(parts, (KEYS | MORE_CONFIGS).get(event, {}), REFERENCES.get(event, REFERENCE))
    after.play(LIVE, OUTAGE + 12, OUTAGE + 60)
    assert [(each.id, each.resolution) for each in after.alerts("quality")] == [(opened, "recovered")]


def test_a_silent_site_that_the_new_reference_lacks_is_still_known_to_be_large():
    """A cohort of a few rows would not be named in a notification."""
    after = Plant(stored("site", OUTAGE + 12)[0], reference=REFERENCES["a reference without the site"])
    assert after.monitor.cohort_index.sizes()[f"site={SILENT_SITE}"] == (96 + OUTAGE) * STREAM.rows


@pytest.mark.parametrize("changes", [{"bins": 8}, {"window": "2h"}, {"window": "30m"}])
def test_a_shortfall_is_not_learned_as_usual(changes):
    rows = LIVE.filter((live_hour < OUTAGE) | (pl.col("id") // 8 % 5 == 0))
    before = Plant({}).play(rows, 0, OUTAGE + 6)
    (incident,) = before.monitor.open_episodes()
    after = Plant(before.monitor.save(), changes).play(rows, OUTAGE + 6, OUTAGE + 48)
    assert incident.id in [each.id for each in after.monitor.open_episodes()]


@pytest.mark.parametrize("window", ["batch", "90 rows"])
def test_a_silent_site_stays_an_incident_in_windows_without_a_clock(window):
    parts, opened = stored("site", OUTAGE + 12)
    after, rows = Plant(parts, {"window": window}), without(LIVE, "site", OUTAGE)
    for hour in range(OUTAGE + 12, OUTAGE + 24):
        start = np.array([ZERO + hour * HOUR]) * 1_000_000
        own = batch(after.model, rows.filter(live_hour == hour)).with_columns(
            pl.lit(0, pl.Int64).alias(WINDOW)
        )
        after.monitor.advance(Windows.between(start, start + HOUR * 1_000_000), [own])
    assert [each.id for each in after.monitor.open_episodes() if each.level >= 2] == opened


def test_the_end_of_a_provisional_calibration_forgets_no_rows():
    rows = without(plant(96, 512)[1], "total", 512)
    watched = Plant({}, reference=REFERENCE.drop("t")).play(rows, 0, 511)
    assert not watched.monitor.baseline.learned_live
    assert watched.play(rows, 511, 512).monitor.baseline.learned_live
    assert telling_of("total", watched.play(rows, 512, 524).monitor.open_episodes())


@pytest.mark.parametrize("limits", [{"max_cohorts": 3}, {"max_cohorts": 50}, {"max_devices": 4}])
def test_raising_a_limit_resets_nothing(limits):
    apart = {"f1": pl.col("f1") + 3 * (pl.col("site") == "s3")}  # it needs a reference of its own
    reference = REFERENCE.with_columns(**apart)
    rows = LIVE.with_columns(**apart, f0=pl.col("f0") + 2 * ((pl.col("site") == "s0") & (live_hour >= 10)))
    before = Plant({}, limits, reference).play(rows, 0, 24)
    (warning,) = before.alerts("drift")
    after = Plant(before.monitor.save(), reference=reference)
    assert after.loss is None
    assert not [each for each in after.episodes.values() if each.level >= 2]
    after.play(rows, 24, 60)
    assert [each.id for each in after.monitor.open_episodes() if each.level >= 2] == [warning.id]
    assert len(after.monitor.cohort_index) == 5
    assert after.monitor.snapshot().devices.height == 9


def test_a_device_that_is_long_gone_gives_up_its_place_and_a_silent_one_does_not():
    """Two devices are replaced on day 10, by ones that find no place. The meter falls silent on day 43."""
    days = {"window": "1d", "max_devices": 9}
    rows = plant(0, 24 * 64)[1].with_columns(pl.col("t") + 96 * HOUR).filter(pl.col("id") // 8 % 5 == 0)
    replaced = pl.col("unit").is_in(["u0", "u2"]) & (live_hour >= 24 * 10)
    rows = rows.with_columns(unit=pl.when(replaced).then("new-" + pl.col("unit")).otherwise("unit"))
    rows, watched = without(rows, "device", 24 * 43), Plant({}, days, None)
    for day in range(0, 64, 4):
        watched.play(rows, 24 * day, 24 * (day + 4))
    devices = dict(watched.monitor.snapshot().devices.select("device", "silent").rows())
    assert devices == dict.fromkeys(["u1", "u3", "u4", "u5", "u6", "u7", "new-u0", "new-u2"], False) | {
        "meter": True
    }
    assert [each for each in watched.monitor.open_episodes() if each.evidence[0].signal == "silent_devices"]
