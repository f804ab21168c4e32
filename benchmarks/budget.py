"""False drift alerts on stable synthetic streams, against the default budget.

PYTHONPATH=tests python benchmarks/budget.py
"""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from support.streams import HOUR, Stream, incidents_of, run, warnings_of

DAY = 24 * HOUR


@dataclass(frozen=True)
class Case:
    stream: Stream
    reference: int  # windows
    live: int
    seeds: int
    timed: bool = True
    devices: bool = False  # every row of a window comes from a device of its own


CASES = {
    "independent rows": Case(Stream(5, 3, 50, DAY), 140, 1000, 10),
    "AR(1) 0.9 between rows": Case(Stream(5, 3, 50, DAY, row_memory=0.9), 140, 1000, 10),
    "AR(1) 0.7 between windows": Case(Stream(5, 3, 50, DAY, window_memory=0.7), 140, 1000, 10),
    "AR(1) 0.9 between windows": Case(Stream(5, 3, 50, DAY, window_memory=0.9), 200, 1000, 10),
    "daily cycle, hourly windows": Case(Stream(5, 3, 50, row_memory=0.9, daily=3), 336, 2880, 6),
    "30 features x 50 cohorts": Case(Stream(30, 50, 20, DAY), 140, 600, 3),
    "10,000 devices": Case(Stream(3, 2, 5000, DAY), 100, 400, 3, devices=True),
    "no timestamps, independent": Case(Stream(5, 3, 50, DAY), 140, 1000, 10, timed=False),
    "no timestamps, AR(1) 0.9": Case(Stream(5, 3, 50, DAY, row_memory=0.9), 140, 1000, 10, timed=False),
    "no timestamps, daily cycle": Case(Stream(5, 3, 50, row_memory=0.9, daily=3), 96, 2880, 6, timed=False),
}


def measure(case: Case, seed: int) -> Counter[str]:
    stream = case.stream
    unit = pl.col("id") % (stream.rows * stream.cohorts)
    reference, live = (rows.with_columns(unit=unit) for rows in stream.split(case.reference, case.live, seed))
    model = stream.model(device="unit" if case.devices else None)
    history = run(model, reference if case.timed else reference.drop("t"), live)
    false, quality = len(warnings_of(history)), len(incidents_of(history))
    weak = len(history.episodes) - false - quality
    return Counter(false=false, weak=weak, quality=quality, budget=case.live / history.budget_windows)


def main() -> None:
    print("| stream | false alerts | budget | weak signals | quality incidents |\n|---|---|---|---|---|")
    for name, case in CASES.items():
        total = sum((measure(case, 100 + seed) for seed in range(case.seeds)), Counter())
        print(
            f"| {name} | {total['false']} | {total['budget']:.0f} | {total['weak']} | {total['quality']} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
