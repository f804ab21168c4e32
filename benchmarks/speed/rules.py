"""How long a real Prometheus takes over each shipped group of rules, at 100 cohorts and at 1,000.

It scrapes a real sidecar, whose model has two features and has drifted in a tenth of its cohorts.
"""

import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed import load
from benchmarks.speed.served import rows, served
from daews.stack.local import run_stack
from daews.stack.programs import get_json
from support.stack import eventually

WINDOWS, ROWS_EACH, READINGS = 6, 40, 3


def evaluations(cohorts: int) -> tuple[int, dict[str, float]]:
    """Returns the number of scraped series, and each rule group's median time in seconds."""
    shape, each = {"features": 2, "cohorts": cohorts}, ROWS_EACH * cohorts
    with (
        served(load.past(each, 12, **shape), max_cohorts=2 * cohorts, max_series=200 * cohorts) as sidecar,
        tempfile.TemporaryDirectory() as folder,
    ):
        live = rows(0, WINDOWS * load.MINUTE, WINDOWS * each, **shape)
        load.fire(
            sidecar.port,
            load.in_batches(live.with_columns(pl.col("x0") + 3 * pl.col("site").str.ends_with("7"))),
        )
        load.close_through(sidecar, WINDOWS, each, **shape)
        with run_stack(Path(folder), [sidecar.address], speedup=4, scrape_interval="5s") as stack:
            eventually(
                lambda: len(stack.query("cohort:daews_level:max")) > cohorts, "a level for each cohort", 40
            )
            times = defaultdict(dict)
            while not times or min(map(len, times.values())) <= READINGS:
                time.sleep(0.5)
                for group in get_json(f"{stack.prometheus_url}/api/v1/rules?exclude_alerts=true")["data"][
                    "groups"
                ]:
                    if errors := [rule["lastError"] for rule in group["rules"] if rule.get("lastError")]:
                        raise RuntimeError(errors)
                    times[group["name"]][group["lastEvaluation"]] = group["evaluationTime"]
        series = sidecar.http.get("/metrics").content.count(b"\ndaews_")
        return series, {name: np.median([*seen.values()][1:]) for name, seen in times.items()}


if __name__ == "__main__":
    (few, usual), (many, large) = evaluations(100), evaluations(1000)
    print(f"{few:,} and {many:,} series")
    for name, seconds in usual.items():
        print(
            f"{name}: {1000 * seconds:.0f} ms and {1000 * large[name]:.0f} ms (x{large[name] / seconds:.1f})"
        )
