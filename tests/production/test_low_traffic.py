"""Four models that get ten rows an hour or fewer: quiet for three weeks, and then a real shift."""

import time

import numpy as np
import polars as pl

from daews.stack.local import run_stack
from support.delivery import sparse_model, sparse_rows
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

TRAFFIC = {
    "steady": {"rate": 10},
    "scarce": {"rate": 2},
    "bursty": {"rate": 10, "burst": 20},
    "split": {"rate": 10, "sites": 4, "daily": 0.9},
}
QUIET, SHIFTED = range(21 * 24), range(21 * 24, 25 * 24)


def test_few_rows_give_slower_verdicts_and_no_standing_alert(tmp_path):
    rng, models = np.random.default_rng(0), []
    for name, traffic in TRAFFIC.items():
        sparse_rows(rng, range(-28 * 24, 0), **traffic).write_parquet(tmp_path / f"{name}.parquet")
        settings = {"name": name, "reference": f"{name}.parquet", "false_alert_every": "365d"}
        models.append(sparse_model(traffic.get("sites", 1), **settings))
    config = write_config(tmp_path, *models, sparse_model(name="new"))
    with run_sidecar(config) as sidecar, run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack:

        def play(hours, shift):
            for name, traffic in (TRAFFIC | {"new": {"burst": 20}}).items():
                rows = sparse_rows(rng, hours, **traffic).with_columns(pl.col("f0") + shift)
                sidecar.post(name, rows.to_dicts())
            read = f"count(model:daews_windows_closed:newest >= {hours.stop - 40}) == {len(TRAFFIC) + 1}"
            eventually(lambda: stack.query(read), "Prometheus to read every model")

        play(QUIET, 0)
        # Pending alerts count too. The model without a reference is told, at level info, that it needs one.
        assert not stack.query('ALERTS{severity!="info", alertname!="DaewsNoRows"}')
        assert not stack.query('model:daews_trouble:max{trouble!~"uncalibrated|no_rows"}')
        assert not sidecar.get("/api/v1/warnings", min_level=2)

        # Drift settles after a day, so Prometheus must look more often than that.
        for first in SHIFTED[::12]:
            play(range(first, first + 12), 1.5)
            time.sleep(1)

        def warned():
            return {each.labels["model"] for each in stack.notifications if each.labels["severity"] != "info"}

        eventually(lambda: warned() >= TRAFFIC.keys(), "the shift to be notified")
        assert warned() == TRAFFIC.keys()
        assert {each["kind"] for each in sidecar.get("/api/v1/warnings")} == {"drift"}
