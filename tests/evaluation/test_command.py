"""`daews evaluate` on files, as users run it."""

import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.load import load_config
from daews.ingest.formats.files import read_rows
from daews.offline.evaluation.folds import rolling_folds
from daews.offline.evaluation.metric_descriptions import DESCRIPTIONS
from daews.offline.evaluation.recorded_traffic import RecordedTraffic
from daews.offline.scenarios.scenario import generate
from daews.offline.scenarios.settings import TRAINING

SETTINGS = replace(
    TRAINING,
    reference_windows=96,
    live_windows=260,
    cohorts=(2, 2),
    features=(2, 2),
    rows=(20, 20),
    label_chance=0,
    embedding_chance=0,
    grounding_chance=0,
    kinds=("covariate",),
    shapes=("abrupt", "subgroup"),
    size=(1.5, 1.5),
    precursor_chance=0,
    gap=(40, 50),
)
USUAL = "--horizon", "6h", "--folds", "2"


@pytest.fixture(autouse=True)
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = generate(SETTINGS, 0)
    made.write(tmp_path)
    return made


def daews(*words, fails=False):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == fails, result.output
    return result.output


def evaluated(data="live.parquet", events="events.json", *more):
    daews("evaluate", data, "--events", events, *USUAL, *more)
    found = json.loads(Path("evaluation/evaluation.json").read_text())
    assert found["metrics"].pop("latency")["value"] > 0
    return found


def test_clear_events_are_found_and_a_spreadsheet_gives_the_same(scenario):
    found = evaluated()
    assert len(found["parts"]) == 2
    assert (found["metrics"]["recall"]["value"], found["metrics"]["recall"]["count"]) == (1, 3)
    assert 0 < found["metrics"]["delay"]["value"] <= 5
    assert found["metrics"].keys() <= DESCRIPTIONS.keys()

    scenario.live.write_csv("live.csv", separator=";", decimal_comma=True)
    note = "<script>alert(1)</script>"
    lines = [
        f"{each.onset:%F %R},{each.end:%F %R},Covariate,{each.shape},{each.cohorts[0]},{note},T-1"
        for each in scenario.events
    ]
    Path("events.csv").write_text(
        "\r\n".join(["Onset,End,Kind,Shape,Cohorts,Note,Ticket", *lines]), "utf-8-sig"
    )
    assert evaluated("live.csv", "events.csv")["metrics"] == found["metrics"]
    page = Path("evaluation/evaluation.html").read_text()
    assert "&lt;script&gt;" in page
    assert note not in page


def test_later_rows_never_change_an_earlier_fold_or_alert(scenario):
    found, last = evaluated(), scenario.events[-1].onset - timedelta(hours=10)
    later = pl.col("timestamp") >= last
    scenario.live.with_columns(x0=pl.col("x0") + 2 * later).write_parquet("other.parquet")
    other = evaluated("other.parquet")
    assert other["parts"][0] == found["parts"][0]
    assert other["parts"][1] != found["parts"][1]
    earlier = [
        [a for a in each["parts"][1]["alerts"] if a["at"] <= last.isoformat()] for each in (found, other)
    ]
    assert earlier[0] == earlier[1]


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_fold_learns_from_earlier_rows_without_events(scenario, has_reference):
    (model,) = load_config(Path("daews.yaml")).models
    model = model if has_reference else model.model_copy(update={"reference": None})
    recorded = RecordedTraffic.read(model, read_rows(Path("live.parquet")), Path("live.parquet"))
    folds = list(rolling_folds(recorded, scenario.events, 6 * model.window.micros, 3))
    assert len(folds) == 3
    assert sorted(len(each.reference) for each in folds) == [len(each.reference) for each in folds]
    tested = pl.concat(each.live for each in folds)
    assert tested.equals(scenario.live if has_reference else scenario.live.tail(len(tested)))
    for fold in folds:
        learned, live = fold.reference["timestamp"], fold.live["timestamp"]
        assert learned.max() < live.min()
        assert not any(learned.is_between(each.onset, each.end, "left").any() for each in scenario.events)
        assert all(live.min() < each.onset and each.end < live.max() for each in fold.events)


def test_a_reference_must_not_know_the_future(scenario):
    scenario.live.write_parquet("reference.parquet")
    assert "knows the future" in daews("evaluate", "live.parquet", "--events", "events.json", fails=True)


def test_a_frozen_protocol_refuses_a_changed_config_horizon_or_reference(scenario):
    promise = "--protocol", daews("evaluate", "--freeze", *USUAL).strip()
    assert evaluated("live.parquet", "events.json", *promise)["protocol"]["registered"]
    run, config = (
        ("evaluate", "live.parquet", "--events", "events.json", *promise, *USUAL),
        Path("daews.yaml"),
    )
    assert "has changed" in daews(*run, "--horizon", "7h", fails=True)
    text = config.read_text()
    config.write_text(text.replace("200h", "201h"))
    assert "has changed" in daews(*run, fails=True)
    config.write_text(text)
    scenario.reference.head(-1).write_parquet("reference.parquet")
    assert "has changed" in daews(*run, fails=True)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({}, "event 1: onset: Field required"),
        ({"onset": "soon"}, "'soon' is no time"),
        ({"onset": "2026-01-12", "end": "2026-01-11"}, "`end` must be after `onset`"),
        ({"onset": "2026-01-12", "kind": "weather"}, "kind: Input should be 'covariate'"),
        ({"onset": "2026-01-12", "cohort": "site=s1"}, "did you mean 'cohorts'?"),
        ({"onset": "2026-01-12", "cohorts": ["sites=s1"]}, "did you mean 'site=s1'?"),
    ],
)
def test_a_bad_event_is_named(event, cause):
    Path("bad.json").write_text(json.dumps([event]))
    assert cause in daews("evaluate", "live.parquet", "--events", "bad.json", fails=True)


def test_events_can_be_injected_into_a_stream_that_has_none():
    generate(replace(SETTINGS, kinds=(), live_windows=400), 0).write(Path())
    found = evaluated("live.parquet", "events.json", "--inject", "--family", "training", "--folds", "1")
    assert found["metrics"]["recall"]["value"] > 0


def test_a_scenario_is_written_but_never_over_a_config():
    assert "not empty" in daews("scenario", "--out", ".", fails=True)
    daews("scenario", "--out", "made", "--family", "training", "--seed", "2")
    (model,) = load_config(Path("made/daews.yaml")).models
    assert (
        model.model_copy(update={"reference": None}).model_dump() == generate(TRAINING, 2).model.model_dump()
    )
