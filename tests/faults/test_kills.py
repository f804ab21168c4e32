"""One incident, watched by real Prometheus and Alertmanager, while the sidecar is killed and its disk fills.

KILLS=60 runs it for longer, and SEED at other moments.
"""

import os
import random
import resource
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest

from daews.ingest.batch import ID
from daews.stack.local import run_stack
from daews.windows.grid import WINDOW
from support.faults import execute, meanwhile, scored_rows
from support.people import notified, wait_until_notified
from support.sidecar import Sidecar, run_sidecars, write_config
from support.stack import eventually
from support.traffic import hourly_model, hourly_rows, results

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of a running process")

KILLS, SEED = int(os.environ.get("KILLS", 2)), int(os.environ.get("SEED", 0))
DEVICES = 12
DRIFT = "DaewsEmergingDrift"


class Fleet:
    """Devices that send side by side, an hour after another, and repeat a batch until it is acknowledged."""

    def __init__(self, sidecar):
        self.sidecar, self.hours, self.refused = sidecar, [], []
        self.scored = {}

    def next_hour(self, shift):
        number = len(self.hours)
        self.hours.append(hourly_rows(range(number, number + 1), shift=shift))
        return self.hours[-1]

    def send_hours(self, count, shift):
        self.sidecar.post("plant", [row for _ in range(count) for row in self.next_hour(shift)])
        self.sidecar.wait_for("daews_windows_closed_total", len(self.hours) - 1, model="plant")

    def deliver(self, batch):
        def acknowledged():
            with suppress(httpx.TransportError):
                answer = self.sidecar.http.post("/api/v1/models/plant/rows", json=batch)
                if answer.status_code == 503:
                    self.refused.append(answer)
                    return False
                return answer.raise_for_status()

        eventually(acknowledged, "an answer", 180)

    def send_an_hour(self):
        rows = self.next_hour(1.5)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.deliver, [rows[device::DEVICES] for device in range(DEVICES)]))

    def note_scored(self, directory):
        """Only the latest windows keep their rows, so a long run must look in between."""
        for (window,), rows in scored_rows(directory, "plant").group_by(WINDOW):
            ids = sorted(rows[ID])
            assert self.scored.setdefault(window, ids) == ids


@contextmanager
def full_disk(sidecar):
    limits = resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, limits)


def test_no_row_is_lost_or_scored_twice_and_the_alert_stays_until_the_drift_ends(tmp_path):
    model, rng = hourly_model(tmp_path) | {"risk": "high"}, random.Random(SEED)  # so that nothing settles
    configs = write_config(tmp_path, model), write_config(tmp_path / "calm", model)
    with (
        run_sidecars(*map(Sidecar, configs)) as (sidecar, calm),
        run_stack(tmp_path, [sidecar.address], 120, "250ms") as stack,
    ):
        fleet = Fleet(sidecar)
        fleet.send_hours(10, 0)
        fleet.send_hours(10, 1.5)
        wait_until_notified(stack, DRIFT)
        (warning,) = sidecar.get("/api/v1/warnings", state="open", min_level=2)

        def closed():
            return sidecar.value("daews_windows_closed_total", model="plant")

        with meanwhile(fleet.send_an_hour):
            for blow in [signal.SIGKILL] * KILLS + [signal.SIGTERM]:
                time.sleep(rng.uniform(0.8, 1.8))  # windows begin to close a second after a start
                before = closed()
                sidecar.process.send_signal(blow)
                assert sidecar.process.wait(60) == (0 if blow == signal.SIGTERM else -blow)
                assert "Traceback" not in sidecar.log
                fleet.note_scored(tmp_path)
                if rng.random() < 0.25:  # and again while it starts
                    sidecar.launch()
                    time.sleep(rng.uniform(0.5, 2.5))
                    sidecar.kill()
                sidecar.start()
                assert closed() >= before
                assert sidecar.value("daews_episode_info", episode=warning["id"])

            sidecar.wait_for("daews_windows_closed_total", closed() + 1)
            with full_disk(sidecar):
                assert "Retry-After" in eventually(lambda: fleet.refused, "a refusal")[0].headers
                wait_until_notified(stack, "DaewsStoreDown")
                assert [sidecar.http.get(each).status_code for each in ("/healthz", "/readyz")] == [200, 503]
                assert sidecar.value("daews_episode_info", episode=warning["id"])
            wait_until_notified(stack, "DaewsStoreDown", "resolved")

        sidecar.wait_for("daews_windows_closed_total", len(fleet.hours) - 1)
        fleet.note_scored(tmp_path)
        assert fleet.scored == {
            n: sorted(row["id"] for row in hour) for n, hour in enumerate(fleet.hours[:-1])
        }
        assert sidecar.value("daews_rows_accepted_total") == 120 * len(fleet.hours)
        assert sidecar.post("plant", fleet.hours[20][::DEVICES])["duplicates"] == 10
        waiting = execute(tmp_path, "SELECT sum(size) FROM daews_journal")
        assert [(sidecar.value("daews_journal_bytes"),)] == waiting
        assert execute(tmp_path, "PRAGMA integrity_check") == [("ok",)]
        assert not notified(stack, DRIFT, "resolved")

        # The state is what a model that was never disturbed makes of the same rows, in another order.
        calm.post("plant", [row for hour in fleet.hours for row in hour])
        calm.wait_for("daews_windows_closed_total", len(fleet.hours) - 1)
        ours, undisturbed = results(sidecar), results(calm)
        for key in ours.keys() & undisturbed.keys():
            # Of two categories, rounding decides which one's move gives the effect its sign.
            if key[0] == "daews_feature_effect" and ("feature", "mode") in key[1]:
                ours[key], undisturbed[key] = abs(ours[key]), abs(undisturbed[key])
        assert ours == pytest.approx(undisturbed, rel=1e-4, abs=1e-6)

        fleet.send_hours(60, 0)
        wait_until_notified(stack, DRIFT, "resolved")
        print(f"{len(fleet.hours)} windows, {sidecar.value('daews_rows_duplicate_total')} rows resent")
