"""An episode fires while someone should act, settles, and fires again when it gets worse."""

import polars as pl
import pytest

from daews.monitor.replay import replay
from daews.notifications.loss import CohortLoss, LossReport
from support.streams import (
    HOUR,
    START,
    Stream,
    as_reference,
    batch,
    changed,
    during,
    incidents_of,
    warnings_of,
    window_of,
)
from support.watched import Watched

SITES = Stream(features=3, cohorts=4, rows=60)
REFERENCE_WINDOWS = 120
x, window = pl.col("f0"), pl.col("w")
PREDICTION = {"column": "p", "task": "regression"}


def reports_of(losses):
    names = ["all", *(f"site=s{at}" for at in range(4))]
    return [
        LossReport(
            (START + (REFERENCE_WINDOWS + at + 1) * HOUR) * 1_000_000,
            "MAE",
            dict.fromkeys(names, CohortLoss(loss, 1.0, harmed=loss > 1.2)),
        )
        for at, loss in enumerate(losses)
    ]


def replayed(change, live=160, losses=(), **settings):
    """`change` gives the live rows. `losses` gives each window's loss as a multiple of the reference's."""
    model = SITES.model(**settings)
    reference, rows = SITES.split(REFERENCE_WINDOWS, live)
    reference, rows = (each.with_columns(p=3 * pl.col("f2") + x) for each in (reference, change(rows)))
    return replay(model, as_reference(model, reference), batch(model, rows), loss_reports=reports_of(losses))


def spans(history, episode):
    return [(window_of(history, start), end and window_of(history, end)) for start, end in episode.firing]


def step(rows):
    return changed(rows, during(40, 999, "s1"), f0=x + 0.6)


def ramp(rows):
    return changed(rows, pl.lit(True), f0=x + ((window - 40) / 100).clip(0, 0.6))


def test_movement_is_told_once_and_settles_while_it_stays_open():
    history = replayed(step)
    (told,) = warnings_of(history)
    ((start, end),) = spans(history, told)
    assert 24 <= end - start <= 36
    assert told.is_settled


def test_a_settled_episode_is_exported_as_such():
    reference, live = SITES.split(REFERENCE_WINDOWS, 100)
    watched = Watched(SITES.model(), reference).play(step(live).filter(window < 55))
    assert (watched.value("episode_settled"), len(watched.warnings)) == (None, 1)
    assert watched.play(step(live).filter(window >= 55)).value("episode_settled") == 1


def test_nothing_settles_under_high_risk():
    (told,) = warnings_of(replayed(step, risk="high"))
    assert (len(told.firing), told.is_firing) == (1, True)


def test_a_confirmed_episode_does_not_settle():
    reference, live = SITES.split(REFERENCE_WINDOWS, 100)
    watched = Watched(SITES.model(), reference).play(step(live).filter(window < 55))
    watched.monitor.outside.confirmed = {watched.warnings[0].id}
    assert watched.play(step(live).filter(window >= 55)).warnings[0].is_firing


def test_slow_growth_fires_again_with_todays_size():
    history = replayed(lambda rows: changed(step(rows), during(100, 999, "s1"), f0=x + (window - 100) / 40))
    fired = sorted((start, each) for each in warnings_of(history) for start, _ in spans(history, each))
    assert len(fired) == 2
    again = fired[1][1]
    assert again.evidence[0].effect > 1.1
    assert (again.features[0], again.cohorts[0]) == ("f0", "site=s1")


@pytest.mark.parametrize("losses", [(), [1.0] * 130], ids=["blind", "with a fine loss"])
def test_a_category_that_takes_over_is_told_although_a_small_change_of_it_is_open(losses):
    def with_dest(rows, share):
        luck = pl.col("id").hash(3) % 1000 / 1000
        return rows.with_columns(
            dest=pl.when(luck < share)
            .then(pl.lit("SFO"))
            .otherwise(pl.format("d{}", pl.col("id").hash(4) % 5))
        )

    model = SITES.model(features={"f0": "numeric", "dest": "categorical"})
    reference, live = SITES.split(REFERENCE_WINDOWS, 130)
    live = changed(with_dest(live, 0.1), during(100, 130, "s2"), dest=pl.lit("d0"))
    history = replay(
        model,
        as_reference(model, with_dest(reference, 0.02)),
        batch(model, live),
        loss_reports=reports_of(losses),
    )
    (again,) = [each for each in warnings_of(history) if spans(history, each)[-1][0] >= 100]
    assert window_of(history, again.raised_at) < 30
    assert spans(history, again)[-1][0] <= 103
    assert "dest: d0 rose to" in again.summary
    assert again.cohorts[0] == "site=s2"


def test_an_incident_that_spreads_fires_again_and_names_every_cohort():
    def gaps(rows):
        rows = changed(rows, during(10, 30, "s0") & (pl.col("id").hash() % 10 < 7), f0=pl.lit(None))
        return changed(rows, during(15, 30, "s1") | during(15, 30, "s2"), f0=pl.lit(None))

    (incident,) = incidents_of(replayed(gaps, live=30))
    assert (len(incident.firing), incident.fired_because) == (2, "spread")
    assert sorted(incident.cohorts) == ["site=s0", "site=s1", "site=s2"]


def test_slow_movement_with_a_measured_and_fine_loss_notifies_nobody():
    assert warnings_of(replayed(ramp, prediction=PREDICTION))
    history = replayed(ramp, losses=[1.0] * 160, prediction=PREDICTION)
    assert warnings_of(history) == []
    moved = next(each for each in history.episodes if each.features[0] == "f0" and not each.resolved_at)
    assert (moved.level, moved.firing, moved.impact.verdict, moved.impact.basis) == (
        1,
        [],
        "harmless",
        "measured",
    )


def test_movement_is_told_once_the_labels_have_stopped():
    history = replayed(ramp, live=330, losses=[1.0] * 150, prediction=PREDICTION)
    (told,) = warnings_of(history)
    assert spans(history, told)[0][0] > 300
    assert (told.impact.verdict, told.impact.basis) == ("unknown", "estimated")


@pytest.mark.parametrize(("harm_from", "count"), [(50, 1), (120, 2)])
def test_a_step_fires_whatever_the_loss_and_for_as_long_as_it_harms(harm_from, count):
    losses = [1.0 if at < harm_from else 1.5 for at in range(160)]
    (told,) = warnings_of(replayed(step, losses=losses, prediction=PREDICTION))
    assert (len(told.firing), told.is_firing) == (count, True)
    assert (told.impact.verdict, told.impact.loss) == ("harmful", 1.5)


def test_importance_is_each_features_share_of_the_predictions_variance():
    reference, live = (
        rows.with_columns(p=3 * pl.col("f2") + x) for rows in SITES.split(REFERENCE_WINDOWS, 1)
    )
    watched = Watched(SITES.model(prediction=PREDICTION), reference).play(live)
    found = {labels["feature"]: value for labels, value in watched.series("feature_importance")}
    assert found == pytest.approx({"f0": 0.1, "f1": 0, "f2": 0.9}, abs=0.03)
