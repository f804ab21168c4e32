"""A multiclass prediction with a probability for each class."""

import json

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import Flaw
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.input_table import InputTable
from daews.ingest.protocols.kserve import REQUEST, RESPONSE, EventReader
from daews.ingest.protocols.kserve_join import join_halves
from daews.ingest.reference_file import reference_from
from daews.ingest.validation import validate_rows
from support.outcomes import START, replayed
from support.senders import tensor

CLASSES = ["wheat", "barley", "rye"]
PREDICTION = {"task": "multiclass", "probabilities": "p", "classes": CLASSES}
ROWS = 200  # in a window
LATE = pl.col("t") >= START + 12 * 3600


def model_with(**prediction) -> Model:
    return Model(name="crops", features={"x": "numeric"}, prediction=PREDICTION | prediction, label="y")


def crops(hours: int, seed: int, *, shift: float = 0.0, sharpness: float = 1.0) -> pl.DataFrame:
    """From hour 12, `x` is shifted and the model's scores are multiplied by `sharpness`."""
    rng, count = np.random.default_rng(seed), hours * ROWS
    late = np.arange(count) >= 12 * ROWS
    x = rng.normal(size=count) + shift * late
    scores = np.stack([1.2 * x, np.full(count, 0.4), -1.2 * x], axis=1)
    return pl.DataFrame(
        {
            "t": START + np.arange(count) * 3600 // ROWS,
            "x": x,
            "noise": rng.normal(size=count),
            "p": softmax(scores * np.where(late, sharpness, 1)[:, None], axis=1),
            "y": np.array(CLASSES)[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)],
        }
    )


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    directory = tmp_path_factory.mktemp("crops")
    crops(50, 0).with_columns(pl.col("t") - 60 * 3600).write_parquet(directory / "reference.parquet")
    settings = {
        "name": "crops",
        "reference": str(directory / "reference.parquet"),
        "timestamp": "t",
        "features": {"x": "numeric", "noise": "numeric"},
        "prediction": PREDICTION,
        "label": "y",
        "encoders": "off",
    }
    return lambda rows, **more: replayed(directory, settings | more, rows)


def fired(history) -> list:
    return [episode for episode in history.episodes if episode.firing]


@pytest.mark.parametrize(
    ("prediction", "body", "content_type"),
    [
        ({}, '[{"p": [0.2, 0.7, 0.1]}]', "application/json"),
        ({}, 'x,p\n1,"[0.2, 0.7, 0.1]"\n', "text/csv"),
        ({}, "x,p\n1,[0.2 0.7 0.1]\n", "text/csv"),
        ({"probabilities": ["a", "b", "c"]}, "c,b,a\n0.1,0.7,0.2\n", "text/csv"),
    ],
)
def test_each_form_gives_the_same_probabilities_and_the_likeliest_class(prediction, body, content_type):
    model = model_with(**prediction)
    batch = validate_rows(parse_body(body.encode(), content_type), model, 0).batch
    assert batch.select(f"value:{name}" for name in model.outputs).rows() == [("barley", 0.2, 0.7, 0.1)]


def test_an_unusable_vector_is_one_flaw_of_its_own_row():
    vectors = [[0.33, 0.33, 0.33], None, [0.5, 0.5], "high", [2.0, -1.0, 0.0], [0.9, 0.8, 0.1]]
    body = json.dumps([{"x": 1, "p": vector} for vector in vectors]).encode()
    model = model_with()
    batch = validate_rows(parse_body(body, "application/json"), model, 0).batch
    assert batch["value:predicted class"].count() == 1
    for name in model.prediction.class_columns:
        assert batch[f"flaw:{name}"].to_list() == [
            0,
            Flaw.MISSING,
            Flaw.TYPE,
            Flaw.TYPE,
            Flaw.RANGE,
            Flaw.RANGE,
        ]
        assert batch[f"value:{name}"].count() == 1


@pytest.mark.parametrize(
    "response",
    [
        {"predictions": [[0.2, 0.7, 0.1]]},
        {"predictions": [0.2, 0.7, 0.1]},
        {"predictions": [{"rye": 0.1, "wheat": 0.2, "barley": 0.7}]},
        {"predictions": [{"label": "barley", "scores": [0.2, 0.7, 0.1]}]},
        {"outputs": [tensor("predict", [1]), tensor("predict_proba", [0.2, 0.7, 0.1], [1, 3])]},
    ],
)
@pytest.mark.parametrize("prediction", [{}, {"column": "crop"}])
def test_a_kserve_response_keeps_its_probabilities(response, prediction):
    model = model_with(**prediction)
    reader = EventReader(model)
    halves = (
        reader.read(REQUEST, b'{"instances": [[1.5]]}', {}),
        reader.read(RESPONSE, json.dumps(response).encode(), {}),
    )
    (parsed,) = join_halves([halves], model)
    batch = validate_rows(parsed, model, 0).batch
    assert batch.select(f"value:{name}" for name in model.outputs).rows() == [("barley", 0.2, 0.7, 0.1)]


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (sorted(CLASSES), r"with `classes: \[wheat, barley, rye\]`"),
        ([0, 1, 2], "spell the classes as barley"),
    ],
)
def test_a_reference_that_contradicts_the_classes_is_refused(classes, message):
    with pytest.raises(InputError, match=message):
        reference_from(InputTable(crops(5, 0)), model_with(classes=classes), "crops.parquet")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prediction": PREDICTION | {"classes": []}}, "`classes` must name each class"),
        ({"prediction": PREDICTION | {"probabilities": ["a", "b"]}}, "each of 3 classes"),
        ({"boundaries": [{"quantity": "recall", "below": 0.5}]}, "add `class`"),
        ({"boundaries": [{"quantity": "recall", "class": "ryes", "below": 0.5}]}, "did you mean 'rye'"),
    ],
)
def test_a_config_that_cannot_work_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Model(**{"name": "crops", "prediction": PREDICTION, "label": "y"} | settings)


def test_unchanged_traffic_is_quiet_and_its_measures_are_exact(replay):
    rows = crops(24, 1)
    history = replay(rows)
    assert not fired(history)
    first, measured = rows.head(ROWS), history.performance.row(0, named=True)
    p, truth = first["p"].to_numpy(), first["y"].to_numpy()[:, None] == np.array(CLASSES)
    chosen = p == p.max(axis=1, keepdims=True)
    aurocs = [
        mannwhitneyu(each[hit], each[~hit]).statistic / hit.sum() / (~hit).sum()
        for each, hit in zip(p.T, truth.T, strict=True)
    ]
    gaps = np.bincount((10 * p[:, 2]).astype(int), truth[:, 2] - p[:, 2])
    expected = {
        "log_loss": -np.log(p[truth]).mean(),
        "brier": ((p - truth) ** 2).sum(axis=1).mean(),
        "auroc": np.mean(aurocs),
        "recall:rye": chosen[truth[:, 2], 2].mean(),
        "precision:rye": truth[chosen[:, 2], 2].mean(),
        "calibration_error:rye": np.abs(gaps).sum() / ROWS,
    }
    assert {name: measured[name] for name in expected} == pytest.approx(expected)
    means = history.performance.mean().row(0, named=True)
    for name in ("accuracy", "f1", "auroc", "log_loss", "brier"):
        assert means[f"estimated_{name}"] == pytest.approx(means[name], abs=0.025)


def test_a_shifted_input_is_one_notification_that_names_it_first(replay):
    (episode,) = fired(replay(crops(24, 2, shift=0.8)))
    assert episode.features[0] == "x"
    assert {"p.wheat", "p.rye"} <= set(episode.features)


def test_overconfidence_is_harm_although_every_class_is_as_before(replay):
    boundary = {"quantity": "calibration_error", "class": "rye", "above": 0.13}
    history = replay(crops(36, 3, sharpness=8), boundaries=[boundary])
    assert any(
        "Brier score" in episode.summary for episode in history.episodes if "outcome" in episode.layers
    )
    crossed = next(episode for episode in history.episodes if episode.level == 4)
    assert "calibration_error of rye" in crossed.summary
    assert crossed.raised_at.timestamp() > START + 12 * 3600


def test_lost_probabilities_are_one_incident(replay):
    (episode,) = fired(replay(crops(24, 4).with_columns(p=pl.when(~LATE).then("p"))))
    assert episode.kind == "quality"
