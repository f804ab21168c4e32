"""Restarts and faults, through the real process on SQLite."""

import json
import resource
import socket
import sys

import polars as pl
import pytest

from daews.store.journal.entries import JournalEntry
from support.faults import execute
from support.sidecar import Sidecar, run_daews, run_sidecar, run_sidecars, write_config
from support.stack import eventually
from support.traffic import HOUR_ZERO, assert_same_results, hourly_rows, incident_hours

BARE = {"timestamp": "time", "window": "1h", "features": {"x": "numeric"}}


def test_history_through_the_sidecar_gives_replays_episodes(undisturbed, tmp_path):
    config = write_config(tmp_path, undisturbed.model)
    pl.DataFrame([row for hour in incident_hours()[:23] for row in hour]).write_parquet(
        tmp_path / "rows.parquet"
    )
    done = run_daews("replay", tmp_path / "rows.parquet", "--config", config, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    keys = ("id", "kind", "level", "diagnosis", "cohorts", "features", "raised_at", "resolved_at", "summary")
    served, replayed = (
        sorted([episode[key] for key in keys] for episode in episodes)
        for episodes in (undisturbed.warnings, json.loads((tmp_path / "alerts.json").read_text()))
    )
    assert served == replayed
    assert [(level, cohorts[0]) for _, _, level, _, cohorts, *_ in served] == [(2, "site=north")]


def test_two_sidecars_on_one_file_share_it_and_one_takes_over(undisturbed, tmp_path):
    config, hours = write_config(tmp_path, undisturbed.model), incident_hours()
    with run_sidecars(Sidecar(config), Sidecar(config)) as pair:
        for number, hour in enumerate(hours[:12]):
            pair[number % 2].post("plant", hour)
        standby, processor = sorted(pair, key=lambda sidecar: sidecar.value("daews_closer"))
        assert (standby.value("daews_closer"), processor.value("daews_closer")) == (0, 1)
        standby.wait_for("daews_windows_closed_total", 11)
        processor.kill()
        for hour in hours[12:]:
            standby.post("plant", hour)
        standby.wait_for("daews_windows_closed_total", 23)
        assert_same_results(standby, undisturbed.series)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture(scope="module")
def sidecar(directory):
    names = ("corrupt", "failing", "sound", "trickle", "disk")
    with run_sidecar(write_config(directory, *({"name": name, **BARE} for name in names))) as running:
        yield running


def test_a_corrupt_entry_is_counted_and_costs_only_its_own_rows(sidecar, directory):
    first_hour = hourly_rows(range(1))
    sidecar.post("corrupt", first_hour[:20])
    sidecar.post("corrupt", first_hour[20:])
    execute(directory, "UPDATE daews_journal SET batch = x'00ff' WHERE model = 'corrupt' AND number = 1")
    sidecar.post("corrupt", hourly_rows(range(1, 2)))
    sidecar.wait_for("daews_windows_closed_total", 1, model="corrupt")
    assert sidecar.value("daews_window_rows", model="corrupt") == 100
    assert sidecar.value("daews_journal_corrupt_entries_total", model="corrupt") == 1
    assert sidecar.value("daews_model_healthy", model="corrupt") == 1


def test_a_failing_model_keeps_its_rows_and_stops_no_other(sidecar, directory):
    update = "UPDATE daews_journal SET batch = ? WHERE model = 'failing'"
    sidecar.post("failing", hourly_rows(range(1)))
    [(sound,)] = execute(directory, "SELECT batch FROM daews_journal WHERE model = 'failing'")
    execute(directory, update, JournalEntry.of(pl.DataFrame({"time": [1]}), 0).times)  # intact, but not Arrow
    for model in ("failing", "sound"):
        sidecar.post(model, hourly_rows(range(1, 3)))
    eventually(lambda: sidecar.value("daews_model_healthy", model="failing") == 0, "the failure to show")
    sidecar.wait_for("daews_windows_closed_total", 1, model="sound")
    execute(directory, f"{update} AND number = 1", sound)
    sidecar.wait_for("daews_windows_closed_total", 2, model="failing")
    assert sidecar.value("daews_model_healthy", model="failing") == 1


def test_small_entries_are_merged_while_they_wait(sidecar, directory):
    for number in range(210):
        sidecar.post("trickle", {"time": HOUR_ZERO + number, "x": number})
    count = "SELECT count(*) FROM daews_journal WHERE model = 'trickle'"
    eventually(lambda: execute(directory, count)[0][0] <= 11, "the merge")
    sidecar.post("trickle", hourly_rows(range(1, 2)))
    sidecar.wait_for("daews_windows_closed_total", 1, model="trickle")
    assert sidecar.value("daews_window_rows", model="trickle") == 210
    assert sidecar.value("daews_feature_mean", model="trickle") == pytest.approx(104.5)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the file size of a running process")
def test_a_full_disk_gives_503_and_the_sidecar_recovers_by_itself(sidecar):
    rows, limits = hourly_rows(range(1)), resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        refused = sidecar.http.post("/api/v1/models/disk/rows", json=rows)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
        assert (sidecar.value("daews_store_up"), sidecar.http.get("/readyz").status_code) == (0, 503)
        assert sidecar.http.get("/healthz").is_success
    finally:
        resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, limits)
    eventually(lambda: sidecar.http.get("/readyz").is_success, "readiness")
    sidecar.post("disk", rows)
    assert sidecar.value("daews_rows_accepted_total", model="disk") == 120


def test_open_rows_survive_a_change_of_features_and_window(tmp_path):
    with run_sidecar(write_config(tmp_path, {"name": "m", **BARE})) as sidecar:
        sidecar.post("m", hourly_rows(range(2)))
        sidecar.wait_for("daews_windows_closed_total", 1)
        sidecar.stop()
        changed = {
            "window": "4h",
            "cohorts": ["site"],
            "features": {"x": "categorical", "mode": "categorical"},
        }
        write_config(tmp_path, {"name": "m", **BARE, **changed})
        sidecar.start()
        sidecar.post("m", hourly_rows(range(2, 8)))
        sidecar.wait_for("daews_window_rows", 360, cohort="all")
        assert (sidecar.value("daews_window_rows"), sidecar.value("daews_rows_late_total")) == (360, 0)


def test_start_up_stops_with_the_cause(tmp_path):
    def refusal(*flags: str, **keys) -> str:
        done = run_daews("serve", "--config", write_config(tmp_path, {"name": "m", **BARE, **keys}), *flags)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        return done.stderr

    (tmp_path / "training.csv").write_text("time,y\n2020-01-01,1\n")
    assert "did you mean 'training.csv'" in refusal(reference="trainng.csv")
    assert "'x'" in refusal("--port", "0", reference="training.csv")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("--port", str(taken.getsockname()[1]))
