"""False alerts and delays for thin traffic, and the verdicts on single batches. All rows are synthetic.

PYTHONPATH=tests python benchmarks/timing.py [sparse|batches]
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.monitor.monitor import Monitor
from daews.windows.grid import Grid, cut
from support.delivery import DAY, NIGHTLY, night, nights, sparse_model, sparse_rows
from support.streams import HOUR, START, as_reference, batch, incidents_of, run, warnings_of

SEEDS = range(3)
QUIET_DAYS, SHIFTED_DAYS = 60, 10
TRAFFIC = {
    "10 an hour": {},
    "1 an hour": {"rate": 1},
    "bursts of 40": {"burst": 40},
    "bursts of 5, daily cycle": {"burst": 5, "daily": 0.9},
    "5 cohorts, daily cycle": {"sites": 5, "daily": 0.9},
    "5 cohorts, bursts of 10": {"sites": 5, "burst": 10},
}


def sparse() -> None:
    print(
        f"traffic, reference: false alerts, incidents in {QUIET_DAYS * len(SEEDS)} days; hours to find 1 sd"
    )
    change = START + QUIET_DAYS * DAY
    for name, traffic in TRAFFIC.items():
        for days in (30, 3, 0):
            false, incidents, delays = 0, 0, []
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                reference = sparse_rows(rng, range(-24 * days, 0), **traffic) if days else None
                live = sparse_rows(rng, range(24 * (QUIET_DAYS + SHIFTED_DAYS)), **traffic)
                live = live.with_columns(pl.col("f0") + (pl.col("t") >= change))
                history = run(Model(**sparse_model(traffic.get("sites", 1))), reference, live)
                raised = [(each.raised_at.timestamp() - change) / HOUR for each in warnings_of(history)]
                false += sum(hours <= 0 for hours in raised)
                incidents += sum(each.raised_at.timestamp() <= change for each in incidents_of(history))
                delays.append(min((round(hours) for hours in raised if hours > 0), default=None))
            print(f"{name}, {days} days: {false}, {incidents}; {delays}", flush=True)


def batches() -> None:
    print("reference, shift in sd: verdicts. Every tenth run is shifted.")
    model = Model(**NIGHTLY)
    for days in (60, 20, 3):
        found: dict[float, Counter[str]] = {shift: Counter() for shift in (0, 0.25, 0.5, 1)}
        shifts = [0 if day % 10 != 5 else (0.25, 0.5, 1)[day // 10 % 3] for day in range(150)]
        for seed in SEEDS:
            monitor = Monitor.start(model, as_reference(model, nights(range(-days, 0), seed)))
            live = pl.concat(
                night(day, seed=seed).with_columns(pl.col("x") + by) for day, by in enumerate(shifts)
            )
            rows, windows = cut(batch(model, live), model.window, Grid.of(model), 0)
            monitor.advance(windows, [rows])
            for shift, verdict in zip(shifts, monitor.verdicts, strict=True):
                found[shift][verdict.state] += 1
        for shift, states in found.items():
            print(f"{days} runs, {shift}: {dict(states)}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("sparse", "batches"):
        {"sparse": sparse, "batches": batches}[part]()
