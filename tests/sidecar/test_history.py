"""The history's route, on a real sidecar. The tests of kills and replicas compare histories too."""

from datetime import UTC, datetime

import polars as pl
import pytest

from support.sidecar import Sidecar, run_sidecars, write_config
from support.stack import eventually
from support.traffic import HOUR_ZERO, hourly_model, hourly_rows

ROUTE = "/api/v1/models/plant/history"


def at(hour):
    return datetime.fromtimestamp(HOUR_ZERO + 3600 * hour, UTC).isoformat()


def earlier(rows, hours):
    return [row | {"id": f"{row['id']}-{hours}", "time": row["time"] - 3600 * hours} for row in rows]


def send(sidecar, rows, closed):
    sidecar.post("plant", rows)
    sidecar.wait_for("daews_windows_closed_total", closed, model="plant")


def assert_holds(sidecar, rows, site=None):
    """Each window of the history has the number and the mean of the rows whose times lie in it."""
    table = pl.DataFrame(rows).filter(site=site) if site else pl.DataFrame(rows)
    windows = sidecar.get(ROUTE, feature="x", cohort=f"site={site}" if site else "")["windows"]
    assert sum(window["rows"] for window in windows) == len(table)
    assert [window["end"] for window in windows] == sorted({window["end"] for window in windows})
    for window in windows:
        start, end = (datetime.fromisoformat(window[edge]).timestamp() for edge in ("start", "end"))
        own = table.filter(pl.col("time").is_between(start, end, "left"))
        assert (window["rows"], window["mean"]) == (len(own), pytest.approx(own["x"].mean()))


def test_rows_count_once_at_their_own_time_whenever_they_come_and_whatever_changes(tmp_path):
    model = hourly_model(tmp_path)
    del model["device"]
    sidecar = Sidecar(write_config(tmp_path, model))
    with run_sidecars(sidecar):
        live = hourly_rows(range(21))
        hours = [live[120 * hour : 120 * (hour + 1)] for hour in range(21)]
        late, hours[2] = hours[2][:10], hours[2][10:]
        send(sidecar, [row for hour in hours[:6] for row in hour], closed=5)
        sidecar.post("plant", late + late[:3] + hours[3][:4])  # some are sent twice
        send(sidecar, hours[6], closed=6)
        assert_holds(sidecar, live[: 6 * 120])

        # A backfill of another regime, which goes on while several windows close.
        past = earlier(hourly_rows(range(120), shift=5), 2000)
        for step, hour in enumerate(range(7, 13)):
            assert sidecar.post("plant", past[2400 * step : 2400 * (step + 1)])["late"] == 2400
            send(sidecar, hours[hour], closed=hour)
        stray = earlier(live[:2], 500)  # in a request with current rows
        send(sidecar, stray + hours[13], closed=13)
        send(sidecar, hours[14], closed=14)
        assert sidecar.get("/api/v1/warnings", min_level=2) == []
        assert_holds(sidecar, past + stray + live[: 14 * 120], "north")

        period = sidecar.get(ROUTE, **{"feature": "mode", "from": at(3), "until": at(5)})["windows"]
        assert [window["end"] for window in period] == [at(4), at(5)]
        assert period[0]["shares"]["auto"] == pytest.approx(
            sum(row["mode"] == "auto" for row in hours[3]) / 120
        )
        for query, cause in (({"feature": "xx"}, "no column"), ({"cohort": "site=nroth"}, "site=north")):
            refused = sidecar.http.get(ROUTE, params=query)
            assert (refused.status_code, cause in refused.text) == (404, True)

        sidecar.kill()
        write_config(tmp_path, model | {"bins": 8, "cohorts": ["unit"], "features": {"x": "numeric"}})
        sidecar.start()
        sidecar.post("plant", [row for hour in hours[15:] for row in hour])
        eventually(lambda: sidecar.get(ROUTE)["windows"][-1]["end"] == at(20), "the windows to close")
        assert_holds(sidecar, past + stray + live[: 20 * 120])
        assert_holds(sidecar, past + stray + live[: 14 * 120], "south")
        assert sidecar.get(ROUTE, feature="mode")["windows"][0]["shares"]
