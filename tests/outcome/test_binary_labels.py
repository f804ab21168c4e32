"""The labels of a binary task, in any two words or numbers."""

import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from daews.errors import InputError
from daews.layers.outcome.layer import OutcomeLayer
from support.outcomes import replayed
from support.sidecar import run_sidecar, write_config

COUNT = 150  # too few to fit an expectation, which these tests do not need
RNG = np.random.default_rng(0)
P = RNG.random(COUNT)
IS_POSITIVE = RNG.random(COUNT) < P


def settings(directory, labels, probabilities=P, **label) -> dict:
    pl.DataFrame({"p": probabilities, "y": labels}).write_parquet(directory / "reference.parquet")
    return {
        "name": "shop",
        "reference": str(directory / "reference.parquet"),
        "id": "key",
        "window": "50 rows",
        "prediction": {"column": "p", "task": "binary"},
        "label": {"column": "y", "maturity": "1s", **label},
    }


def numbers(config: dict, labels: list[str]) -> list[float | None]:
    binary = OutcomeLayer.of(Model(**config)).fitted.binary_labels
    return pl.select(binary.as_number(pl.lit(pl.Series(labels)))).to_series().to_list()


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("stay", "churn"), ("churn", "stay"), (1, 2), (2, 1), (-1, 1), (1, -1), ("No", "Yes"), (False, True)],
)
def test_the_reference_shows_which_class_is_positive(tmp_path, negative, positive):
    config = settings(tmp_path, np.where(IS_POSITIVE, positive, negative))
    assert numbers(config, [str(negative), str(positive).upper(), "maybe"]) == [0, 1, None]


def test_a_stated_positive_class_makes_the_references_others_negative(tmp_path):
    labels = np.where(IS_POSITIVE, "fraud", np.where(P < 0.3, "fine", "refund"))
    asked = ["fraud", "fine", "refund", "maybe"]
    assert numbers(settings(tmp_path, labels, positive="fraud"), asked) == [1, 0, 0, None]
    with pytest.raises(InputError, match="a binary task has two"):
        numbers(settings(tmp_path, labels), asked)
    with pytest.raises(InputError, match="are not fine or fraud, such as 'refund'"):
        numbers(settings(tmp_path, labels, positive="fraud", negative="fine"), asked)


@pytest.mark.parametrize("probabilities", [np.full(COUNT, 0.5), np.sort(P)])
def test_predictions_that_show_nothing_are_no_ground_for_a_guess(tmp_path, probabilities):
    with pytest.raises(InputError, match="positive: CLASS"):
        numbers(settings(tmp_path, np.where(IS_POSITIVE, "churn", "stay"), probabilities), [])


def test_a_replay_names_the_labels_that_it_leaves_out(tmp_path):
    labels = np.where(IS_POSITIVE, "churn", "stay")
    history = replayed(
        tmp_path, settings(tmp_path, labels), pl.DataFrame({"p": P, "y": ["maybe", *labels[1:]]})
    )
    assert any(
        "1 of 150 labels in the data are not stay or churn, such as 'maybe'" in note for note in history.notes
    )
    assert history.performance["labels"].sum() == COUNT - 1


def test_the_sidecar_takes_both_words_and_refuses_a_third(tmp_path):
    config = write_config(tmp_path, settings(tmp_path, np.where(IS_POSITIVE, "churn", "stay")))
    labels = [{"key": key, "y": "churn" if key < 30 else "stay"} for key in range(40)]
    with run_sidecar(config) as sidecar:
        (tmp_path / "reference.parquet").rename(tmp_path / "away")
        assert sidecar.http.post("/api/v1/models/shop/labels", json=labels).status_code == 429
        (tmp_path / "away").rename(tmp_path / "reference.parquet")
        receipt = sidecar.http.post(
            "/api/v1/models/shop/labels", json=[*labels, {"key": 40, "y": "maybe"}]
        ).json()
        assert (receipt["accepted"], receipt["examples"]) == (40, ["row 41: its label is not stay or churn"])
        sidecar.post(
            "shop", [{"key": key, "p": 0.9, "y": "maybe" if key == 49 else None} for key in range(50)]
        )
        sidecar.wait_for("daews_label_coverage_ratio", 0.8)
        assert sidecar.value("daews_performance", measure="accuracy") == 0.75
        assert sidecar.value("daews_stray_labels") == 1
