"""Error rates of the release comparison, and alerts around a rollout.

PYTHONPATH=tests python benchmarks/releases.py [SEEDS]
"""

import statistics
import sys
import tempfile
from pathlib import Path

import polars as pl

from support.canaries import Canary
from support.outcomes import replayed
from support.rollouts import HOUR, START, inputs, ramp, released_model, routed, scored

LOOKS = 50
CANARIES = [
    ("outcomes", "equal", Canary(), {"better", "worse"}),
    ("outcomes", "equal, mostly in one cohort", Canary(shares=(0.5, 0.02, 0)), {"better", "worse"}),
    ("outcomes", "equal, three times as variable", Canary(spread=3), {"better", "worse"}),
    ("outcomes", "equal, routed by users with 10 rows", Canary(burst=10), {"better", "worse"}),
    ("outcomes", "worse by 0.1 sd", Canary(0.1), {"better"}),
    ("predictions", "equal", Canary(), {"differs"}),
    ("predictions", "equal, mostly in one cohort", Canary(shares=(0.5, 0.02, 0)), {"differs"}),
    ("predictions", "equal, routed by users with 10 rows", Canary(burst=10), {"differs"}),
    ("predictions", "distance 0.05", Canary(0.125, levels=0), {"differs"}),
    ("predictions", "distance 0.1", Canary(0.252, levels=0), {"alike"}),
    ("predictions", "distance 0.2", Canary(0.507, levels=0), {"alike"}),
]


def comparisons(seeds: int) -> None:
    for evidence, name, canary, wrong in CANARIES:
        errors, needed = 0, []
        for seed in range(100, 100 + seeds):
            looks = list(canary.looks(evidence, LOOKS, seed))
            errors += any(each.state in wrong for each in looks)
            right = (each for each in looks if each.state not in {*wrong, "undecided", "not_enough_data"})
            needed += [first.rows] if (first := next(right, None)) else []
        median = f" after a median of {statistics.median(needed):,.0f} rows" if needed else ""
        print(
            f"{evidence}, {name}: ever wrong in {errors} of {seeds}; decided rightly in {len(needed)}{median}"
        )


def rollouts(seeds: int, directory: Path) -> None:
    """Two releases in 360 windows, which is half a budget period; and a drift of 0.3 sd in the last 48."""
    found: dict[str, list[float]] = {"releases": [], "none": []}
    false = dict.fromkeys(found, 0)
    for seed in range(100, 100 + seeds):
        reference = scored(inputs(-336, 0, seed + 1000), "regression")
        model = released_model(directory, "regression", reference=reference)
        for name, routes in (("releases", [("bad", ramp(10, 34)), ("v2", ramp(150, 174))]), ("none", [])):
            rows = scored(routed(inputs(0, 408, seed), *routes), "regression")
            rows = rows.with_columns(pl.col("p") + (HOUR >= 360) * 0.3 * rows["p"].tail(9000).std())
            raised = [
                ((each.raised_at.timestamp() - START) / 3600 - 360, each.diagnosis)
                for each in replayed(directory, model, rows).episodes
                if each.level >= 2
            ]
            false[name] += sum(delay <= 0 for delay, _ in raised)
            found[name] += [delay for delay, kind in raised if delay > 0 and kind == "prediction"][:1]
    for name, delays in found.items():
        print(
            f"{name}: {false[name]} false alerts, of a budget of {seeds / 2:g}; "
            f"later drift found in {len(delays)} of {seeds}, median delay {statistics.median(delays):g}"
        )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    with tempfile.TemporaryDirectory() as folder:
        rollouts(count // 5, Path(folder))
    comparisons(count)
