"""What the outcome layer says of each kind of change, and when it says nothing."""

import polars as pl
import pytest

from support.outcomes import HOUR, flipped, labelled_model, replayed, traffic

Y, LUCK, X, HIDDEN = pl.col("y"), pl.col("luck"), pl.col("x"), pl.col("hidden")
LATER = HOUR >= 15


def alerts(tmp_path, task, rows, layer="outcome", **settings):
    history = replayed(tmp_path, labelled_model(tmp_path, task, **settings), rows)
    return [each for each in history.episodes if each.level >= 2 and layer in (*each.layers, "any")]


def residual_drift(tmp_path, task, rows):
    """The last episode of the residuals, which are a weak signal whether or not they come with harm."""
    episodes = replayed(tmp_path, labelled_model(tmp_path, task), rows).episodes
    found = [each for each in episodes if each.layers == ["outcome"] and each.evidence[0].signal != "loss"]
    assert {(each.level, len(each.firing)) for each in found} == {(1, 0)}
    return max(found, key=lambda each: (each.resolved_at is None, each.evidence[0].score))


@pytest.mark.parametrize("timed", [True, False])
def test_flipped_labels_are_concept_drift_in_their_cohort_and_nothing_else(tmp_path, timed):
    (alert,) = alerts(tmp_path, "binary", flipped(traffic("binary", 40, 1), 15), "any", timed=timed)
    assert (alert.model, alert.layers, alert.diagnosis) == ("shop", ["outcome"], "concept")
    assert (alert.cohorts, alert.features) == (["site=south"], ["y"])
    loss, accuracy = alert.evidence
    assert loss.observed > 1.2 * loss.expected
    assert accuracy.observed < accuracy.expected - 0.04


@pytest.mark.parametrize(
    ("task", "keep"),
    [
        ("binary", (Y == 1) | (LUCK < 0.4)),
        ("multiclass", (Y == "b") | (LUCK < 0.4)),
        ("regression", (0.25 * (Y - 5)).exp() > LUCK),
    ],
)
def test_a_change_of_prevalence_is_label_drift(tmp_path, task, keep):
    episode = residual_drift(tmp_path, task, traffic(task, 40, 2, keep, since=15))
    assert (episode.diagnosis, episode.cohorts[0]) == ("label", "all")
    assert episode.evidence[0].observed > episode.evidence[0].expected


@pytest.mark.parametrize(
    ("task", "changed"),
    [
        ("multiclass", pl.when(LUCK < 0.3).then(Y.replace({"a": "c", "c": "a"})).otherwise(Y)),
        ("regression", Y + 0.6),
        ("regression", Y + 5 * (LUCK - 0.5)),
    ],
)
def test_another_law_of_the_labels_is_concept_drift(tmp_path, task, changed):
    rows = traffic(task, 40, 3).with_columns(y=pl.when(LATER).then(changed).otherwise(Y))
    assert residual_drift(tmp_path, task, rows).diagnosis == "concept"


@pytest.mark.parametrize(
    ("task", "keep", "measure"),
    [
        ("binary", X.abs() < 0.5, "accuracy"),
        ("multiclass", X.abs() < 0.5, "accuracy"),
        ("regression", X > 0.5, "mae"),
    ],
)
def test_a_harder_task_is_covariate_drift_and_is_foreseen(tmp_path, task, keep, measure):
    history = replayed(tmp_path, labelled_model(tmp_path, task), traffic(task, 40, 4, keep, since=15))
    diagnoses = {each.diagnosis for each in history.episodes if each.level >= 2}
    assert "covariate" in diagnoses
    assert not diagnoses & {"label", "concept"}
    before, after = history.performance[:15].mean(), history.performance[15:].mean()
    assert abs(after[measure][0] - before[measure][0]) > 0.1
    assert after["estimated_" + measure][0] == pytest.approx(after[measure][0], rel=0.03)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_labels_chosen_by_features_and_prediction_raise_nothing(tmp_path, task):
    # `hidden` moves the label beyond what the prediction knows, which a plain residual would take for drift.
    chosen = ~LATER | ((HIDDEN > 0.3) & ((X.abs() < 0.6) | (LUCK < 0.3)))
    assert not alerts(tmp_path, task, traffic(task, 60, 5).with_columns(y=pl.when(chosen).then(Y)), "any")


def test_a_boundary_on_accuracy_gives_level_4_and_clears(tmp_path):
    wrong = HOUR.is_between(5, 7) & (pl.col("site") == "west") & (LUCK < 0.4)
    rows = traffic("binary", 14, 6).with_columns(y=pl.when(wrong).then(1 - Y).otherwise(Y))
    found = alerts(tmp_path, "binary", rows, boundaries=[{"quantity": "accuracy", "below": 0.7}])
    (alert,) = [each for each in found if each.level == 4]
    assert (alert.cohorts, alert.diagnosis) == (["site=west"], "boundary")
    assert (alert.raised_at.hour, alert.resolved_at.hour) == (6, 11)
    assert alert.firing == [(alert.raised_at, alert.resolved_at)]
    assert "below the boundary of 0.7" in alert.summary


def test_a_boundary_allows_for_which_rows_were_labelled(tmp_path):
    rows = traffic("binary", 14, 6).with_columns(y=pl.when(X.abs() < 0.25).then(Y))
    model = labelled_model(tmp_path, "binary", boundaries=[{"quantity": "accuracy", "below": 0.7}])
    history = replayed(tmp_path, model, rows)
    assert history.performance["accuracy"].max() < 0.7
    assert not [each for each in history.episodes if each.level >= 2]


def test_an_estimate_crosses_its_boundary_without_any_label(tmp_path):
    rows = traffic("binary", 10, 7, X.abs() < 0.5, since=5).drop("y")
    (alert,) = alerts(
        tmp_path, "binary", rows, boundaries=[{"quantity": "estimated_accuracy", "below": 0.75}]
    )
    assert (alert.level, alert.raised_at.hour) == (4, 6)


@pytest.mark.parametrize(
    ("broken", "feature"), [({"twin": pl.col("p") * 0.7}, "disagreement"), ({"top": X - 1}, "check:bounded")]
)
def test_disagreement_and_failed_checks_are_found_without_labels(tmp_path, broken, feature):
    sound = {"twin": (pl.col("p") + 0.1 * (LUCK - 0.5)).clip(0, 1), "top": X + 1}
    model = labelled_model(
        tmp_path, "binary", consistency={"bounded": "x <= top or site == 'west'"}, label=None
    )
    model["prediction"]["redundant"] = "twin"
    pl.read_parquet(model["reference"]).with_columns(**sound).write_parquet(model["reference"])
    change = {name: pl.when(LATER & (HIDDEN > 0.8)).then(new).otherwise(name) for name, new in broken.items()}
    history = replayed(tmp_path, model, traffic("binary", 30, 8).with_columns(**sound).with_columns(**change))
    (alert,) = [each for each in history.episodes if each.level >= 2]
    assert (alert.layers, alert.diagnosis, alert.features) == (["outcome"], "proxy", [feature])


def test_a_lasting_step_in_the_labels_is_one_warning_though_several_residuals_show_it(tmp_path):
    rows = traffic("binary", 120, 3)
    rows = rows.with_columns(y=pl.when(LATER & (LUCK < 0.55)).then(1).otherwise(Y))
    (alert,) = alerts(tmp_path, "binary", rows)
    assert (alert.cohorts[0], alert.resolved_at) == ("all", None)
