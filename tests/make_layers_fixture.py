"""Writes tests/store/formats/NAME-all-layers: `python tests/make_layers_fixture.py [NAME]`.

The store holds every class of the engine's state, with warnings of each kind open. The sidecar then goes on
without a restart, and what it shows after each further step is recorded. Run this once for each new format.
"""

import gzip
import json
import math
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from daews.offline.training.portable_arithmetic import PORTABLE_ARITHMETIC
from daews.store.schema import tables
from support.formats import FORMATS, results, shown, take_step
from support.layered import (
    BINARY,
    GROUNDING_SCORES,
    HOUR,
    LUCK,
    MULTICLASS,
    REGRESSION,
    SITE,
    START,
    changed,
    inputs,
    predicted,
)
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually

# The windows that are closed after each step.
BEFORE_BACKUP, AFTER_BACKUP = (24, 27, 30), (31, 34, 50)
LABEL_DELAY = 2  # windows, for `shop`
WARM_UP = 54  # windows that `sensor` has had before, so that it is calibrated in the last step

COMMON = {"timestamp": "t", "window": "1h", "false_alert_every": "100h", "bins": 8}
MODELS = {
    "shop": BINARY
    | {
        "id": "id",
        "cohorts": ["site"],
        "device": "unit",
        "version": "release",
        "encoders": "warn",
        "features": {"x": "numeric", "z": "numeric", "w": "numeric", "kind": "categorical"},
        "consistency": {"alike": "abs(z - w) < 0.8"},
        "boundaries": [
            {"quantity": "feature_mean", "feature": "x", "cohort": "site=north", "above": 2},
            {"quantity": "accuracy", "cohort": "all", "below": 0.75},
        ],
        "pauses": [{"from": "2023-11-15T03:00", "until": "2023-11-15T05:00", "reason": "maintenance"}],
    },
    "prices": REGRESSION
    | {"cohorts": ["site"], "version": "release", "retire_after": "4h", "features": {"x": "numeric"}},
    "triage": MULTICLASS | {"window": "60 rows", "version": "release", "features": {"x": "numeric"}},
    "search": {"features": {"vector": "embedding", "query": "text"}},
    "assistant": {"grounding": {"scores": GROUNDING_SCORES}},
    "meter": {"features": {"z": "numeric", "kind": "categorical"}},
    "sensor": {"window": "30s", "false_alert_every": "100m", "features": {"z": "numeric"}},
}
COLUMNS = {
    "shop": ["id", "t", "site", "unit", "release", "x", "z", "w", "kind", "p", "p_other"],
    "prices": ["t", "site", "release", "x", "quote", "price"],
    "triage": ["t", "release", "x", "said", "sure", "meant"],
    "search": ["t", "vector", "query"],
    "meter": ["t", "z", "kind"],
    "assistant": ["t", "faithfulness", "corrected", "seconds"],
    "sensor": ["t", "z"],
}
LAYERS = {
    "shop": ["outcome", "outcome_proxy"],
    "prices": ["outcome"],
    "triage": ["outcome"],
    "assistant": ["grounding"],
}


def traffic(model: str) -> pl.DataFrame:
    """Most faults span the backup and end after it. `w` leaves `z` too late to be raised before it."""
    end = AFTER_BACKUP[-1] + 1
    if model == "sensor":
        rows = predicted(inputs(-WARM_UP, end, seed=2, rows=30))
        return rows.with_columns(t=START + (pl.col("t") - START) // 120)
    rows = changed(inputs(0, end, seed=1), (HOUR >= 14) & (LUCK < 0.4), release="v2")
    rows = changed(rows, HOUR.is_between(18, 36) & (SITE == "north"), x=pl.col("x") + 3.5)
    rows = changed(rows, HOUR >= 29, w=-pl.col("w"))
    rows = changed(rows, HOUR.is_between(20, 33), faithfulness=(pl.col("faithfulness") + 1) / 2)
    rows = changed(predicted(rows), HOUR.is_between(26, 32) & (SITE == "south"), kind=None)
    flipped = {"y": 1 - pl.col("y"), "price": pl.col("price") + 40, "meant": "low"}
    rows = changed(rows, HOUR.is_between(19, 35) & (SITE != "north"), **flipped)
    rows = changed(rows, (HOUR >= 22) & (LUCK < 0.3) & (model == "meter"), kind="online")
    rows = with_queries(rows)
    return rows.filter((SITE != "west") | ~HOUR.is_between(10, 40)) if model == "prices" else rows


def with_queries(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(query=pl.format("is the {} in the {} on the {}", "unit", "site", "channel"))


def years_with_gaps() -> pl.DataFrame:
    """Two rows an hour, with a yearly cycle and a routine flaw."""
    rows = inputs(-800 * 24, 0, seed=97, rows=2)
    rows = rows.with_columns((pl.col("z") + 2 * (HOUR * 2 * math.pi / 8766).sin()).round(1))
    return changed(rows, HOUR % 1000 < 30, z=None)


def step(before: int, closed: int) -> list[dict]:
    """Requests that take each model from `before` closed windows to `closed`, and the counts to wait for."""
    rows_request = {"posts": {}, "windows": {}}
    for model, columns in COLUMNS.items():
        arrival = HOUR + {"shop": 2 * (pl.col("unit") == "unit-0"), "triage": 1}.get(model, 0)
        rows = traffic(model).filter(arrival <= closed, (arrival > before) | (before == 0))
        rows_request["posts"][f"{model}/rows"] = rows.select(columns).to_dicts()
        count = closed + WARM_UP * (model == "sensor")
        layers = [layer for layer in LAYERS.get(model, []) if model != "shop"]
        rows_request["windows"][model] = dict.fromkeys(["observable", *layers], count)
    labelled = closed - LABEL_DELAY
    labels = traffic("shop").filter(HOUR.is_between(before - LABEL_DELAY, labelled - 1)).select("id", "y")
    windows = {"shop": {"outcome": labelled}}
    return [rows_request, {"posts": {"shop/labels": labels.to_dicts()}, "windows": windows}]


def write_references(folder: Path) -> None:
    rows = with_queries(predicted(inputs(-72, 0, seed=99)))
    for model, columns in COLUMNS.items():
        reference = rows.select(*columns, *["y"] * (model == "shop"))
        if model != "shop":  # which needs three days for its daily cycle
            reference = reference.tail((24 if model == "search" else 40) * 60)
        if model == "meter":
            reference = years_with_gaps().select(columns)
        if model == "sensor":  # without a clock, calibration is provisional
            reference = reference.drop("t")
        reference.write_parquet(folder / f"{model}.parquet", compression_level=19)


def at_rest(read):
    def unchanged():
        before = read()
        time.sleep(2)
        return before if json.dumps(before) == json.dumps(read()) else None

    return eventually(unchanged, "the sidecar to come to rest")


def make(work: Path, out: Path) -> None:
    models = [{"name": name, "reference": f"{name}.parquet"} | COMMON | keys for name, keys in MODELS.items()]
    config = write_config(work, *models)
    write_references(work)
    for file in work.iterdir():
        shutil.copy(file, out)
    with run_sidecar(config, env=PORTABLE_ARITHMETIC) as sidecar:
        before = 0
        for closed in BEFORE_BACKUP:
            take_step(sidecar, step(before, closed))
            before = closed
        notes = {"shown": at_rest(lambda: shown(sidecar)), "steps": []}
        backup = run_daews("backup", out / "backup.gz", "--config", config)
        assert backup.returncode == 0, backup.stderr
        notes["at"] = time.time()
        for closed in AFTER_BACKUP:
            take_step(sidecar, requests := step(before, closed))
            notes["steps"].append({"requests": requests, "results": at_rest(lambda: results(sidecar))})
            before = closed
    (out / "notes.json.gz").write_bytes(gzip.compress(json.dumps(notes).encode()))


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else tables.REVISION
    target = FORMATS / f"{name}-all-layers"
    if target.exists():
        raise SystemExit(f"{target} exists; a released format's fixture is never written again")
    with TemporaryDirectory() as work, TemporaryDirectory() as made:
        make(Path(work), Path(made))
        target.mkdir()
        for file in sorted(Path(made).iterdir()):
            print(f"{shutil.copyfile(file, target / file.name)}: {file.stat().st_size:,} bytes")
