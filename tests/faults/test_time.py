"""Steps of the clock and a long downtime, under live traffic. REAL_TIMERS=1 waits as long as production."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from daews.ingest.batch import ID
from support.faults import ShiftedSidecar, scored_rows
from support.sidecar import run_sidecars, write_config
from support.stack import eventually

HOUR, MONTH = 3600, 30 * 86400
LIVE = {"name": "live", "id": "id", "window": "1s", "features": {"x": "numeric"}}


@contextmanager
def traffic(sidecar, sent):
    stop = threading.Event()

    def send():
        while not stop.wait(0.05):
            ids = [str(number) for number in itertools.islice(itertools.count(len(sent)), 5)]
            assert (
                sidecar.post("live", [{"id": each, "x": hash(each) % 997} for each in ids])["accepted"] == 5
            )
            sent.extend(ids)

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            yield
        finally:
            stop.set()
            sender.result()


def test_every_row_is_scored_once_and_time_that_nobody_watched_is_no_silence(tmp_path):
    sidecar, sent = ShiftedSidecar(write_config(tmp_path, LIVE)), []

    def scored():
        rows = scored_rows(tmp_path, "live")
        return rows[ID].to_list() if len(rows) else []

    def carries_on():
        """Until a row from after this call has been scored."""
        newest = str(len(sent) + 20)
        eventually(lambda: newest in scored(), "a window of new rows", 150)

    with run_sidecars(sidecar):
        with traffic(sidecar, sent):
            carries_on()
            for shift in (HOUR, 0):
                sidecar.set_clock(shift)
                carries_on()
        sidecar.kill()
        sidecar.set_clock(MONTH)
        sidecar.start()
        with traffic(sidecar, sent):
            carries_on()
            before = set(sent)
            eventually(lambda: before <= set(scored()), "the rows that were acknowledged")
        assert len(scored()) == len(set(scored()))
        assert sidecar.value("daews_rows_late_total") == sidecar.value("daews_rows_future_total") == 0
        assert sidecar.value("daews_windows_closed_total") < 400  # and not those of an hour, or a month
        assert [each["summary"] for each in sidecar.get("/api/v1/warnings", min_level=2)] == []
        assert "Traceback" not in sidecar.log
