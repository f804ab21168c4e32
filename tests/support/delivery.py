"""Traffic that comes thinly, late or in batches, and a sidecar's schedule and engine on a simulated clock."""

import numpy as np
import polars as pl

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.monitor.monitor import Monitor
from daews.windows.grid import WINDOW
from daews.windows.schedules.event_time import schedule_for
from daews.windows.schedules.position import SchedulePosition
from support.streams import HOUR, START, as_reference, batch

DAY = 24 * HOUR


def sparse_rows(rng, hours: range, rate=10, burst=1, sites=1, daily=0.0) -> pl.DataFrame:
    """`rate` rows an hour on average, in bursts of about `burst`. Each further site is smaller."""
    hour = np.array(hours)
    hour = hour.repeat(rng.poisson(rate / burst * (1 + daily * np.sin(2 * np.pi * hour / 24))))
    sizes, weights = rng.geometric(1 / burst, len(hour)), 1 / np.arange(1, sites + 1)
    count = sizes.sum()
    columns = {
        "t": START + (HOUR * (hour + 0.98 * rng.random(len(hour)))).repeat(sizes) + 60 * rng.random(count),
        "site": rng.choice([f"s{at}" for at in range(sites)], len(hour), p=weights / weights.sum()).repeat(
            sizes
        ),
        "f0": rng.normal(size=count),
        "f1": rng.lognormal(size=count),
        "kind": rng.choice(list("abc"), count),
    }
    return pl.DataFrame(columns).sort("t")


def sparse_model(sites=1, **settings) -> dict:
    features = {"f0": "numeric", "f1": "numeric", "kind": "categorical"}
    return {
        "name": "rare",
        "timestamp": "t",
        "cohorts": ["site"] * (sites > 1),
        "features": features,
    } | settings


FLEET = {
    "name": "fleet",
    "timestamp": "t",
    "cohorts": ["site"],
    "device": "unit",
    "features": {"x": "numeric"},
}


def fleet_rows(hours: range, seed=0) -> pl.DataFrame:
    """40 units at 4 sites. Volume and `x` have strong daily cycles, and the weather moves all alike."""
    rng = np.random.default_rng([seed, abs(hours.start)])
    hour, unit = np.array(hours).repeat(40), np.tile(np.arange(40), len(hours))
    cycle = np.sin(2 * np.pi * hour / 24)
    weather = 0.3 * rng.normal(size=len(hours)).repeat(40)
    sizes = np.round(4 + 2 * cycle).astype(int)
    count = sizes.sum()
    rows = pl.DataFrame(
        {
            "t": START + HOUR * (hour.repeat(sizes) + rng.random(count)),
            "hour": hour.repeat(sizes),
            "number": unit.repeat(sizes),
            "x": (2 * cycle + weather).repeat(sizes) + rng.normal(size=count),
        }
    )
    return rows.with_columns(
        unit=pl.format("u{}", "number"), site=pl.format("s{}", pl.col("number") // 10)
    ).sort("t")


class Served:
    """Rows come in the hour of their column `arrives`."""

    def __init__(self, model: Model, reference: pl.DataFrame | None) -> None:
        self.model, self._schedule = model, schedule_for(model, SchedulePosition())
        self.monitor = Monitor.start(model, None if reference is None else as_reference(model, reference))
        self._waiting, self.too_late, self.scored, self.silent = [], 0, 0, set()

    def play(self, rows: pl.DataFrame, hours: range) -> "Served":
        arriving = rows.partition_by("arrives", as_dict=True)
        for hour in hours:
            now = (START + HOUR * (hour + 1)) * SECOND
            if (hour,) in arriving:
                came = arriving[hour,]
                current = came["t"] >= START + HOUR * hour
                for request in (came.filter(~current), came.filter(current))[:: 1 if self._waiting else -1]:
                    self._waiting.append(new := batch(self.model, request))
                    self.too_late += self._schedule.admit(new[TIME].to_numpy(), now, 0)
            for moment in (now, now + self.model.grace_period + 2 * SECOND):
                while closing := self._schedule.close(moment, 100):
                    self._close(closing)
        return self

    def _close(self, closing) -> None:
        rows = pl.concat(self._waiting)
        places = closing.place(rows[TIME].to_numpy(), 0)
        self._waiting = [rows.filter(places >= len(closing.windows))]
        inside = (places >= 0) & (places < len(closing.windows))
        chunk = rows.with_columns(pl.Series(WINDOW, places)).filter(inside)
        self.scored += (
            self.monitor.advance(closing.windows, [chunk], cut_short=closing.cut_short).rows[:, 0].sum()
        )
        self.devices = self.monitor.snapshot().devices
        self.silent |= set(self.devices.filter("silent")["device"])

    def alerts(self) -> list:
        episodes = {each.id: each for each in self.monitor.take_episodes()}.values()
        return [each for each in episodes if each.kind == "quality" or each.level >= 2]


NIGHTLY = {
    "name": "nightly",
    "timestamp": "t",
    "window": "batch",
    "cohorts": ["site"],
    "features": {"x": "numeric", "y": "numeric", "kind": "categorical"},
}


def night(day: int, rows=600, seed=0) -> pl.DataFrame:
    """One run of a job that starts at about 23:30 and takes an hour. Its columns vary a little by the day."""
    rng = np.random.default_rng([seed, day + 10_000])
    columns = {
        "t": START + DAY * day + HOUR * (23.5 + rng.uniform(-0.3, 0.3) + np.arange(rows) / rows),
        "site": rng.choice(["north", "south"], rows),
        "x": rng.normal(0.05 * rng.normal(), size=rows),
        "y": rng.lognormal(0.05 * rng.normal(), size=rows),
        "kind": rng.choice(list("abc"), rows),
    }
    return pl.DataFrame(columns)


def nights(days: range, seed=0) -> pl.DataFrame:
    return pl.concat(night(day, seed=seed) for day in days)
