"""The layer's keys, and what `init` and `check` make of labels."""

import re

import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.expression import parse_condition
from daews.config.load import load_config
from daews.config.schema import Model
from daews.errors import InputError
from daews.monitor.outputs import gauges
from daews.stack.bundle import ROOT
from support.outcomes import flipped, labelled_model, replayed, traffic
from support.sidecar import write_config

BINARY = {"column": "p", "task": "binary"}


def daews(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("0 < a <= 2 * b", [True, False, None]),
        ("abs(a - b) / b < 0.5 or kind in ['x', 'z']", [True, False, True]),
        ("not (column('unit price') > -1 and kind != 'y')", [False, True, False]),
        ("a not in [5]", [True, False, None]),
    ],
)
def test_a_condition_holds_fails_or_is_open(text, holds):
    rows = pl.DataFrame({"a": [1.0, 5, None], "b": 1.0, "unit price": 0.0, "kind": ["x", "y", "z"]})
    assert rows.select(parse_condition(text).holds).to_series().to_list() == holds


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"consistency": {"c": "print(x) > 0"}}, "`print(x)` is not a column or a value"),
        ({"consistency": {"c": "x.real > 0"}}, "is not a column or a value"),
        ({"consistency": {"c": "x ** 9 > 0"}}, "is not a column or a value"),
        ({"consistency": {"c": "x = 1"}}, "is not a condition"),
        ({"consistency": {"c": "x + 1"}}, "is not a condition"),
        ({"consistency": {"c": "1 < 2"}}, "names no column"),
        ({"consistency": {"c": "-" * 490 + "x > " + "1" * 20}}, "limited to 500"),
        ({"consistency": {"c": "x == 'a'"}}, "uses 'x' as categorical"),
        ({"label": "x"}, "'x' is the label"),
        ({"label": "y", "prediction": None}, "add `prediction`"),
        ({"label": {"column": "y", "maturty": "1d"}}, "did you mean 'maturity'"),
        ({"label": {"column": "y", "maturity": "90d"}}, "raise `retention`"),
        ({"boundaries": [{"quantity": "accuracy", "below": 0.7}]}, "has no 'accuracy'; add `label`"),
        ({"label": "y", "boundaries": [{"quantity": "mae", "above": 1}]}, "it has accuracy, f1"),
        ({"label": "y", "boundaries": [{"quantity": "f1", "below": 1, "cohort": "a=b"}]}, "no cohort 'a=b'"),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, message):
    model = {"name": "m", "features": {"x": "numeric"}, "prediction": BINARY} | settings
    with pytest.raises(InputError, match=re.escape(message)):
        load_config(write_config(tmp_path, model))


def test_no_gauge_of_a_window_is_taken_for_a_misspelt_measure():
    boundaries = [{"quantity": metric.name, "above": 1} for metric in gauges.GAUGE_READERS]
    model = Model.model_validate({"name": "m", "features": {"x": "numeric"}, "boundaries": boundaries})
    assert len(model.boundaries) == len(boundaries)


def test_the_manuals_example_loads(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/how-to/labels.md").read_text(), re.DOTALL)[1]
    (tmp_path / "daews.yaml").write_text(example)
    (tmp_path / "last-year.parquet").touch()
    assert load_config(tmp_path / "daews.yaml").models[0].monitor_count == 3


def test_labels_in_words_are_read_with_or_without_a_stated_class(tmp_path):
    model, words = labelled_model(tmp_path, "binary"), pl.col("y").replace_strict({0: "paid", 1: "fraud"})
    pl.read_parquet(model["reference"]).with_columns(words).write_parquet(model["reference"])
    inferred = daews("check", "--config", write_config(tmp_path, model))
    assert inferred.exit_code == 0
    model["label"] = {"column": "y", "positive": "fraud"}
    history = replayed(tmp_path, model, traffic("binary", 3, 1).with_columns(words))
    assert history.performance["accuracy"].min() > 0.75


@pytest.mark.parametrize("reference", ["unlabelled", None])
def test_performance_is_measured_without_labels_in_the_reference(tmp_path, reference):
    model = labelled_model(tmp_path, "binary")
    pl.read_parquet(model["reference"]).drop("y").write_parquet(model["reference"])
    history = replayed(tmp_path, model | ({} if reference else {"reference": None}), traffic("binary", 3, 1))
    assert history.performance["accuracy"].min() > 0.75
    assert "estimated_accuracy" not in history.performance


def test_rows_without_a_prediction_or_a_feature_cost_the_others_nothing(tmp_path):
    luck = pl.col("id") % 10
    rows = flipped(traffic("binary", 30, 1), 15).with_columns(
        p=pl.when(luck > 0).then("p"), x=pl.when(luck < 9).then("x")
    )
    history = replayed(
        tmp_path,
        labelled_model(tmp_path, "binary"),
        rows.with_columns(p=pl.when(pl.col("id") > 2000).then("p")),
    )
    assert [each.diagnosis for each in history.episodes if each.layers == ["outcome"] and each.level > 1] == [
        "concept"
    ]


def test_init_finds_the_label_by_what_the_probability_foretells(tmp_path):
    rows = traffic("binary", 10, 1).with_columns(answer=pl.col("p") > 0.5, coin=pl.col("luck") > 0.5)
    rows.select(
        "answer", "coin", "x", probability=1 / (1 + (-2.8 * pl.col("x")).exp()), repaid="y"
    ).write_csv(tmp_path / "a.csv")
    for flags, label in (([], "repaid"), (["--label", "none"], None), (["--label", "coin"], "coin")):
        assert (
            daews("init", tmp_path / "a.csv", "--out", tmp_path / "d.yaml", "--force", *flags).exit_code == 0
        )
        (model,) = load_config(tmp_path / "d.yaml").models
        assert (model.label and model.label.column) == label
