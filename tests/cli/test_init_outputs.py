"""The prediction and the label that `daews init` guesses."""

import numpy as np
import pytest

from support.guessing import ROWS, guess, noise, table

CROPS = np.array(["wheat", "barley", "rye", "oat"])
RNG = np.random.default_rng(1)
LOGITS = RNG.normal(0, 2.5, (ROWS, 4))
PROBABILITIES = (np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)).round(4)
PREDICTED = CROPS[LOGITS.argmax(axis=1)]
TRUE = CROPS[(LOGITS + RNG.gumbel(size=LOGITS.shape)).argmax(axis=1)]
CHANCE = (1 / (1 + np.exp(-2 * noise(seed=2)))).round(4)
HAPPENED = RNG.random(ROWS) < CHANCE


def probabilities(name):
    return {name.format(index=index, crop=crop): PROBABILITIES[:, index] for index, crop in enumerate(CROPS)}


@pytest.mark.parametrize("has_class", [True, False])
@pytest.mark.parametrize("name", ["pred_proba_{index}", "p{index}", "{crop}_score", ".pred_{crop}", "list"])
def test_probabilities_that_add_up_to_one_are_those_of_the_classes(name, has_class):
    columns = {"probabilities": PROBABILITIES.tolist()} if name == "list" else probabilities(name)
    model, _ = guess(table(**columns, **({"y_pred": PREDICTED} if has_class else {}), y_true=TRUE))
    assert (model.task, model.classes, model.label.column) == ("multiclass", tuple(CROPS), "y_true")
    assert (model.prediction.column == "y_pred", list(model.features)) == (has_class, ["x"])


def test_shares_that_add_up_to_one_are_features():
    assert guess(table(**probabilities("share_{crop}")))[0].prediction is None


def test_a_class_and_its_probability_are_a_prediction_and_its_confidence():
    model, _ = guess(table(prediction=PREDICTED, probability=PROBABILITIES.max(axis=1), crop=TRUE))
    assert (model.task, model.prediction.confidence, model.label.column) == (
        "multiclass",
        "probability",
        "crop",
    )


def test_two_probabilities_are_one_binary_prediction():
    model, _ = guess(table(prob_no=1 - CHANCE, prob_yes=CHANCE))
    assert (model.task, model.prediction.column, list(model.features)) == ("binary", "prob_yes", ["x"])


@pytest.mark.parametrize("name", ["target", "y", "outcome", "status"])
@pytest.mark.parametrize(("positive", "negative"), [("churn", "stay"), ("Y", "N"), (1, -1), (2, 4)])
def test_a_label_may_have_any_two_values(name, positive, negative):
    labels = {name: np.where(HAPPENED, positive, negative)}
    model, notes = guess(table(churn_probability=CHANCE, **labels), as_csv=True)
    assert (model.label.column, model.label.positive) == (name, str(positive))
    assert "`label.positive` changes that" in notes


def test_a_few_labels_of_neither_class_do_not_lose_the_label():
    labels = np.where(np.arange(ROWS) % 200, np.where(HAPPENED, "bad", "good"), "pending")
    assert guess(table(score=CHANCE, label=labels))[0].label.positive == "bad"


def test_a_decision_in_words_is_neither_the_label_nor_a_feature():
    model, _ = guess(table(probability=CHANCE, predicted_label=np.where(CHANCE >= 0.3, "churn", "stay")))
    assert (model.prediction.threshold, model.label, list(model.features)) == (0.3, None, ["x"])


def test_the_label_of_a_regression_is_what_the_prediction_is_named_after():
    price = 100 + 10 * noise(seed=3)
    model, _ = guess(table(price=price, predicted_price=price + noise(seed=4)))
    assert (model.task, model.label.column) == ("regression", "price")


@pytest.mark.parametrize("prediction", [{}, {"prediction": noise(seed=5)}])
def test_an_axis_named_y_is_a_feature(prediction):
    model, _ = guess(table(y=noise(seed=6), z=noise(seed=7), **prediction))
    assert (list(model.features), model.label) == (["x", "y", "z"], None)


def test_without_a_prediction_a_measurement_named_target_is_watched_and_a_class_is_not():
    model, notes = guess(table(target=noise(seed=8), label=TRUE))
    assert list(model.features) == ["x", "target"]
    assert "If live rows will lack it" in notes
