import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from daews.config_inference.guess import guess_model
from daews.ingest.input_table import InputTable


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(0), 3000
    columns = {
        "ts": 1_772_409_600 + 120 * np.arange(rows),
        "amount": rng.normal(size=rows),
        "plan": rng.choice(["free", "paid"], rows),
        "build": rng.choice(["a", "b"], rows),
        "predicted_probability": rng.random(rows),
    }
    return InputTable(pl.DataFrame(columns))


def guess(table, **settings):
    return Model.model_validate({"name": "m", **guess_model(table, settings)[0]})


def test_keys_that_are_left_out_are_guessed(table):
    model = guess(table, version="build", min_effect=0.2)
    assert (model.timestamp, str(model.window), model.min_effect) == ("ts", "1h", 0.2)
    assert (list(model.features), model.task) == (["amount", "plan"], "binary")


def test_a_setting_may_switch_a_guess_off_or_give_only_a_name(table):
    model = guess(table, timestamp=None, window="batch", cohorts=[], prediction="amount", features=["plan"])
    assert (model.timestamp, str(model.window), model.cohorts) == (None, "batch", ())
    assert (model.task, list(model.features)) == ("regression", ["plan"])
    assert guess(table, prediction={"threshold": 0.3}).prediction.threshold == 0.3
    assert guess(table, features={"amount": {"type": "numeric", "min": 0}}).features["amount"].min == 0


def test_the_notes_say_why_a_column_is_left_out(table):
    _, notes = guess_model(table, {"timestamp": None})
    assert any(note.startswith("'ts' is left out") for note in notes)


def test_probabilities_that_a_setting_names_are_no_features(table):
    share = pl.col("predicted_probability")
    frame = table.table.select("ts", "amount", cat=share / 2, dog=share / 2, cow=1 - share)
    pets = ["cat", "dog", "cow"]
    model = guess(
        InputTable(frame), prediction={"task": "multiclass", "probabilities": pets, "classes": pets}
    )
    assert list(model.features) == ["amount"]
