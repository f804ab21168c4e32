"""A nightly job sends its file, and its pipeline acts on the exit status."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.client import Client
from daews.stack.local import run_stack
from support.delivery import NIGHTLY, night, nights
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually

NEW_YORK = ZoneInfo("America/New_York")


def days_in_new_york(first: datetime, last: datetime) -> pl.DataFrame:
    """A row every two minutes, so that a short day has fewer."""
    times = np.arange(first.timestamp(), last.timestamp(), 120)
    return pl.DataFrame({"t": times, "x": np.random.default_rng(len(times)).normal(size=len(times))})


def local(month: int, day: int) -> datetime:
    return datetime(2025, month, day, tzinfo=NEW_YORK)


class Jobs:
    def __init__(self, folder, sidecar, stack):
        self.folder, self.sidecar, self.stack = folder, sidecar, stack

    def send(self, rows, *flags, model="nightly", name="batch.parquet"):
        path = self.folder / name
        if name.endswith("csv"):
            rows.write_csv(path, separator=";", decimal_comma=True)
        else:
            rows.write_parquet(path)
        arguments = ["send", str(path), "--model", model, "--url", f"http://{self.sidecar.address}", *flags]
        return CliRunner().invoke(app, arguments, env={"DAEWS_TOKEN": ""}, catch_exceptions=False)

    def closed(self, model="nightly"):
        return self.sidecar.value("daews_windows_closed_total", model=model)

    def told(self, model):
        return [each for each in self.stack.notifications if each.labels.get("model") == model]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    labelled = nights(range(-40, 0)).with_columns(p=pl.lit(0.5) + pl.col("x").tanh() / 3)
    labelled.with_columns(truth=pl.col("x") + pl.col("y").log() > 0).write_parquet(folder / "nights.parquet")
    days_in_new_york(local(1, 1), local(3, 1)).write_parquet(folder / "days.parquet")
    nightly = NIGHTLY | {"reference": "nights.parquet"}
    outcomes = {"prediction": {"column": "p", "task": "binary"}, "label": "truth"}
    daily = {"timestamp": "t", "window": "1d", "timezone": NEW_YORK.key, "reference": "days.parquet"}
    config = write_config(
        folder,
        nightly | {"expect_every": "1d"},
        nightly | {"name": "labelled"} | outcomes,
        {
            "name": "chat",
            "window": "batch",
            "grounding": {"scores": {"unsupported_claims": {"name": "unsupported", "higher_is": "worse"}}},
        },
        {"name": "hasty", "window": "batch", "expect_every": "2s", "features": {"x": "numeric"}},
        {"name": "daily", "features": {"x": "numeric"}} | daily,
    )
    with run_sidecar(config) as sidecar, run_stack(folder, [sidecar.address], 40, "250ms") as stack:
        yield Jobs(folder, sidecar, stack)


def good_runs_pass_and_a_retry_counts_once(jobs):
    for day in range(5):
        done = jobs.send(night(day), name="batch.csv" if day % 2 else "batch.parquet")
        assert (done.exit_code, done.output) == (0, "Sent 600 rows to nightly.\nVerdict on 600 rows: fine\n")
    again = run_daews(
        "send",
        jobs.folder / "batch.parquet",
        "--model",
        "nightly",
        "--json",
        "--url",
        f"http://{jobs.sidecar.address}",
    )
    assert (again.returncode, json.loads(again.stdout)["state"]) == (0, "fine")
    jobs.sidecar.wait_for("daews_windows_closed_total", 5, model="nightly")
    assert (jobs.closed(), jobs.sidecar.value("daews_rows_accepted_total", model="nightly")) == (5, 3000)


def a_shifted_batch_fails_its_own_run_and_no_other(jobs):
    done = jobs.send(night(5).with_columns(pl.col("x") + 1.5 * (pl.col("site") == "north")))
    assert done.exit_code == 3
    assert "site=north: x: up by 1." in done.output
    assert jobs.send(night(6)).exit_code == 0


def a_broken_batch_fails_its_own_run_and_is_notified(jobs):
    done = jobs.send(night(7).drop("y"))
    assert done.exit_code == 4
    assert "all: y: 100% of the rows came without the column" in done.output
    (firing,) = eventually(lambda: jobs.told("nightly"), "the incident")
    assert firing.labels["alertname"] == "DaewsDataQualityIncident"
    assert jobs.send(night(8)).exit_code == 0
    eventually(lambda: jobs.told("nightly")[-1].status == "resolved", "the good run to resolve it")
    assert "of the expected rows did not arrive" in jobs.send(night(9, rows=150)).output
    unreadable = jobs.send(night(10).with_columns(t=pl.lit("last night")))
    assert (unreadable.exit_code, "100% of the rows were rejected" in unreadable.output) == (4, True)


def what_cannot_be_judged_or_sent_is_not_called_fine(jobs):
    assert jobs.send(night(11).clear()).exit_code == 5
    assert jobs.send(night(11), model="nighty").exit_code == 1
    refused = jobs.send(night(11), model="daily")
    assert (refused.exit_code, "--no-flush" in refused.output) == (1, True)


def a_flush_survives_a_crash_and_a_dead_run_spoils_no_other(jobs):
    jobs.sidecar.post("nightly", night(12).to_dicts())
    path, key = "/api/v1/models/nightly/flush", {"Idempotency-Key": "run-12"}
    number = jobs.sidecar.http.post(path, params={"wait": 0}, headers=key).json()["batch"]
    jobs.sidecar.post("nightly", night(13, rows=300).with_columns(pl.col("x") + 5).to_dicts())
    jobs.sidecar.kill()
    assert jobs.send(night(14), "--timeout", "0").exit_code == 1
    jobs.sidecar.start()
    again = jobs.sidecar.http.post(path, params={"wait": 60}, headers=key).json()
    assert (again["batch"], again["verdict"]["state"], again["verdict"]["rows"]) == (number, "fine", 600)
    assert jobs.sidecar.get(f"/api/v1/models/nightly/batches/{number}") == again
    assert jobs.send(night(14)).exit_code == 0


def test_each_run_gets_its_own_verdict(jobs):
    good_runs_pass_and_a_retry_counts_once(jobs)
    a_shifted_batch_fails_its_own_run_and_no_other(jobs)
    a_broken_batch_fails_its_own_run_and_is_notified(jobs)
    what_cannot_be_judged_or_sent_is_not_called_fine(jobs)
    a_flush_survives_a_crash_and_a_dead_run_spoils_no_other(jobs)


def test_the_client_ends_a_batch_and_the_outcome_layer_follows(jobs):
    rows = night(0).with_columns(p=0.5 + pl.col("x").tanh() / 3, truth=pl.col("x") + pl.col("y").log() > 0)
    with Client("labelled", f"http://{jobs.sidecar.address}", max_pending=100, block=True) as client:
        client.log_many(rows)
        assert client.flush(60)
        assert (client.verdict.state, client.verdict.rows) == ("fine", 600)
    jobs.sidecar.wait_for("daews_layer_windows_closed_total", 1, model="labelled", layer="outcome")
    assert (
        jobs.sidecar.value("daews_layer_window_rows", model="labelled", cohort="all", layer="outcome") == 600
    )


def test_the_grounding_layer_follows_each_batch(jobs):
    for number, size in enumerate((40, 25), 1):
        jobs.send(pl.DataFrame({"unsupported": np.linspace(0, 1, size)}), model="chat")
        jobs.sidecar.wait_for("daews_layer_windows_closed_total", number, model="chat", layer="grounding")
        assert jobs.sidecar.value("daews_layer_window_rows", model="chat", layer="grounding") == size


def test_a_job_that_does_not_run_is_a_freshness_incident_until_it_does(jobs):
    def incidents():
        return [each for each in jobs.told("hasty") if each.labels["alertname"] == "DaewsDataQualityIncident"]

    firing = eventually(incidents, "the missed run")[0]
    assert "no rows arrive" in firing.annotations["description"]
    runs = iter(range(10_000))

    def run_and_see():
        assert jobs.send(night(next(runs)), model="hasty").exit_code == 5  # it has no reference
        return incidents()[-1].status == "resolved"

    eventually(run_and_see, "a run to resolve it")
    assert not jobs.stack.query(
        'max_over_time(model:daews_trouble:max{model=~"hasty|nightly", trouble=~"stalled|no_rows"}[1h])'
    )


def test_daily_windows_follow_the_local_day_and_its_length_raises_nothing(jobs):
    ends = {}
    for first, day, hours in ((local(3, 1), local(3, 9), 23), (local(3, 10), local(11, 2), 25)):
        end = day + timedelta(days=1)
        rows = days_in_new_york(first + timedelta(days=hours == 25), end + timedelta(days=1))
        assert jobs.send(rows, "--no-flush", model="daily").exit_code == 0
        jobs.sidecar.wait_for("daews_window_end_timestamp_seconds", end.timestamp(), model="daily")
        ends[hours] = datetime.fromtimestamp(
            jobs.sidecar.value("daews_window_end_timestamp_seconds", model="daily"), UTC
        )
        assert jobs.sidecar.value("daews_window_rows", model="daily") == 30 * hours
        assert jobs.sidecar.value("daews_expected_rows", model="daily") == pytest.approx(720, rel=0.02)
    assert ends == {23: datetime(2025, 3, 10, 4, tzinfo=UTC), 25: datetime(2025, 11, 3, 5, tzinfo=UTC)}
    assert not [
        each for each in jobs.sidecar.get("/api/v1/warnings", model="daily") if each["kind"] == "quality"
    ]
