"""`daews.replay`, and the command that calls it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import daews
from daews.cli.main import app
from support.sidecar import write_config
from support.streams import START, Stream, changed, during

STREAM = Stream(features=2, cohorts=2, rows=30)
REFERENCE, STABLE = STREAM.split(100, 30)
SHIFTED = changed(STABLE, during(15, 30, "s1"), f1=pl.col("f1") + 2)
KEYS = STREAM.model().model_dump(mode="json", exclude_defaults=True)


def as_pandas(rows):
    """The times are naive, and in an index without a name."""
    frame = rows.drop("t", "w", "id").to_pandas().astype({"site": "category"})
    return frame.set_index(pd.to_datetime(rows["t"].to_numpy(), unit="s"))


def test_frames_need_no_settings_and_those_that_were_guessed_make_a_config(tmp_path):
    report = daews.replay(as_pandas(SHIFTED), reference=as_pandas(REFERENCE))
    (alert,) = report.fired("drift")
    assert (alert["cohorts"][0], alert["features"][0]) == ("site=s1", "f1")
    row = report.to_pandas().query("fired").iloc[0]
    assert row["raised_at"] == pd.Timestamp(alert["raised_at"])
    assert row["raised_at"].timestamp() > START + 115 * 3600
    assert alert["summary"] in repr(report)

    config = write_config(tmp_path, *report.settings)
    assert daews.replay(as_pandas(SHIFTED), as_pandas(REFERENCE), config=config).alerts == report.alerts


@pytest.mark.parametrize("settings", [{}, {"timestamp": "timestamp", "window": "2h"}])
def test_a_training_set_without_times_takes_its_windows_from_the_data(settings):
    training = as_pandas(REFERENCE).reset_index(drop=True)
    report = daews.replay(as_pandas(SHIFTED), reference=training, **settings)
    model = report.results[0].history.model
    assert (model.timestamp, bool(model.window.micros)) == ("timestamp", True)
    assert report.fired()[0]["features"][0] == "f1"


def test_a_report_without_alerts_is_an_empty_frame_with_its_columns():
    report = daews.replay(STABLE.select("f0"), window="100 rows")
    assert (report.fired(), report.to_frame().height) == ([], 0)
    assert report.to_frame().schema["raised_at"] == pl.Int64


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"windw": "1h"}, "windw: unknown key; did you mean 'window'"),
        ({"window": "soon"}, "window: "),
        ({"config": "daews.yaml", "window": "1h"}, "window: pass `config` or settings"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(settings, message):
    with pytest.raises(daews.InputError, match=message):
        daews.replay(as_pandas(STABLE), reference=as_pandas(REFERENCE), **settings)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    REFERENCE.write_parquet("reference.parquet")
    write_config(tmp_path, KEYS | {"reference": "reference.parquet"})
    return lambda *arguments, **options: CliRunner().invoke(app, ["replay", *arguments], **options)


@pytest.mark.parametrize(
    ("rows", "statuses"),
    [
        (STABLE, {"any": 0}),
        (SHIFTED, {"drift": 3, "quality": 0}),
        (changed(STABLE, during(15, 30), f0=None), {"drift": 0, "quality": 3, "any": 3}),
    ],
)
def test_fail_on_gives_3_only_for_an_alert_of_its_kind(command, rows, statuses):
    rows[:900].write_parquet("1.parquet")
    rows[900:].write_parquet("2.parquet")
    for kind, status in statuses.items():
        assert command("1.parquet", "2.parquet", "--fail-on", kind).exit_code == status
    written = json.loads(Path("report/alerts.json").read_text())
    assert written == daews.replay(rows, config="daews.yaml").alerts


def test_the_command_replays_a_query(command):
    with closing(sqlite3.connect("logs.db")) as database:
        SHIFTED.to_pandas().to_sql("scores", database, index=False)
    arguments = "--query", "select * from scores", "--fail-on", "drift"
    assert command(*arguments, env={"DAEWS_DATABASE_URL": "sqlite:///logs.db"}).exit_code == 3
    assert "DAEWS_DATABASE_URL" in command(*arguments).output
    assert command().exit_code == 2
