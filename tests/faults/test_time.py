"""Steps of the clock and a long downtime, under live traffic. REAL_TIMERS=1 waits as long as production."""

from daews.ingest.batch import ID
from support.faults import ShiftedSidecar, meanwhile, scored_rows
from support.sidecar import run_sidecars, write_config
from support.stack import eventually

HOUR, MONTH = 3600, 30 * 86400
LIVE = {"name": "live", "id": "id", "window": "1s", "features": {"x": "numeric"}}


def test_every_row_is_scored_once_and_time_that_nobody_watched_is_no_silence(tmp_path):
    sidecar, sent = ShiftedSidecar(write_config(tmp_path, LIVE)), []

    def send():
        ids = [str(number) for number in range(len(sent), len(sent) + 5)]
        sidecar.post("live", [{"id": each, "x": int(each) * 389 % 997} for each in ids])
        sent.extend(ids)

    def scored():
        rows = scored_rows(tmp_path, "live")
        return rows[ID].to_list() if len(rows) else []

    def carries_on():
        """Until a row from after this call has been scored."""
        newest = str(len(sent) + 20)
        eventually(lambda: newest in scored(), "a window of new rows", 150)

    with run_sidecars(sidecar):
        with meanwhile(send, 0.05):
            carries_on()
            for shift in (HOUR, 0):
                sidecar.set_clock(shift)
                carries_on()
        sidecar.kill()
        sidecar.set_clock(MONTH)
        sidecar.start()
        with meanwhile(send, 0.05):
            carries_on()
            before = set(sent)
            eventually(lambda: before <= set(scored()), "the rows that were acknowledged")
        assert len(scored()) == len(set(scored()))
        assert sidecar.value("daews_rows_late_total") == sidecar.value("daews_rows_future_total") == 0
        assert sidecar.value("daews_windows_closed_total") < 400  # and not those of an hour, or a month
        assert [each["summary"] for each in sidecar.get("/api/v1/warnings", min_level=2)] == []
        assert "Traceback" not in sidecar.log
