"""Scores that the application has, through the engine."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.schema import Model
from daews.stack.local import run_stack
from support.grafana import View
from support.sidecar import Sidecar, run_sidecar, run_sidecars, write_config
from support.stack import eventually

ROWS = 30  # in a window
MODEL = {
    "name": "chat",
    "reference": "reference.parquet",
    "timestamp": "time",
    "cohorts": ["desk"],
    "grounding": {
        "conversation": "thread",
        "scores": {
            "unsupported_claims": {"name": "faithfulness", "range": [1, 5], "higher_is": "better"},
            "human_correction": "corrected",
        },
    },
}


def traffic(first, windows, seed):
    rng, rows = np.random.default_rng(seed), np.arange(first * ROWS, (first + windows) * ROWS)
    return pl.DataFrame(
        {
            "time": [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=1) * int(row) / ROWS for row in rows],
            "desk": rng.choice(["billing", "travel"], len(rows)),
            "thread": rows,
            "faithfulness": 1 + 4 * rng.beta(5, 1, len(rows)),
            "corrected": rng.random(len(rows)) < 0.03,
            "off_topic": rng.normal(0.5, 0.1, len(rows)),
        }
    )


def spoiled(rows, where, **columns):
    return rows.with_columns(
        pl.when(where).then(value).otherwise(pl.col(name)).alias(name) for name, value in columns.items()
    )


def alerts(folder, live, **grounding):
    traffic(0, 200, 0).write_parquet(folder / "reference.parquet")
    live.write_csv(folder / "live.csv")
    config = write_config(folder, MODEL | {"grounding": MODEL["grounding"] | grounding})
    arguments = [folder / "live.csv", "--config", config, "--out", folder]
    result = CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [each for each in json.loads((folder / "alerts.json").read_text()) if each["level"] >= 2]


LATER = pl.int_range(pl.len()) >= 20 * ROWS


def test_less_faithful_answers_raise_one_alert_for_their_cohort(tmp_path):
    worse = (pl.col("faithfulness") + 1) / 2
    live = spoiled(traffic(200, 50, 1), LATER & (pl.col("desk") == "travel"), faithfulness=worse)
    (alert,) = alerts(tmp_path, live)
    assert (alert["model"], alert["layers"], alert["diagnosis"]) == ("chat", ["grounding"], "grounding")
    assert alert["cohorts"][0] == "desk=travel"
    assert alert["evidence"][0]["effect"] > 0


FAR_BETTER = 5 - (5 - pl.col("faithfulness")) / 4


@pytest.mark.parametrize(
    "where",
    [LATER, LATER & (pl.col("desk") == "travel"), LATER & (pl.int_range(pl.len()) < 60 * ROWS)],
    ids=["everywhere", "one cohort leaves its peer behind", "and back to the reference"],
)
def test_a_lasting_improvement_alerts_nobody(tmp_path, where):
    live = spoiled(traffic(200, 120, 1), where, faithfulness=FAR_BETTER, corrected=False)
    assert alerts(tmp_path, live) == []


def test_straying_from_the_question_alerts_unless_grounding_gains_more(tmp_path):
    scores = MODEL["grounding"]["scores"] | {"intent_divergence": {"name": "off_topic", "higher_is": "worse"}}
    live = spoiled(traffic(200, 70, 1), LATER, off_topic=pl.col("off_topic") + 0.04)
    assert [each["features"] for each in alerts(tmp_path, live, scores=scores)] == [["intent_divergence"]]
    assert alerts(tmp_path, spoiled(live, LATER, faithfulness=FAR_BETTER), scores=scores) == []


def test_an_improvement_hides_no_later_decline(tmp_path):
    live = spoiled(traffic(200, 90, 1), pl.int_range(pl.len()) < 60 * ROWS, faithfulness=FAR_BETTER)
    worse = (pl.col("faithfulness") + 1) / 2
    (alert,) = alerts(tmp_path, spoiled(live, pl.int_range(pl.len()) >= 60 * ROWS, faithfulness=worse))
    hours = (datetime.fromisoformat(alert["raised_at"]) - live["time"][60 * ROWS]) / timedelta(hours=1)
    assert 0 < hours <= 6


def test_some_very_bad_answers_alert_although_most_improve(tmp_path):
    split = pl.when(pl.int_range(pl.len()) % 5 == 0).then(1.0).otherwise(5.0)
    assert alerts(tmp_path, spoiled(traffic(200, 50, 1), LATER, faithfulness=split))


def test_a_limit_on_the_composite_is_critical(tmp_path):
    live = spoiled(traffic(200, 22, 1), LATER, faithfulness=1.0)
    assert [each["level"] for each in alerts(tmp_path, live, critical_above=0.5)] == [4]


def test_one_long_bad_conversation_is_no_alert(tmp_path):
    turns = LATER & (pl.int_range(pl.len()) % 3 == 0)
    live = spoiled(traffic(200, 50, 1), turns, faithfulness=1.0, corrected=True)
    assert alerts(tmp_path, spoiled(live, turns, thread=-1)) == []
    assert alerts(tmp_path, live)


def test_scores_that_stop_coming_are_a_fault_and_not_drift(tmp_path):
    live = spoiled(traffic(200, 50, 1), LATER, faithfulness=None, corrected=None)
    assert [(each["kind"], each["features"]) for each in alerts(tmp_path, live)] == [
        ("quality", ["grounding_input"])
    ]


def test_scores_survive_a_kill_and_a_retry_counts_once(tmp_path):
    model = {"name": "chat", "window": "20 rows", "grounding": {"scores": {"contradiction": "contradiction"}}}
    with run_sidecars(Sidecar(write_config(tmp_path, model))) as (sidecar,):
        sidecar.post("chat", [{"contradiction": 1}] * 10, key="first")
        sidecar.kill()
        sidecar.start()
        sidecar.post("chat", [{"contradiction": 1}] * 10, key="first")
        sidecar.post("chat", [{"contradiction": 7}, *[{"contradiction": 0}] * 10])
        sidecar.wait_for("daews_layer_windows_closed_total", 1, layer="grounding")
        assert sidecar.value("daews_feature_mean", feature="grounding:contradiction") == pytest.approx(0.5)
        sidecar.wait_for("daews_grounding_answers_total", 1, outcome="bad_score")


def test_prometheus_raises_the_level_and_the_panels_show_why(tmp_path):
    traffic(0, 200, 0).write_parquet(tmp_path / "reference.parquet")
    live = traffic(200, 14, 1).with_columns((pl.col("faithfulness") + 1) / 2)
    with (
        run_sidecar(write_config(tmp_path, MODEL)) as sidecar,
        run_stack(tmp_path, [sidecar.address], speedup=30) as stack,
    ):
        sidecar.post("chat", json.loads(live.write_json()))
        eventually(lambda: stack.query('ALERTS{alertname="DaewsEmergingDrift"}'), "the alert")
        view = View(stack.prometheus_url, "daews-cohort", {"model": ["chat"], "cohort": ["all"]}, seconds=60)
        eventually(lambda: view.shows("Level in each layer", "layer").get("grounding") == "2 emerging", "2")
        terms = eventually(lambda: view.shows("Grounding score and its terms", "feature"), "the terms")
        assert terms["grounding:unsupported_claims"] == pytest.approx(0.58, abs=0.05)
        assert list(view.shows("Grounding's interaction signals", "feature")) == ["grounding:correction_rate"]
        assert view.shows("Grounding terms missing", "term")["contradiction"] == "missing"
        eventually(
            lambda: "scored" in view.shows("Grounding's answers, in the whole model", "outcome"), "rates"
        )


def test_a_score_of_another_name_must_say_its_direction():
    with pytest.raises(ValidationError, match="say which way 'faithfulness' runs"):
        Model(name="chat", grounding={"scores": {"unsupported_claims": "faithfulness"}})
