"""One site's gateway uploads every six hours. The rows are last year's, so the test sets the pace."""

import polars as pl

from daews.stack.local import run_stack
from support.delivery import FLEET, fleet_rows
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.streams import HOUR, START

DRIFTS, STOPS, END = 30, 42, 72  # hours
HOUR_OF, UNIT = pl.col("hour"), pl.col("unit")
ROWS = (
    fleet_rows(range(END + 2), seed=1)
    .with_columns(pl.col("x") + 2 * ((UNIT == "u3") & (HOUR_OF >= DRIFTS)))
    .filter(~(UNIT.is_in(["u5", "u6", "u7"]) & (HOUR_OF >= STOPS)))
)


class Plant:
    def __init__(self, sidecar, stack):
        self.sidecar, self.stack, self.hour = sidecar, stack, 0

    def run_until(self, end):
        """The hours before the newest close on the punctual rows alone. Only then does the gateway upload."""
        gateway = pl.col("site") == "s0"
        for hour in range(self.hour + 6, end + 1, 6):
            fresh = HOUR_OF.is_between(hour - 5 - (hour == 6), hour)
            self.sidecar.post("fleet", ROWS.filter(fresh & ~gateway).to_dicts())
            self.sidecar.wait_for("daews_windows_closed_total", hour - 2)
            receipt = self.sidecar.post("fleet", ROWS.filter(fresh & gateway).to_dicts())
            assert receipt["late"] == 0
        self.hour = end
        eventually(lambda: self.stack.query(f"model:daews_windows_closed:newest >= {end - 2}"), "Prometheus")

    def devices(self, state):
        return {
            each["device"]
            for each in self.sidecar.get("/api/v1/models/fleet/devices")["devices"]
            if each[state]
        }


def test_late_devices_are_watched_like_the_others(tmp_path):
    fleet_rows(range(-24 * 14, 0)).write_parquet(tmp_path / "reference.parquet")
    config = write_config(tmp_path, FLEET | {"reference": "reference.parquet", "max_lateness": "12h"})
    with run_sidecar(config) as sidecar, run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack:
        plant = Plant(sidecar, stack)
        plant.run_until(DRIFTS)
        assert sidecar.value("daews_devices", cohort="site=s0") == 10
        assert (plant.devices("silent"), plant.devices("drifting")) == (set(), set())
        assert not sidecar.get("/api/v1/warnings", min_level=2)
        assert not stack.notifications

        too_old = ROWS.head(3).with_columns(t=START + HOUR * (DRIFTS - 15))
        assert sidecar.post("fleet", too_old.to_dicts())["late"] == 3

        plant.run_until(END)
        assert plant.devices("drifting") == {"u3"}
        assert plant.devices("silent") == {"u5", "u6", "u7"}
        assert sidecar.value("daews_rows_late_total") == 3

        def incidents():
            return [
                each for each in stack.notifications if each.labels["alertname"] == "DaewsDataQualityIncident"
            ]

        (firing,) = eventually(incidents, "the silent devices to be notified")
        assert firing.labels["cohort"] == "site=s0"
        assert "devices that report regularly are silent" in firing.annotations["description"]
