"""Months on, a feature wanders more than its reference knew. Reviewers dismiss alert after alert."""

import numpy as np
import polars as pl

from daews.stack.local import run_stack
from support.people import PEOPLE, posts, versions, wait_until_notified
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.streams import HOUR, START, Stream, changed, during

STREAM = Stream(features=2, rows=40, window_memory=0.5)
REFERENCE, STEP = 400, 24


def aged(rows):
    """The feature strays for a few hours on every other day, so that each time is an alert of its own."""
    windows = rows["w"].to_numpy()
    sizes = np.random.default_rng(5).uniform(2.3, 2.6, size=windows.max() // 48 + 1)
    return rows.with_columns(pl.col("f0") + sizes[windows // 48] * (windows % 48 < 8))


def test_dismissed_alerts_lead_to_one_recalibration_that_restores_the_budget(tmp_path):
    reference, live = STREAM.split(REFERENCE, 1400)
    reference.write_parquet(tmp_path / "reference.parquet")
    live = changed(aged(live), during(1385, 1400), f0=pl.col("f0") + 4)
    model = {"name": "m", "reference": "reference.parquet", "timestamp": "t", "window": "1h"}
    model |= {"features": {"f0": "numeric", "f1": "numeric"}}

    with (
        run_sidecar(write_config(tmp_path, model), env=PEOPLE) as sidecar,
        run_stack(tmp_path / "stack", [sidecar.address], speedup=100) as stack,
    ):

        def send(first, end):
            sidecar.post("m", live.filter(during(first, end)).to_dicts())
            sidecar.wait_for("daews_windows_closed_total", end - 1)

        def alerts(**filters):
            return sidecar.get("/api/v1/warnings", kind="drift", min_level=2, **filters)

        newest = sidecar.value("daews_reference_timestamp_seconds")
        assert START + (REFERENCE - 1) * HOUR < newest < START + REFERENCE * HOUR
        assert eventually(lambda: stack.query("layer:daews_reference_age_seconds:min"), "the age")

        # Once a day, a reviewer goes through the alerts. Most have ended by then.
        dismissed, sent = set(), 0
        while not sidecar.value("daews_budget_exceeded"):
            assert sent < 500, f"the excess of {len(dismissed)} alerts went unnoticed"
            send(sent, sent := sent + STEP)
            for id in {each["id"] for each in alerts()} - dismissed:
                assert posts(sidecar, "reviewer", f"warnings/{id}/reviews", decision="dismiss").is_success
                dismissed.add(id)
                sidecar.wait_for("daews_dismissed_alerts", len(dismissed))
        assert len(dismissed) >= 4  # fewer can be bad luck
        assert sidecar.value("daews_budgeted_alerts") == (sent - 1) / 720
        wait_until_notified(stack, "DaewsBudgetExceeded")
        assert "Not kept" in sidecar.http.get("/").text

        # It is proposed once, whatever happens meanwhile, and changes nothing by itself.
        sidecar.wait_for("daews_references_awaiting_approval", 1)
        send(sent, 700)
        assert versions(sidecar, "m") == [("config", "active"), ("recalibration", "proposed")]
        assert list(sidecar.get("/api/v1/models/m/references/2")["widened"]) == ["f0"]
        before = len(alerts())
        assert before >= 8

        assert posts(sidecar, "approver", "models/m/references/2/approval").is_success
        wait_until_notified(stack, "DaewsBudgetExceeded", "resolved")
        assert sidecar.value("daews_dismissed_alerts") == 0
        sidecar.kill()
        sidecar.start()
        send(700, 1385)
        after = len(alerts()) - before
        assert after <= before / 4, (before, after)

        send(1385, 1400)
        assert len(alerts(state="open")) == 1  # a real change is still found
        assert versions(sidecar, "m") == [("config", "retired"), ("recalibration", "active")]
