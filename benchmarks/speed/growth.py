"""The sidecar's CPU time and peak memory for its other work, at a usual size and at ten times that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed import load
from benchmarks.speed.measuring import DAEWS, cost_of, cpu_seconds, mebibytes
from benchmarks.speed.served import rows, served
from support.sidecar import Sidecar
from support.stack import eventually

Figures = dict[str, tuple[float, int]]  # seconds and MiB, by the name of the work
WINDOWS, DIMENSIONS, VISITS = 5, 384, 10
_RNG = np.random.default_rng(0)


def since_launch(sidecar: Sidecar) -> tuple[float, int]:
    return cpu_seconds(sidecar.process.pid), mebibytes(sidecar.process.pid, "VmHWM")


@contextmanager
def measured(sidecar: Sidecar, figures: Figures, name: str) -> Iterator[None]:
    Path(f"/proc/{sidecar.process.pid}/clear_refs").write_text("5")
    before, _ = since_launch(sidecar)
    with load.on_first_core():
        yield
    seconds, memory = since_launch(sidecar)
    figures[name] = seconds - before, memory


def labels(times: int) -> Figures:
    """Measures 20,000 rows, and then their labels."""

    def labelled(table: pl.DataFrame) -> pl.DataFrame:
        chance = 1 / (1 + np.exp(-table["x0"].to_numpy()))
        return load.with_ids(table).with_columns(p=chance, y=_RNG.random(len(table)) < chance)

    figures, each = {}, 4000 * times
    settings = {"id": "id", "prediction": {"column": "p", "task": "binary"}, "label": "y"}
    with served(labelled(load.past(features=3)), **settings) as sidecar:
        live = labelled(rows(0, WINDOWS * load.MINUTE, WINDOWS * each, features=3))
        with measured(sidecar, figures, "rows and their labels, from 20,000"):
            load.fire(sidecar.port, load.in_batches(live.drop("y")))
            load.close_through(sidecar, WINDOWS, each, features=3)
            load.fire(sidecar.port, load.in_batches(live.select("id", "y"), path="/api/v1/models/m/labels"))
            eventually(lambda: sidecar.value("daews_labels_total", result="joined") == len(live), "the join")
    return figures


def embeddings(times: int) -> Figures:
    def embedded(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(v=_RNG.normal(size=(len(table), DIMENSIONS)).round(4))

    figures, each, shape = {}, 1000 * times, {"features": 1, "cohorts": 4}
    with served(
        embedded(load.past(200, 30, **shape)), features={"x0": "numeric", "v": "embedding"}
    ) as sidecar:
        live = embedded(rows(0, WINDOWS * load.MINUTE, WINDOWS * each, **shape))
        with measured(sidecar, figures, f"embeddings of {DIMENSIONS} numbers, from 5,000"):
            load.fire(sidecar.port, load.in_batches(live, 500))
            load.close_through(sidecar, WINDOWS, each, **shape)
    return figures


def calibration(times: int) -> Figures:
    """Measures a day of windows, and ten days."""
    with served(load.past(100, 1440 * times, features=10, cohorts=2)) as sidecar:
        return {"first start, from 1,440 windows of a minute": since_launch(sidecar)}


def restart_and_pages(times: int) -> Figures:
    """Half of the cohorts have drifted, and a window is open."""
    figures, shape, each = {}, {"cohorts": 20 * times}, 1000 * times
    with served(load.past(each, 20, **shape)) as sidecar:
        live = rows(0, 8 * load.MINUTE, 8 * each, **shape)
        load.fire(
            sidecar.port,
            load.in_batches(live.with_columns(pl.col("x0") + 3 * (pl.col("site").cast(int) % 2))),
        )
        load.close_through(sidecar, 8, each, **shape)
        warning = sidecar.get("/api/v1/warnings")[0]["id"]
        for name, path in (
            ("front", "/"),
            ("warning's", f"/warnings/{warning}"),
            ("references'", "/references"),
        ):
            load.fire(sidecar.port, [load.request(path)])
            with measured(sidecar, figures, f"the {name} page {VISITS} times, from 20 cohorts"):
                load.fire(sidecar.port, [load.request(path)] * VISITS)
        sidecar.stop()
        sidecar.start()
        figures["restart, from 20 cohorts"] = since_launch(sidecar)
    return figures


def compare(work: Callable[[int], Figures]) -> None:
    usual, large = work(1), work(10)
    for name, (seconds, memory) in usual.items():
        more_seconds, more_memory = large[name]
        print(
            f"{name}: {seconds:.2f} s, {memory} MiB; at ten times, {more_seconds:.2f} s, {more_memory} MiB "
            f"(x{more_seconds / max(seconds, 0.01):.1f} and x{more_memory / memory:.1f})",
            flush=True,
        )


if __name__ == "__main__":
    helping = cost_of([DAEWS, "--help"])
    print(f"daews --help: {helping.seconds:.2f} s")
    for each in (labels, embeddings, calibration, restart_and_pages):
        compare(each)
