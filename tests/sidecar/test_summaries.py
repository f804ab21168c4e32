"""Summaries that a job posts in place of rows."""

import time

import httpx
import numpy as np
import pytest

from daews.config.durations import HOUR, MINUTE, SECOND
from daews.config.load import load_config, model_from
from daews.monitor.summary_format import FetchedSpec, decode_spec
from daews.runtime import clock
from daews.runtime.writing.summary_writer import write_summary
from daews.store.database import Store
from daews.windows.schedules.event_time import TimeSchedule
from daews.windows.schedules.position import SchedulePosition
from support.sidecar import Sidecar, run_sidecar, write_config
from support.summaries import summary_of
from support.traffic import HOUR_ZERO, hourly_model, hourly_rows, incident_hours

SENDER, VIEWER = (f"{word}-0123456789abcdefghij" for word in ("sender", "viewer"))
SIMPLE = {"timestamp": "time", "window": "1h", "features": {"x": "numeric"}}


@pytest.fixture(scope="module")
def models(tmp_path_factory) -> dict[str, dict]:
    plant = hourly_model(tmp_path_factory.mktemp("summaries"))
    return {
        "by_summaries": plant,
        "by_rows": plant,
        "nightly": plant | {"window": "batch", "expect_every": "6h"},
        "changing": SIMPLE,
        "counted": SIMPLE | {"window": "100 rows"},
        "checked": SIMPLE | {"consistency": {"small": "x < 5"}},
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sidecar")


def configure(folder, models: dict[str, dict]):
    return write_config(folder, *(keys | {"name": name} for name, keys in models.items()))


@pytest.fixture(scope="module")
def sidecar(folder, models):
    env = {"DAEWS_TOKENS": f"job:ingest:{SENDER},board:viewer:{VIEWER}"}
    with run_sidecar(configure(folder, models), "--require-token", env=env) as running:
        running.http.headers["Authorization"] = f"Bearer {SENDER}"
        yield running


def fetch(sidecar: Sidecar, model: str) -> FetchedSpec:
    while (answer := sidecar.http.get(f"/api/v1/models/{model}/summaries/spec")).status_code == 429:
        time.sleep(0.05)
    assert answer.status_code == 200, answer.text
    return decode_spec(answer.content)


def post(sidecar: Sidecar, model: str, body: bytes, **headers: str) -> httpx.Response:
    return sidecar.http.post(f"/api/v1/models/{model}/summaries", content=body, headers=headers)


def shown(sidecar: Sidecar, path: str, **query: str):
    return sidecar.http.get(path, params=query, headers={"Authorization": f"Bearer {VIEWER}"}).json()


def test_summaries_give_the_scores_the_history_and_the_warning_of_their_rows(sidecar):
    fetched, hours = fetch(sidecar, "by_summaries"), incident_hours()[7:17]
    for rows in hours:
        receipt = post(sidecar, "by_summaries", summary_of(fetched, [*rows, {"time": None}])).json()
        assert receipt == {"accepted": 120, "duplicates": 0, "rejected": 1, "batch": None}
    sidecar.post("by_rows", [row for rows in incident_hours()[7:18] for row in rows])
    results = []
    for model in ("by_summaries", "by_rows"):
        sidecar.wait_for("daews_windows_closed_total", 10, model=model)
        scores = {
            labels - {("model", model)}: value
            for (name, labels), value in sidecar.series(model=model).items()
            if name == "daews_window_score"
        }
        history = shown(sidecar, f"/api/v1/models/{model}/history", feature="x")["windows"]
        warnings = [each for each in shown(sidecar, "/api/v1/warnings") if each["model"] == model]
        told = [(each["summary"], each["record"]["rows"]) for each in warnings]
        results.append((scores, [each["mean"] for each in history], told))
    (scores, means, told), expected = results
    assert scores and told
    assert (scores, means, told) == (
        pytest.approx(expected[0], abs=1e-4),
        pytest.approx(expected[1]),
        expected[2],
    )
    assert sidecar.value("daews_rows_accepted_total", model="by_summaries") == 1200


def test_a_window_is_counted_once_and_only_in_order(sidecar):
    fetched, rows = fetch(sidecar, "by_summaries"), hourly_rows(range(30, 31))
    assert post(sidecar, "by_summaries", summary_of(fetched, rows)).json()["accepted"] == 120
    again = post(sidecar, "by_summaries", summary_of(fetched, rows), **{"Idempotency-Key": "another"}).json()
    assert (again["accepted"], again["duplicates"]) == (0, 120)
    other = post(sidecar, "by_summaries", summary_of(fetched, rows[:50]))
    assert other.status_code == 409
    assert "has a summary already, of 120 rows and not 50" in other.text

    sidecar.wait_for("daews_window_end_timestamp_seconds", HOUR_ZERO + 31 * 3600, model="by_summaries")
    late = post(sidecar, "by_summaries", summary_of(fetched, hourly_rows(range(29, 30))))
    assert late.status_code == 409
    assert "has been closed" in late.text
    unfinished = post(sidecar, "by_summaries", summary_of(fetched, [rows[0] | {"time": time.time() + 3600}]))
    assert "has not ended" in unfinished.text


def test_an_hourly_job_closes_its_window_at_once_and_may_be_an_hour_late():
    schedule, start = TimeSchedule(model_from(SIMPLE | {"name": "m"}), SchedulePosition()), HOUR_ZERO * SECOND
    arrival = start + HOUR + 5 * MINUTE
    schedule.admit(np.linspace(start, start + HOUR - 1, 120, dtype=np.int64), arrival, 0)
    schedule.complete_until = start + HOUR
    assert schedule.close(arrival, 10) is None  # The watermark has yet to settle.
    assert schedule.close(arrival + 2 * SECOND, 10).windows.ends.tolist() == [start + HOUR]
    schedule.complete_until = None
    assert schedule.close(arrival + 2 * HOUR, 10) is None
    assert schedule.close(start + 4 * HOUR + 15 * MINUTE, 10).windows.ends.tolist() == [start + 2 * HOUR]


def test_a_summary_is_a_batch_with_a_verdict(sidecar):
    fetched = fetch(sidecar, "nightly")
    for hour, shift, state in ((0, 0, "fine"), (6, 3, "drift")):
        body = summary_of(fetched, hourly_rows(range(hour, hour + 6), shift=shift))
        batch = post(sidecar, "nightly", body).json()["batch"]
        assert post(sidecar, "nightly", body).json()["batch"] == batch
        verdict = sidecar.get(f"/api/v1/models/nightly/batches/{batch}", wait=30)["verdict"]
        assert (verdict["state"], verdict["rows"]) == (state, 720)
    sidecar.wait_for("daews_windows_closed_total", 2, model="nightly")
    assert sidecar.value("daews_windows_closed_total", model="nightly") == 2


def test_what_cannot_be_taken_is_refused_with_its_cause(sidecar):
    viewer = {"Authorization": f"Bearer {VIEWER}"}
    assert post(sidecar, "nightly", b"", **viewer).status_code == 403
    assert sidecar.http.get("/api/v1/models/nightly/summaries/spec", headers=viewer).status_code == 403
    for model, status, cause in (
        ("nightly", 400, "not in daews' format"),
        ("counted", 409, "window: summaries cannot stand for the rows"),
        ("checked", 409, "post its rows"),
    ):
        answer = post(sidecar, model, b"[1, 2]")
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text


def test_a_summary_survives_a_crash_unless_its_reference_is_gone(sidecar, folder, models):
    stale = summary_of(fetch(sidecar, "changing"), hourly_rows(range(1)))
    batch = summary_of(fetch(sidecar, "nightly"), hourly_rows(range(12, 18)))
    number = post(sidecar, "nightly", batch).json()["batch"]
    sidecar.kill()
    # As if another replica had taken this one, just before the config changed.
    config = load_config(folder / "daews.yaml")
    changing = next(model for model in config.models if model.name == "changing")
    store = Store(config.store)
    assert write_summary(store, changing, stale, None, clock.now(), 1 << 30).accepted == 120
    store.close()
    configure(folder, models | {"changing": SIMPLE | {"features": {"x": "numeric", "mode": "categorical"}}})
    sidecar.start()

    assert sidecar.get(f"/api/v1/models/nightly/batches/{number}", wait=30)["verdict"]["rows"] == 720
    assert post(sidecar, "nightly", batch).json()["duplicates"] == 720

    sidecar.wait_for("daews_rows_late_total", 120, model="changing")
    assert "fetch the spec and post it again" in sidecar.log
    refused = post(sidecar, "changing", stale)
    assert refused.status_code == 409
    assert "fetch the spec again" in refused.text
    fresh = summary_of(fetch(sidecar, "changing"), hourly_rows(range(1)))
    assert post(sidecar, "changing", fresh).json()["accepted"] == 120
    sidecar.wait_for("daews_windows_closed_total", 1, model="changing")
