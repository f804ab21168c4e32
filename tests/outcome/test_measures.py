"""The measures against their textbook definitions."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import mannwhitneyu

from daews.config.schema import Model
from daews.layers.outcome import performance
from daews.layers.outcome.boundaries import merge_thin
from daews.layers.outcome.estimation.calibration_curve import CalibrationCurve


def realised(task, **columns):
    model = Model(name="m", prediction={"column": "p", "task": task}, label="y")
    return performance.realised(pl.DataFrame(columns).with_columns(window=0, cohort=0), model).row(
        0, named=True
    )


def test_binary_measures_are_exact_with_ties():
    rng = np.random.default_rng(0)
    p = rng.integers(1, 40, 500) / 40
    y = rng.random(500) < p**2
    found, said = realised("binary", predicted=p, label=y.astype(float)), p >= 0.5
    bands = [np.floor(p * 10) == band for band in range(10)]
    assert found == pytest.approx(
        {
            "window": 0,
            "cohort": 0,
            "accuracy": np.mean(said == y),
            "f1": 2 / (1 / y[said].mean() + 1 / said[y].mean()),
            "auroc": mannwhitneyu(p[y], p[~y]).statistic / y.sum() / (~y).sum(),
            "log_loss": -np.log(np.where(y, p, 1 - p)).mean(),
            "brier": np.mean((p - y) ** 2),
            "calibration_error": sum(each.mean() * abs(y[each].mean() - p[each].mean()) for each in bands),
        }
    )


def test_one_class_has_an_accuracy_but_no_auroc_and_certainty_no_infinite_loss():
    found = realised("binary", predicted=[0.1, 0.2, 0.0], label=[0.0, 0.0, 0.0])
    assert (found["accuracy"], found["auroc"], found["f1"]) == (1, None, None)
    assert np.isfinite(realised("binary", predicted=[0.0, 1.0], label=[1.0, 0.0])["log_loss"])


def test_multiclass_and_regression_measures():
    found = realised("multiclass", predicted=list("aabbc"), label=["a", "b", "b", "d", None])
    assert (found["accuracy"], found["f1"]) == pytest.approx((2 / 4, (2 / 3 + 1 / 2 + 0) / 3))
    found = realised("regression", predicted=[1.0, 2.0, None], label=[4.0, -2.0, 9.0])
    assert (found["mae"], found["rmse"]) == pytest.approx((3.5, 12.5**0.5))


@pytest.mark.parametrize(
    ("stated", "chance"),
    [
        (lambda u: u, lambda p: p**3),
        (lambda u: u.round(), lambda p: 0.2 + 0.7 * p),
        (lambda u: np.full_like(u, 0.3), lambda p: p + 0.4),
        (lambda u: u / 50, lambda p: 0 * p),
        (lambda u: u, lambda p: (p > 0.5) * 1.0),
    ],
)
def test_the_curve_calibrates_skewed_hard_constant_and_perfect_predictions(stated, chance):
    rng = np.random.default_rng(1)
    p = stated(rng.random(20_000))
    curve = CalibrationCurve.fit(p, (rng.random(len(p)) < chance(p)).astype(float))
    assert np.abs(curve(p) - chance(p)).mean() < 0.02


def test_a_thin_cohort_is_judged_once_it_has_enough_rows():
    rows = pl.DataFrame({"window": np.repeat(np.arange(4), 40), "cohort": 0}).cast(pl.Int64)
    ready, thin = merge_thin(rows, None, (4, 1))
    assert (ready["window"].to_list(), thin.height) == ([2] * 120, 40)
    assert merge_thin(rows.head(80), thin, (2, 1))[0]["window"].to_list() == [1] * 120
