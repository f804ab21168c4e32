"""The public census data, whose known shift makes the task harder and changes nothing else."""

import os
from pathlib import Path

import polars as pl
import pytest

from daews.episodes.episode import instant
from support.outcomes import replayed

SOURCE = "the Massachusetts employment data of folktables, with the model outputs that NannyML publishes"
FIRST, LAST = 133_619, 143_889  # among the rows after the reference


def test_the_known_shift_is_found_in_the_inputs_layer_and_its_cost_is_foreseen(tmp_path):
    if "DAEWS_DATA_DIR" not in os.environ:
        pytest.skip(f"set DAEWS_DATA_DIR to a folder with census_ma_employment.parquet: {SOURCE}")
    data = pl.read_parquet(Path(os.environ["DAEWS_DATA_DIR"]) / "census_ma_employment.parquet")
    data.filter(year=2015).write_parquet(tmp_path / "2015.parquet")
    model = {
        "name": "census",
        "reference": "2015.parquet",
        "window": "2000 rows",
        "features": {"AGEP": "numeric"} | dict.fromkeys(["SCHL", "MAR", "DIS", "DREM", "SEX"], "categorical"),
        "prediction": {"column": "predicted_probability", "task": "binary"},
        "label": "employed",
    }
    history = replayed(tmp_path, model, data.filter(pl.col("year") > 2015))
    (alert,) = [each for each in history.episodes if each.level >= 2]
    assert alert.layers == ["observable"]
    assert instant(FIRST * 10**6) < alert.raised_at < instant(LAST * 10**6)
    assert "predicted_probability" in alert.features
    shifted = history.performance[FIRST // 2000 + 1 : LAST // 2000].mean()
    assert shifted["accuracy"][0] < 0.78
    assert shifted["estimated_accuracy"][0] < 0.79 < 0.82 < history.performance["estimated_accuracy"].median()
