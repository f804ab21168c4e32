"""`daews.spark` on real Spark. It must say what `daews.replay` says of the same rows in time order."""

from datetime import UTC, datetime
from importlib.util import find_spec
from itertools import count

import numpy as np
import polars as pl
import pytest

import daews
from daews.ingest import reference_file
from daews.windows.summaries import blocks
from support.golden_streams import public
from support.programs import unavailable
from support.sidecar import run_sidecar, write_config
from support.spark import find_java, spark_session
from support.traffic import hourly_model, hourly_rows, incident_hours

PLANT = {
    "timestamp": "time",
    "id": "id",
    "window": "1h",
    "cohorts": ["site"],
    "device": "unit",
    "features": {"x": "numeric", "mode": "categorical"},
}


@pytest.fixture(scope="module")
def in_spark(tmp_path_factory):
    """Makes a Spark DataFrame of the rows, shuffled into so many partitions."""
    if not (find_spec("pyspark") and find_java()):
        unavailable("Spark needs Java and pip install '.[spark]'; `make test-outside` provides both.")
    folder, numbers = tmp_path_factory.mktemp("spark"), count()
    settings = {"spark.sql.shuffle.partitions": "2", "spark.sql.session.timeZone": "GMT+08:00"}
    settings["spark.driver.extraJavaOptions"] = "-XX:TieredStopAtLevel=1"  # Short jobs repay no optimising.
    with spark_session("local[2]", folder, settings) as session:

        def frame(rows: pl.DataFrame, partitions: int = 2):
            path = folder / f"{(number := next(numbers))}.parquet"
            rows.sample(fraction=1, shuffle=True, seed=number).write_parquet(path)
            return session.read.parquet(str(path)).repartition(partitions)

        yield frame


def approximately(value):
    """Sums of single precision depend on where they are cut. Everything but the last digits must be equal."""
    if isinstance(value, dict):
        return {key: approximately(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, rel=1e-3, abs=2e-4) if isinstance(value, float) else value


def test_the_flights_give_the_same_alerts_however_they_are_partitioned(in_spark):
    rows, time = public("nyc_flights.parquet"), pl.col("timestamp")
    march, april, may, end = (datetime(2013, month, 1, 5, tzinfo=UTC) for month in (3, 4, 5, 6))
    rows = rows.filter(time < end).select(
        *("timestamp", "origin", "carrier", "dest", "dep_delay", "arr_delay"),
        air_time=pl.col("air_time")
        * pl.when(time.dt.ordinal_day() == 80, origin="JFK").then(60).otherwise(1),
        distance=pl.col("distance") + pl.when(time > april, carrier="DL").then(700).otherwise(0),
        forecast=pl.col("dep_delay") - pl.when(time > may).then(30).otherwise(5),
    )
    past, live = rows.filter(time < march), rows.filter(time >= march)
    settings = {
        "window": "1d",
        "prediction": {"column": "forecast", "task": "regression"},
        "label": "arr_delay",
    }
    expected = daews.replay(live, past, **settings)
    assert any("change of unit" in alert["summary"] for alert in expected.alerts)
    assert any(alert["segment"] == ["carrier=DL"] for alert in expected.alerts)
    assert any(
        alert["impact"]["verdict"] == "harmful" and "outcome" in alert["layers"] for alert in expected.alerts
    )
    assert any(alert["kind"] == "quality" for alert in expected.alerts)

    found = daews.spark.replay(in_spark(live, 5), in_spark(past, 3), **settings)
    assert (found.settings, found.notes, repr(found)) == (expected.settings, expected.notes, repr(expected))
    assert found.alerts == approximately(expected.alerts)
    assert daews.spark.replay(in_spark(live, 1), past, **settings).alerts == found.alerts


def test_large_windows_and_a_large_reference_are_worked_on_in_parts(in_spark, monkeypatch):
    """The limits are lowered, so that the reference is sampled and spooled, and a window has three parts."""
    monkeypatch.setattr(reference_file, "_MOST_ROWS", 10_000)
    monkeypatch.setattr(blocks, "MAX_WHOLE_VALUES", 1000)
    monkeypatch.setattr("daews.spark.windows.PART_VALUES", 6000)
    monkeypatch.setattr("daews.spark.jobs._PAGE_BYTES", 200_000)
    past = pl.DataFrame(hourly_rows(range(100), seed=1)).with_columns(pl.col("time") - 100 * 3600)
    rows = pl.DataFrame([row for hour in incident_hours()[6:16] for row in hour])
    rng = np.random.default_rng(0)
    burst = rows[120:240].sample(3000, with_replacement=True, seed=0)
    burst = burst.with_columns(
        id=pl.Series(rng.integers(2500, size=3000)).cast(pl.String),  # repeats lie far apart
        time=pl.col("time") + pl.Series(rng.integers(30, size=3000)),
        x=pl.Series(rng.normal(size=3000)),
    )
    undated = rows[:2].with_columns(time=pl.lit(None, pl.Int64))
    live = pl.concat([rows, burst, undated]).sort("time", nulls_last=True)

    expected, found = (
        daews.replay(live, past, **PLANT),
        daews.spark.replay(in_spark(live), in_spark(past), **PLANT),
    )
    assert any("a sample of" in note for note in expected.notes)
    assert expected.fired("drift")
    assert (found.notes, found.results[0].rejected) == (expected.notes, {"missing_timestamp": 2})
    assert found.alerts == approximately(expected.alerts)
    timelines = (report.results[0].history.timeline for report in (found, expected))
    np.testing.assert_array_equal(*(timeline.rows for timeline in timelines))


def test_a_reference_without_times_is_sampled_fairly(in_spark, monkeypatch):
    from daews.config.load import model_from
    from daews.spark.reference import read_reference
    from daews.spark.source import SparkSource

    monkeypatch.setattr(reference_file, "_MOST_ROWS", 3000)
    rows = pl.DataFrame({"mode": ["auto"] * 9000 + ["manual"] * 1000})
    model = model_from({"name": "m", "timestamp": "time", "features": {"mode": "categorical"}})
    reference = read_reference(SparkSource(in_spark(rows), "reference", "the reference"), model)
    assert not reference.timed
    assert 2000 < len(reference.batch) <= 3000
    assert (reference.batch["value:mode"].head(1000) == "manual").mean() == pytest.approx(0.1, abs=0.03)


def test_local_times_in_the_repeated_hour_do_not_depend_on_their_order(in_spark):
    times = pl.datetime_range(datetime(2020, 11, 1), datetime(2020, 11, 1, 2, 59), "1m", eager=True)  # noqa: DTZ001
    rows = pl.DataFrame({"log.time": times, "a.b": range(180), "unused`.": 1})
    settings = {"timestamp": "log.time", "timezone": "America/New_York", "window": "1h"}
    report = daews.spark.replay(in_spark(rows), **settings, features={"a.b": "numeric"})
    assert report.results[0].history.timeline.rows[:, 0].tolist() == [60, 60, 0, 60]


def test_what_needs_the_rows_or_their_order_is_refused(in_spark):
    rows = pl.DataFrame(hourly_rows(range(1))).with_columns(day=pl.lit("03/04/2026"))
    frame = in_spark(rows, 1)
    for settings, complaint in (
        ({"window": "50 rows"}, "window: summaries cannot stand for the rows"),
        ({"version": "site", "cohorts": None}, "version: summaries cannot"),
        ({"timestamp": None, "window": "batch"}, "a Spark DataFrame has no order"),
    ):
        with pytest.raises(daews.InputError, match=complaint):
            daews.spark.replay(frame, rows, **PLANT | settings)
    with pytest.raises(daews.InputError, match="this DataFrame is no Spark DataFrame"):
        daews.spark.replay(rows)


def test_a_job_posts_its_windows_once(in_spark, tmp_path):
    plant, token = hourly_model(tmp_path), "sender-0123456789abcdefghij"
    nightly = plant | {"name": "nightly", "window": "batch", "timestamp": None}
    frame = in_spark(pl.DataFrame([*hourly_rows(range(2), shift=4), *hourly_rows(range(3, 4), shift=4)]))
    config, env = write_config(tmp_path, plant, nightly), {"DAEWS_TOKENS": f"job:ingest:{token}"}
    with run_sidecar(config, "--require-token", env=env) as sidecar:
        url = f"http://{sidecar.address}"
        with pytest.raises(daews.InputError, match="the sidecar answered 401"):
            daews.spark.send_summaries(frame, url, "plant", token="")
        sent = daews.spark.send_summaries(frame, url, "plant", token=token)
        assert [(each.first.hour, each.accepted) for each in sent] == [(0, 120), (1, 120), (3, 120)]
        again = daews.spark.send_summaries(frame, url, "plant", token=token)
        assert [(each.accepted, each.duplicates) for each in again] == [(0, 120)] * 3
        sidecar.wait_for("daews_windows_closed_total", 4, model="plant")
        assert sidecar.value("daews_rows_accepted_total", model="plant") == 360

        (batch,) = daews.spark.send_summaries(frame, url, "nightly", token=token, key="run 1")
        assert (batch.verdict.state, batch.verdict.rows) == ("drift", 360)
