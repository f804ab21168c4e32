"""CPU time to summarise and score one window of 100 cohorts x 30 features x 800 rows, beside two peers.

The peers check one cohort against 5,000 rows, and their time is multiplied by 100.
"""

import time

import numpy as np
from scipy import stats
from scipy.spatial.distance import jensenshannon

from benchmarks.speed.measuring import least_cpu
from benchmarks.speed.peers import number_from, peer
from daews.monitor.monitor import Monitor
from daews.windows.grid import Grid, cut, rows_of
from support.streams import Stream, as_reference, batch

FEATURES, COHORTS, ROWS, REPEATS = 30, 100, 800, 5
NANNYML = f"""
import time
import nannyml, numpy as np, pandas as pd
rng, names = np.random.default_rng(0), [f"f{{at}}" for at in range({FEATURES})]
def table(rows): return pd.DataFrame(rng.normal(size=(rows, {FEATURES})), columns=names)
times = []
for _ in range({REPEATS}):
    check = nannyml.UnivariateDriftCalculator(column_names=names, chunk_size={ROWS}).fit(table(5000))
    live = table({ROWS})
    start = time.process_time(); check.calculate(live); times.append(time.process_time() - start)
print(min(times))
"""


def daews() -> float:
    stream = Stream(FEATURES, COHORTS, ROWS)
    model, (reference, live) = stream.model(), stream.split(16, REPEATS)
    monitor = Monitor.start(model, as_reference(model, reference))
    rows, windows = cut(batch(model, live), model.window, Grid.of(model), 0)
    times = []
    for at in range(REPEATS):
        start = time.process_time()
        monitor.advance(windows[at : at + 1], [rows_of(rows, at, at + 1)])
        times.append(time.process_time() - start)
    return min(times)


def scipy_loop() -> float:
    rng, times = np.random.default_rng(0), []
    reference = rng.normal(size=5000)
    edges = np.quantile(reference, np.linspace(0, 1, 33))
    expected = np.histogram(reference, edges)[0] + 0.5
    for _ in range(REPEATS):
        columns, start = rng.normal(size=(FEATURES, ROWS)), time.process_time()
        for live in columns:
            observed = np.histogram(live, edges)[0] + 0.5
            stats.ks_2samp(reference, live, method="asymp")
            stats.wasserstein_distance(reference, live)
            stats.entropy(observed, expected) + stats.entropy(expected, observed)
            jensenshannon(observed, expected)
        times.append(time.process_time() - start)
    return min(times) * COHORTS


def nannyml() -> float:
    return number_from(peer("nannyml", NANNYML)) * COHORTS


def floor() -> float:
    """Times the binning alone, in bare NumPy."""
    values = np.random.default_rng(0).normal(size=(FEATURES, COHORTS * ROWS))
    edges, cohorts = np.quantile(values[0], np.linspace(0, 1, 65)[1:-1]), np.arange(COHORTS * ROWS) % COHORTS
    return least_cpu(lambda: [np.bincount(cohorts * 64 + np.searchsorted(edges, each)) for each in values])


if __name__ == "__main__":
    ours = daews()
    print(f"daews: {1000 * ours:.0f} ms")
    for name, seconds in (
        ("NannyML's default check", nannyml()),
        ("SciPy loop", scipy_loop()),
        ("floor", floor()),
    ):
        print(f"{name}: {1000 * seconds:.0f} ms, {seconds / ours:.1f} times as long")
