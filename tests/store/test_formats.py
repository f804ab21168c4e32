"""Every format that was ever released must open whole. tests/make_store_fixture.py writes a new one."""

import gzip
import re

import polars as pl
import pytest

from daews.store.schema import tables
from support.faults import execute
from support.formats import FORMATS, Stored, assert_holds, shown
from support.senders import send_event
from support.sidecar import run_sidecars


def opened(name, tmp_path, **options):
    stored = Stored(name, tmp_path / name, **options)
    (stored.directory / "daews.db").write_bytes(gzip.decompress(stored.backup.read_bytes()))
    return stored


def test_todays_format_has_a_fixture_with_every_table_and_kind_of_part(tmp_path):
    directory = opened(tables.REVISION, tmp_path).directory
    assert [name for name in tables.metadata.tables if not execute(directory, f"SELECT 1 FROM {name}")] == []
    kinds = {re.sub("/.*", "", name) for (name,) in execute(directory, "SELECT name FROM daews_parts")}
    assert kinds == {
        "ageing",
        "devices",
        "frames",
        "ids",
        "lineup",
        "monitor",
        "sample",
        "samples",
        "schedule",
        "status",
        "verdict",
    }


@pytest.mark.parametrize("name", sorted(folder.name for folder in FORMATS.glob("*[0-9]")))
def test_a_stored_format_opens_with_nothing_reset_and_carries_on(name, tmp_path):
    stored = opened(name, tmp_path)
    notes, rows, hour = stored.notes, pl.read_parquet(stored.directory / "rows.parquet"), pl.col("hour")
    closed, warning = notes["closed"], f"/api/v1/warnings/{notes['warning']}"
    with run_sidecars(stored.sidecar()) as (sidecar,):
        assert_holds(shown(sidecar), notes["shown"])
        assert sidecar.get(f"/api/v1/models/nightly/batches/{notes['flushed']['batch']}") == notes["flushed"]
        cookies = "; ".join(map("=".join, notes["cookies"].items()))
        assert "Sign out" in sidecar.http.get("/", headers={"Cookie": cookies}).text
        send_event(sidecar, "paired", "response", "waiting", {"predictions": [0.25, 0.75]})
        sidecar.wait_for("daews_rows_accepted_total", 2, model="paired")

        repeated = sidecar.post(
            "shop", rows.filter(hour <= closed).drop("y").to_dicts(), key="the-last-batch"
        )
        assert repeated["accepted"] == 0
        sidecar.post("shop", rows.filter(hour == closed + 1).drop("y").to_dicts())
        sidecar.wait_for("daews_windows_closed_total", closed + 1, model="shop")
        assert sidecar.value("daews_window_rows", model="shop", cohort="all") == 60  # from the stored journal
        labels = rows.filter(hour.is_between(notes["labelled"], closed)).select("id", "y")
        sidecar.http.post("/api/v1/models/shop/labels", json=labels.to_dicts()).raise_for_status()
        sidecar.wait_for("daews_layer_windows_closed_total", closed + 1, model="shop", layer="outcome")

        assert (sidecar.get(warning)["level"], sidecar.get(warning)["resolved_at"]) == (3, None)
        reviewer = {"Authorization": f"Bearer {notes['tokens']['reviewer']}"}
        review = {"decision": "confirm", "reason": "it goes on"}
        sidecar.http.post(f"{warning}/reviews", json=review, headers=reviewer).raise_for_status()
        assert "Traceback" not in sidecar.log


def test_an_unchanged_config_of_a_release_loses_only_the_gauges_of_the_probability_of_drift(tmp_path):
    stored = opened("0005", tmp_path, upgraded=False)
    rows, hour = pl.read_parquet(stored.directory / "rows.parquet"), pl.col("hour")
    closed, expected = stored.notes["closed"], stored.notes["shown"]
    with run_sidecars(stored.sidecar()) as (sidecar,):
        assert_holds(shown(sidecar)["answers"], expected["answers"])
        # Each layer keeps its stored gauges until it closes a window.
        sidecar.post("shop", rows.filter(hour == closed + 1).drop("y").to_dicts())
        sidecar.wait_for("daews_windows_closed_total", closed + 1, model="shop")
        labels = rows.filter(hour.is_between(stored.notes["labelled"], closed)).select("id", "y")
        sidecar.http.post("/api/v1/models/shop/labels", json=labels.to_dicts()).raise_for_status()
        sidecar.wait_for("daews_layer_windows_closed_total", closed + 1, model="shop", layer="outcome")
        found = shown(sidecar)

    def names(recorded):
        return {series.partition("{")[0] for series in recorded["gauges"] if '"model": "shop"' in series}

    lost = names(expected) - names(found)
    assert lost == {"daews_warning_probability", "daews_class_probability", "daews_class_uncertainty"}
