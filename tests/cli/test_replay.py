import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
from typer.testing import CliRunner

from daews.cli.main import app

START, HOUR = 1_767_225_600, 3600  # 2026-01-01


def test_the_command_that_init_prints_finds_a_planted_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, hours, rows = np.random.default_rng(0), 14 * 24, 14 * 24 * 120
    time = START + np.arange(rows) * 30
    site = rng.choice(["north", "south", "west"], rows)
    shifted = (site == "south") & (time >= START + (hours - 48) * HOUR)
    table = pl.DataFrame({"ts": time, "site": site, "temp": rng.normal(20, 2, rows) + 3 * shifted})
    Path("fleet.csv").write_text(table.write_csv() + "soon,north,20\n")

    runner = CliRunner()
    printed = runner.invoke(app, ["init", "fleet.csv", "--reference-until", "2026-01-11"]).output
    result = runner.invoke(app, shlex.split(printed.splitlines()[-1])[1:], catch_exceptions=False)

    assert result.exit_code == 0
    assert "rejected rows: 1 bad_timestamp" in result.output
    alerts = json.loads(Path("report/alerts.json").read_text())
    alert = next(each for each in alerts if each["level"] == 2 and each["raised_at"] > "2026-01-13")
    assert (alert["kind"], alert["cohorts"][0], alert["features"][0]) == ("drift", "site=south", "temp")
    assert alert["summary"] in result.output
    assert "Distribution of " in Path("report/report.html").read_text()
    assert not Path("daews.db").exists()
