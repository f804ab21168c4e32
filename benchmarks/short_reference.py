"""What daews finds, and whether it stays quiet, with 400 rows of reference from eight sensors at 1 Hz.

PYTHONPATH=tests python benchmarks/short_reference.py [FIRST_SEED [RUNS]]
"""

import sys

import numpy as np

from support.sensors import KINDS, SensorRun


def main(first_seed: int = 2000, count: int = 20) -> None:
    print("| sensors | quiet | 5 sd found in a minute | stated size found | half of it found |")
    print("|---|---|---|---|---|")
    for number, kind in enumerate(KINDS):
        seeds = range(first_seed + number * count, first_seed + (number + 1) * count)
        # Every other run loses a twentieth of its rows, and so gets longer windows.
        runs = [SensorRun.draw(kind, seed, lost_share=0.05 * (seed % 2)) for seed in seeds]
        quiet = sum(not run.notified(run.live) for run in runs)
        found = sum(run.seconds_to_find(run.shifted(5)) <= 60 for run in runs)
        stated, half = (
            np.mean([found for run in runs[: count // 2] for found in run.found_at_stated_size(factor)])
            for factor in (1, 0.5)
        )
        print(f"| {kind} | {quiet} of {count} | {found} of {count} | {stated:.0%} | {half:.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
