"""The features that `daews init` watches or leaves out, and its trial on the reference."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config_inference.guess import guess_model
from daews.ingest.formats.dispatch import parse_file
from support.guessing import ROWS, guess, noise, stamps, table, types

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(ROWS, 8)).round(3)


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(frame, *flags):
        frame.write_csv("d.csv")
        return CliRunner().invoke(app, ["init", "d.csv", *flags], catch_exceptions=False)

    return run


@pytest.mark.parametrize("as_csv", [False, True])
def test_an_id_of_many_digits_with_gaps_is_the_id(as_csv):
    ids = pl.Series(1_790_000_000_000_000_000 + np.arange(ROWS)).scatter(range(0, ROWS, 97), None)
    model, _ = guess(table(request_id=ids, span=ids + 10**6), as_csv)
    assert (model.id, list(model.features)) == ("request_id", ["x"])


def test_a_shuffled_index_is_left_out_and_a_measured_index_is_watched():
    columns = {"column_1": RNG.permutation(3 * ROWS)[:ROWS], "uv_index": RNG.integers(0, 300, ROWS)}
    columns["rownames"] = [f"{1978 + row // 100}.{row % 100}" for row in range(ROWS)]
    assert list(guess(table(**columns))[0].features) == ["x", "uv_index"]


@pytest.mark.parametrize(
    "values",
    [VECTORS, VECTORS.tolist(), [str(row) for row in VECTORS.tolist()], [str(row) for row in VECTORS]],
    ids=["array", "list", "Python's text", "NumPy's text"],
)
def test_lists_of_numbers_are_an_embedding(values):
    assert types(guess(table(vec=values))[0])["vec"] == "embedding"


def test_lists_of_differing_length_are_left_out():
    model, notes = guess(table(basket=[[1, 2, 3, 4][: 1 + row % 4] for row in range(ROWS)]))
    assert list(model.features) == ["x"]
    assert "it holds lists" in notes


@pytest.mark.parametrize("spelling", [None, "PT{}S", "0 days 00:00:{:02}", "0:00:{:02}"])
def test_a_duration_is_a_number(spelling):
    seconds = RNG.integers(0, 60, ROWS)
    values = [spelling.format(each) for each in seconds] if spelling else (seconds * 1000).astype("m8[ms]")
    frame = table(wait=values, timestamp=stamps(every=timedelta(days=1)).dt.date())
    model, _ = guess(frame)
    assert (model.timestamp, types(model)["wait"]) == ("timestamp", "numeric")


def test_the_fields_of_objects_get_their_roles():
    frame = table(p=RNG.random(ROWS)).select(
        meta=pl.struct(timestamp="timestamp", request_id=pl.int_range(ROWS)),
        request=pl.struct(inputs=pl.struct("x")),
        response=pl.struct(probability="p"),
    )
    keys, _ = guess_model(parse_file(frame.write_ndjson().encode(), "jsonl"), {})
    assert (keys["timestamp"], keys["id"]) == ("meta.timestamp", "meta.request_id")
    assert (keys["prediction"]["column"], list(keys["features"])) == (
        "response.probability",
        ["request.inputs.x"],
    )


@pytest.mark.parametrize(
    ("name", "length", "gap", "kind"),
    [("input", 9, " ", "text"), ("input", 9, "", "text"), ("query", 2, " ", "text"), ("token", 9, "-", None)],
)
def test_phrases_are_text(name, length, gap, kind):
    letters = list("abcdefghij" if gap else "東京大阪天気今日明")
    words = np.array(["".join(RNG.choice(letters, 3)) for _ in range(300)])
    model, _ = guess(table(**{name: [gap.join(RNG.choice(words, length)) for _ in range(ROWS)]}))
    assert types(model).get(name) == kind


def test_a_word_that_recurs_among_numbers_means_missing():
    values = np.where(np.arange(ROWS) % 20, noise(seed=1).astype(str), "?")
    assert guess(table(load=values), as_csv=True)[0].features["load"].missing == ("?",)


def test_a_column_whose_values_last_only_a_while_is_left_out():
    lots = [f"L{row // 30 + offset}" for row, offset in enumerate(RNG.integers(0, 3, ROWS))]
    assert list(guess(table(lot=lots))[0].features) == ["x"]


def test_a_column_with_a_few_gaps_is_not_made_a_split_unasked():
    plans = pl.Series(RNG.choice(["free", "team", "firm"], 6000))
    frame = pl.DataFrame({"timestamp": stamps(6000, timedelta(seconds=48)), "x": noise(6000), "plan": plans})
    assert guess(frame)[0].cohorts == ("plan",)
    assert guess(frame.with_columns(plan=plans.scatter([5, 500], None)))[0].cohorts == ()


def test_a_rising_series_is_watched_if_there_is_nothing_else():
    assert list(guess(table(level=np.cumsum(RNG.random(ROWS))).drop("x"))[0].features) == ["level"]


def test_the_reference_is_the_oldest_rows_whatever_the_files_order(init):
    init(table().reverse(), "--reference-until", "900 rows")
    parts = [pl.read_csv(f"d-{part}.csv", try_parse_dates=True) for part in ("reference", "rest")]
    assert (len(parts[0]), pl.concat(parts).equals(table())) == (900, True)


def test_the_trial_says_how_much_of_the_reference_was_scored(init):
    output = init(table()).output
    assert "drift was scored in 40 of 40 windows" in output
    assert "scores no drift" not in output


def test_a_config_that_scores_nothing_is_not_written_in_silence(init):
    assert "This config scores no drift" in init(table().head(4)).output


def test_an_outage_in_the_reference_is_pointed_out(init):
    steady = pl.DataFrame({"timestamp": stamps(6000), "x": noise(6000)})
    output = init(pl.concat([steady.head(3000), steady.tail(2700)])).output
    assert "The reference does not look normal throughout" in output


def test_a_label_that_a_replay_would_refuse_is_refused_at_once(init):
    result = init(
        table(probability=RNG.random(ROWS), grade=RNG.choice(list("abc"), ROWS)), "--label", "grade"
    )
    assert (result.exit_code, Path("daews.yaml").exists()) == (1, False)
    assert "a binary task has two" in result.stderr
