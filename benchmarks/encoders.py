"""What the encoders add: to a window at 100 cohorts x 30 features, to a year's replay, and to memory.

PYTHONPATH=tests python benchmarks/encoders.py    (Linux only)
"""

import time
from copy import deepcopy
from pathlib import Path
from statistics import median

from daews.encoders.weights import shipped
from daews.monitor.monitor import Monitor
from daews.monitor.state import MonitorState
from daews.windows.grid import Grid, cut, rows_of
from support.streams import Stream, as_reference, batch, run

MODES = ("off", "harm", "inform", "warn")


def resident() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def one_window() -> None:
    stream = Stream(features=30, cohorts=100, rows=20)
    reference, live = stream.split(72, 60)
    model = stream.model()
    fitted = Monitor.start(model, as_reference(model, reference))
    monitors = {}
    for mode in MODES:
        own = model.model_copy(update={"encoders": mode})
        register, fleet = deepcopy((fitted._state.summariser, fitted._state.fleet))
        monitors[mode] = Monitor(
            own, fitted.baseline, MonitorState.start(own, fitted.baseline, register, fleet)
        )
    rows, windows = cut(batch(model, live), model.window, Grid.of(model), 0)
    seconds: dict[str, list[tuple[float, float]]] = {mode: [] for mode in MODES}
    for at in range(len(windows)):
        for mode, monitor in monitors.items():
            began = time.process_time()
            monitor.advance(windows[at : at + 1], [rows_of(rows, at, at + 1)])
            evaluated = time.process_time()
            monitor.snapshot()
            monitor.save()
            seconds[mode].append((evaluated - began, time.process_time() - began))
    for part, what in enumerate(("evaluating a window", "with its gauges and stored state")):
        report(what, {mode: median(each[part] for each in own) for mode, own in seconds.items()})


def one_year() -> None:
    stream, seconds = Stream(features=5, cohorts=3, rows=20), {}
    rows = stream.split(336, 8760)
    for mode in MODES:
        began = time.process_time()
        run(stream.model(encoders=mode), *rows)
        seconds[mode] = time.process_time() - began
    report("replaying 8,760 windows of 3 cohorts x 5 features", seconds)


def report(what: str, seconds: dict[str, float]) -> None:
    parts = (
        f"{mode} {1000 * each:,.1f} ms ({each / seconds['off'] - 1:+.0%})" for mode, each in seconds.items()
    )
    print(f"{what}: {', '.join(parts)}", flush=True)


if __name__ == "__main__":
    before = resident()
    print(f"the file has {len(shipped().content):,} bytes; loading it takes {resident() - before:.0f} MiB")
    one_window()
    one_year()
