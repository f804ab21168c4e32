"""How often `daews.compare` raises a false alarm on real data, and which shifts it finds.

Each trial draws two disjoint random samples from one public data set, so any finding is false. For the power,
one numeric column of the second sample is shifted, and a trial counts if that column is named first.
"""

import sys

import numpy as np
import polars as pl

import daews
from benchmarks.speed.measuring import public_data

# Each data set with a cohort column, and a column whose distribution has no heavy tail.
DATA_SETS = {
    "nyc_flights": ("origin", "air_time"),
    "beijing_air": ("station", "TEMP"),
    "census_ma_employment": ("SEX", "AGEP"),
    "nsw_electricity": ("up", "nswdemand"),
}
SIZES = ((100, 100), (1000, 1000), (10_000, 100), (10_000, 10_000))
SHIFTS = (0.1, 0.25, 0.5)


def split(rows: pl.DataFrame, sizes: tuple[int, int], seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    drawn = rows[np.random.default_rng(seed).choice(rows.height, sum(sizes), replace=False)]
    return drawn[: sizes[0]], drawn[sizes[0] :]


def main(trials: int) -> None:
    data = {name: pl.read_parquet(public_data(f"{name}.parquet")) for name in DATA_SETS}
    print(
        "| rows | false alarms | with cohorts | " + " | ".join(f"{each} sd found" for each in SHIFTS) + " |"
    )
    for sizes in SIZES:
        alarms, cohort_alarms, found = 0, 0, np.zeros(len(SHIFTS), int)
        for name, (cohort, column) in DATA_SETS.items():
            for seed in range(trials):
                reference, current = split(data[name], sizes, seed)
                alarms += daews.compare(reference, current).state != "fine"
                cohort_alarms += daews.compare(reference, current, cohorts=[cohort]).state != "fine"
                for index, shift in enumerate(SHIFTS if seed < trials // 5 else ()):
                    shifted = current.with_columns(pl.col(column) + shift * data[name][column].std())
                    found[index] += daews.compare(reference, shifted).drifted[:1] == [column]
        total, shifted_total = trials * len(data), trials // 5 * len(data)
        cells = [f"{alarms} of {total}", f"{cohort_alarms} of {total}"]
        cells += [f"{count} of {shifted_total}" for count in found]
        print(f"| {sizes[0]:,} and {sizes[1]:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
