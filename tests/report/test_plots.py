"""The report of a real replay, in a browser."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from typer.testing import CliRunner

from daews.cli.main import app
from support.browser import open_browser
from support.history import START, hourly
from support.plots import complaints_of, drag, lines_of, painted, plot_titled, plots_in, tooltip_at


def traffic(hours, shift):
    rng = np.random.default_rng(abs(hours.start))
    rows = hourly(hours, 60, x=lambda n: rng.normal(size=n), quiet=lambda n: rng.choice(["u", "v"], n))
    broken = (pl.col("site") == "a") & (pl.col("time").dt.day() > 3)
    rows = rows.with_columns(y=pl.col("x") + rng.normal(0, 0.2, len(rows)), x=pl.col("x") + shift * broken)
    return rows.with_columns(p="x").with_row_index("id")


@pytest.fixture(scope="module")
def report(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("replay")
    traffic(range(-100, 0), 0).write_parquet(folder / "reference.parquet")
    traffic(range(100), 2).write_parquet(folder / "live.parquet")
    model = {
        "name": "m",
        "reference": "reference.parquet",
        "timestamp": "time",
        "id": "id",
        "cohorts": ["site"],
        "features": {"quiet": "categorical", "x": "numeric"},
        "prediction": {"column": "p", "task": "regression"},
        "label": "y",
    }
    (folder / "daews.yaml").write_text(yaml.safe_dump({"models": [model]}))
    arguments = ["replay", folder / "live.parquet", "--config", folder / "daews.yaml", "--out", folder]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    return folder / "report.html"


def test_every_column_and_the_loss_are_plotted_and_an_alert_shows_its_onset(report):
    plots = plots_in(report.read_text())
    assert {"quiet", "x", "p", "quiet in site=b", "Distribution of quiet"} < plots.keys()
    loss = lines_of(plots["Loss (MAE)"])["measured"]
    assert (np.mean(loss[:72]), np.mean(loss[72:])) == pytest.approx((0.16, 1.08), abs=0.03)
    (onset,) = [mark["start"] for mark in plots["x in site=a"]["marks"] if mark["tag"] == "onset"]
    assert onset == pytest.approx(START / 1e6 + 72 * 3600, abs=2 * 3600)


def test_a_zoom_applies_to_all_plots_and_has_its_url(report):
    with open_browser() as browser:
        page = browser.new_page()
        complaints = complaints_of(page)
        page.goto(report.as_uri())
        assert "unsafe" not in page.locator("meta[http-equiv]").get_attribute("content")
        assert painted(plot_titled(page, "Loss (MAE)"), "live")
        assert "1 Jan" in tooltip_at(page, plot_titled(page, "quiet"), 0.1)
        drag(page, plot_titled(page, "Loss (MAE)"), 0.5, 0.7)
        assert "3 Jan" in tooltip_at(page, plot_titled(page, "quiet"), 0.1)

        page.reload()
        assert "3 Jan" in tooltip_at(page, plot_titled(page, "quiet"), 0.1)
        plot_titled(page, "quiet").dblclick()
        assert "1 Jan" in tooltip_at(page, plot_titled(page, "quiet"), 0.1)
        assert (page.url, complaints) == (report.as_uri(), [])
