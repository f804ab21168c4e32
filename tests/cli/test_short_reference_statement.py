"""Every command that reads a brief reference says how large a change it lets daews see."""

import re
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.load import load_config
from daews.ingest.reference_file import read_reference
from daews.monitor.monitor import Monitor
from support.sensors import SensorRun


def daews(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_init_check_replay_the_report_and_the_status_state_the_same_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = SensorRun.draw("AR(1) 0.9", 0, columns=2)
    for name, rows in (("normal", run.reference), ("live", run.shifted(5))):
        rows.select("f0", "f1", timestamp=pl.from_epoch("t")).write_parquet(f"{name}.parquet")

    said_by_init = daews("init", "normal.parquet")
    model = load_config(Path("daews.yaml")).models[0]
    statement = Monitor.start(model, read_reference(model)).snapshot().status.sensitivity
    assert re.search(r"a sudden shift of \d\.\d standard deviations.* within 4 windows \(40s\)", statement)

    replayed = daews("replay", "live.parquet", "--out", "out")
    assert "1 drift alert" in replayed
    assert f"of the windows. {statement}" in replayed
    for text in (said_by_init, daews("check"), Path("out/report.html").read_text()):
        assert statement in text
