"""A real sidecar and Prometheus, with a cohort in each state that the dashboards must tell apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from daews.metrics.catalog import METRICS
from daews.metrics.samples import Sample
from daews.stack.local import Stack, run_stack
from support.sidecar import Sidecar, run_sidecar, write_config
from support.stack import eventually, scrape_target
from support.traffic import HOUR_ZERO

HOSTILE = """12" a\\b (.*|'c') $job, {{d}} <i>é</i> `b`t & #/+%"""
SITES = {"drifting": HOSTILE, "hot": "hot", "broken": "broken", "calm": "a.b", "twin": "a-b", "tiny": "tiny"}
ONSET, END = 16, 26  # hours
_STARTS = {"drifting": ONSET, "broken": ONSET + 5, "hot": END - 2, "tiny": END - 1}
_UNITS, _READINGS = 8, 12  # at each site; of each unit in an hour


def site_rows(hours: range) -> pl.DataFrame:
    """In turn a site drifts, one loses a column and two units, one crosses a boundary, one nearly stops."""
    random = np.random.default_rng([7, hours.start + 1000])
    hour, reading, site, unit = (
        axis.ravel()
        for axis in np.meshgrid(hours, range(_READINGS), range(len(SITES)), range(_UNITS), indexing="ij")
    )
    role = np.take(list(SITES), site)
    hit = {name: (role == name) & (hour >= start) for name, start in _STARTS.items()}
    x, heat, load = random.normal(size=(3, len(hour)))
    rows = pl.DataFrame(
        {
            "time": HOUR_ZERO + 3600 * hour + 3600 // _READINGS * reading + unit,
            "site": np.take(list(SITES.values()), site),
            # Other units stand in for the silent ones, so that the mix of sites stays the same.
            "unit": np.char.add(role, np.where(hit["broken"] & (unit < 2), unit + 2, unit).astype(str)),
            "x": x + hit["drifting"] * np.where(unit == 0, 6, 1.2),
            "heat": 20 + heat + 8 * hit["hot"],
            "load": pl.Series(np.where(hit["broken"], np.nan, load), nan_to_null=True),
            "mode": random.choice(["auto", "manual"], len(hour)),
        }
    )
    return rows.filter(~(hit["tiny"] & (unit + reading > 0)))


def _models(directory: Path) -> list[dict]:
    site_rows(range(-150, 0)).write_parquet(directory / "reference.parquet")
    features = {"x": "numeric", "heat": "numeric", "load": "numeric", "mode": "categorical"}
    bare = {"name": "bare", "timestamp": "time", "features": {"x": "numeric"}}
    plant = bare | {
        "name": "plant",
        "reference": "reference.parquet",
        "cohorts": ["site"],
        "device": "unit",
        "features": features,
        "boundaries": [{"quantity": "feature_mean", "feature": "heat", "above": 25}],
    }
    return [plant, bare]


@contextmanager
def run_incidents(directory: Path, stride: int = END) -> Iterator[tuple[Stack, Sidecar]]:
    """Prometheus scrapes the sidecar under two names, as two replicas, and a third that froze before ONSET.

    It sees at least every `stride`-th window.
    """
    frozen: list[Sample] = []
    with (
        run_sidecar(write_config(directory, *_models(directory))) as sidecar,
        scrape_target(lambda: frozen) as behind,
        run_stack(directory, [sidecar.address, f"localhost:{sidecar.port}", behind], speedup=30) as stack,
    ):

        def close_until(start: int, stop: int) -> None:
            for first in range(start, stop, stride):
                last = min(first + stride, stop)
                for hour in range(first + (first > 0), last + 1):  # an hour's rows close the hour before
                    rows = site_rows(range(hour, hour + 1)).to_dicts()
                    sidecar.post("plant", [*rows, {"time": "soon"}])
                    sidecar.post("bare", [row for row in rows if row["site"] == "a.b"])
                seen = f"replica:daews_windows_closed:newest == {last}"
                eventually(lambda seen=seen: len(stack.query(seen)) >= 4, f"window {last}")

        close_until(0, ONSET - 1)
        frozen = [
            Sample(METRICS[name], tuple(dict(labels)[label] for label in METRICS[name].labels), value)
            for (name, labels), value in sidecar.series().items()
        ]
        close_until(ONSET - 1, END)
        eventually(lambda: stack.query("episode:daews_level:max == 4"), "the incidents")
        yield stack, sidecar
