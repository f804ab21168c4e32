"""A store that hangs instead of failing, under the real process and with the real timers."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from daews.stack.local import run_stack
from support.postgres import PASSWORD, run_postgres
from support.sidecar import Sidecar, run_daews, run_sidecars, write_config
from support.stack import eventually
from support.traffic import hourly_rows

MODEL = {"name": "m", "timestamp": "time", "window": "1h", "features": {"x": "numeric"}}
PROMISED_SECONDS = 30


class SidecarOnBadDisk(Sidecar):
    def __init__(self, config):
        super().__init__(config)
        self.hangs = config.with_name("disk-hangs")
        launcher = Path(__file__).parents[1] / "support/disk_launcher.py"
        self._command[:1] = [sys.executable, "-P", str(launcher), str(self.hangs)]


def post(sidecar, hour):
    rows, headers = hourly_rows(range(hour, hour + 1)), {"Idempotency-Key": f"hour-{hour}"}
    return sidecar.http.post("/api/v1/models/m/rows", json=rows, headers=headers, timeout=PROMISED_SECONDS)


def get(sidecar, path):
    return sidecar.http.get(path, timeout=PROMISED_SECONDS)


def assert_says_that_it_is_down(sidecar):
    eventually(lambda: sidecar.value("daews_store_up") == 0, "the gauge", PROMISED_SECONDS)
    statuses = [get(sidecar, path).status_code for path in ("/healthz", "/readyz", "/", "/api/v1/warnings")]
    assert statuses == [200, 503, 503, 503]


def assert_recovers_with_each_row_once(sidecar, hours):
    """Sends every hour again, whether it was acknowledged or not."""
    for hour in range(hours):
        eventually(lambda hour=hour: post(sidecar, hour).is_success, "the sidecar to take rows")
    sidecar.wait_for("daews_windows_closed_total", 1)
    assert sidecar.value("daews_rows_accepted_total") == 120 * hours
    assert sidecar.value("daews_window_rows") == 120
    eventually(lambda: get(sidecar, "/readyz").is_success, "readiness")


@pytest.mark.skipif(sys.platform != "linux", reason="finds the server's processes in /proc")
def test_a_frozen_postgres_is_down_until_it_thaws(tmp_path):
    with run_postgres() as postgres:
        config = write_config(tmp_path, MODEL, store=postgres.new_database())
        with (
            run_sidecars(Sidecar(config), Sidecar(config)) as (staying, leaving),
            run_stack(tmp_path / "stack", [staying.address], speedup=1) as stack,
            ThreadPoolExecutor(8) as pool,
        ):
            for hour in range(3):
                assert post(staying, hour).is_success
            staying.wait_for("daews_windows_closed_total", 1)
            assert "unavailable" not in staying.log
            with postgres.frozen():
                requests = [
                    pool.submit(post, staying, 3),
                    pool.submit(post, leaving, 4),
                    pool.submit(get, staying, "/"),
                    pool.submit(get, staying, "/api/v1/warnings"),
                    pool.submit(
                        staying.http.post, "/api/v1/models/m/pauses", headers={"Authorization": "Bearer new"}
                    ),
                ]
                firing = 'ALERTS{alertname="DaewsStoreDown", alertstate="firing"}'
                eventually(lambda: stack.query(firing), "the alert", PROMISED_SECONDS)
                assert [each.result().status_code for each in requests] == [503] * 5
                commands = [
                    pool.submit(run_daews, *words, "--config", config)
                    for words in (("token", "list"), ("serve", "--port", "0"))
                ]
                assert_says_that_it_is_down(staying)
                assert leaving.stop() == 0
                for done in (each.result() for each in commands):
                    assert (done.returncode, "timeout" in done.stderr) == (1, True), done.stderr
            assert_recovers_with_each_row_once(staying, 5)
            staying.wait_for("daews_closer", 1)
            for log in (staying.log, leaving.log):
                assert re.search("is unavailable: .*(does not answer|timeout expired)", log)
                assert PASSWORD not in log and "Traceback" not in log


def test_a_sidecar_follows_a_failover_to_the_standby(tmp_path):
    with run_postgres() as primary, run_postgres() as standby:
        url = primary.new_database().replace("@", f"@{standby.address},")
        standby.follow(primary)
        with run_sidecars(Sidecar(write_config(tmp_path, MODEL, store=url))) as (sidecar,):
            for hour in range(3):
                assert post(sidecar, hour).is_success
            primary.crash()
            assert_says_that_it_is_down(sidecar)
            standby.execute("SELECT pg_promote()")
            eventually(lambda: get(sidecar, "/readyz").is_success, "readiness")
            assert post(sidecar, 3).is_success
            assert sidecar.value("daews_rows_accepted_total") == 4 * 120
            assert_recovers_with_each_row_once(sidecar, 4)


def test_a_hung_disk_is_down_until_it_answers(tmp_path):
    configs = [write_config(tmp_path / name, MODEL) for name in ("staying", "leaving")]
    with run_sidecars(*map(SidecarOnBadDisk, configs)) as both, ThreadPoolExecutor(2) as pool:
        staying, leaving = both
        for sidecar in both:
            assert post(sidecar, 0).is_success
            sidecar.hangs.touch()
        assert [each.status_code for each in pool.map(post, both, (1, 1))] == [503, 503]
        assert_says_that_it_is_down(staying)
        assert leaving.stop() == 0
        staying.hangs.unlink()
        assert_recovers_with_each_row_once(staying, 3)
