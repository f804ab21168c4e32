"""A real sidecar on a fresh SQLite store, and traffic for it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from support.sidecar import Sidecar, run_sidecars, write_config
from support.streams import START

os.environ.pop("_RJEM_MALLOC_CONF", None)  # importing Polars set it, and the sidecar would inherit it
_RNG = np.random.default_rng(0)


def rows(first: float, seconds: float, count: int, features: int = 30, cohorts: int = 20) -> pl.DataFrame:
    """Makes rows that spread over some seconds of event time, from `first` seconds into the stream."""
    numbers = {f"x{at}": _RNG.normal(size=count).round(4) for at in range(features)}
    times = ((START + first + np.arange(count) * seconds / count) * 1000).astype(np.int64)
    return pl.DataFrame({"time": times, "site": (np.arange(count) % cohorts).astype(str), **numbers})


def sidecar_for(reference: Path, columns: list[str], *flags: str, **settings: object) -> Sidecar:
    """Has one model, `m`, that watches the reference's columns x0, x1, ... by `site`."""
    model = {
        "name": "m",
        "reference": reference.name,
        "timestamp": "time",
        "window": "1m",
        "cohorts": ["site"],
        "features": {name: "numeric" for name in columns if name.startswith("x")},
    }
    return Sidecar(write_config(reference.parent, model | settings), *flags)


@contextmanager
def served(reference: pl.DataFrame, *flags: str, **settings: object) -> Iterator[Sidecar]:
    with tempfile.TemporaryDirectory() as name:
        reference.write_parquet(file := Path(name) / "reference.parquet")
        with run_sidecars(sidecar_for(file, reference.columns, *flags, **settings)) as (sidecar,):
            yield sidecar


def send(sidecar: Sidecar, table: pl.DataFrame) -> None:
    """Sends the rows in requests of 1,000."""
    for part in table.iter_slices(1000):
        answer = sidecar.http.post(
            "/api/v1/models/m/rows", content=part.write_json(), headers={"Content-Type": "application/json"}
        )
        answer.raise_for_status()
