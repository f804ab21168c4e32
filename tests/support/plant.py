"""Models of a plant with four sites, which send 30 rows each an hour, and the warnings that they raise."""

from pathlib import Path

import numpy as np
import polars as pl

from support.on_call import bearer
from support.sidecar import Sidecar
from support.traffic import HOUR_ZERO

SITES = ("north", "south", "east", "west")
X, Y = pl.col("x"), pl.col("y")
_ROWS = 30 * len(SITES)


def plant_rows(first: int, end: int, **changes: dict[str, pl.Expr]) -> pl.DataFrame:
    """x is N(50, 10) and y is N(5, 1). `changes` has, by site, the expression that replaces each column."""
    numbers = np.arange(first * _ROWS, end * _ROWS)
    rng = np.random.default_rng(first + 1000)
    rows = pl.DataFrame(
        {
            "time": HOUR_ZERO + numbers * 3600 // _ROWS,
            "site": np.array(SITES)[numbers % len(SITES)],
            "x": rng.normal(50, 10, len(numbers)),
            "y": rng.normal(5, 1, len(numbers)),
            "mode": rng.choice(["auto", "manual"], len(numbers)),
        }
    )
    for site, columns in changes.items():
        is_there = pl.col("site") == site
        rows = rows.with_columns(
            pl.when(is_there).then(value).otherwise(name).alias(name) for name, value in columns.items()
        )
    return rows


def plant_model(directory: Path, name: str, **settings: object) -> dict[str, object]:
    reference = directory / "plant.parquet"
    if not reference.exists():
        plant_rows(-168, 0).write_parquet(reference)
    columns = {"cohorts": ["site"], "features": {"x": "numeric", "y": "numeric", "mode": "categorical"}}
    return (
        {"name": name, "reference": str(reference), "timestamp": "time", "window": "1h"} | columns | settings
    )


class Plant:
    """One model of a running sidecar, whose tokens are those of support.on_call."""

    def __init__(self, sidecar: Sidecar, name: str) -> None:
        self.sidecar, self.name, self.hour = sidecar, name, 0

    def run(self, hours: int, silent: str = "", **changes: dict[str, pl.Expr]) -> None:
        """Sends the next hours, of all sites but the silent one. The window of the last stays open."""
        rows = plant_rows(self.hour, self.hour + hours, **changes).filter(pl.col("site") != silent)
        self.sidecar.post(self.name, rows.to_dicts())
        self.hour += hours
        self.sidecar.wait_for("daews_windows_closed_total", self.hour - 1, model=self.name)

    def warning(self, site: str, **filters: str) -> str:
        """The id of the one warning that has fired for this site."""
        found = self.sidecar.get("/api/v1/warnings", model=self.name, min_level=2, **filters)
        (warning,) = (each for each in found if each["cohorts"][0] == f"site={site}")
        return warning["id"]

    def record(self, id: str) -> dict:
        return self.sidecar.get(f"/api/v1/warnings/{id}/record")

    def post(self, who: str, path: str, **body: object) -> dict:
        answer = self.sidecar.http.post(f"/api/v1/{path}", json=body, headers=bearer(who))
        assert answer.is_success, answer.text
        return answer.json()

    def authorize_retrain(self, id: str, previous_version: str) -> dict:
        self.post("on-call", f"warnings/{id}/reviews", decision="confirm", reason="It lasts.")
        validation = {"passed": True, "summary": "Better.", "previous_version": previous_version}
        self.post("on-call", f"warnings/{id}/validations", **validation)
        return self.post("model-owner", f"warnings/{id}/actions", action="retrain", reason="Learn it.")
