"""Each check finds its fault, and leaves what is normal alone."""

import numpy as np
import polars as pl
import pytest

from daews.breaks.gross_episodes import GrossBreaks
from daews.windows.grid import Grid, cut, rows_of
from support.streams import HOUR, Stream, batch, changed, during, incidents_of, run, warnings_of, window_of
from support.watched import Watched

STREAM = Stream(cohorts=3, rows=60)
F0, ID, W = pl.col("f0"), pl.col("id") // 3, pl.col("w")
HIT = during(20, 40, "s1")
FEATURES = {
    "f0": {"type": "numeric", "min": -20, "max": 20, "max_slew": 0.1},
    "f1": "numeric",
    "kind": "categorical",
}
MODEL = STREAM.model(features=FEATURES, device="unit")


def fleet(reference, live, stream=STREAM):
    extra = {"unit": pl.format("{}-{}", "site", ID % 2), "kind": pl.format("k{}", ID // 2 % 3)}
    return [rows.with_columns(**extra) for rows in stream.split(reference, live)]


@pytest.fixture(scope="module")
def rows():
    return fleet(200, 60)


def multiplied(live):
    fresh = [
        live.filter(HIT).with_columns(
            pl.col("id") + at * 10**6, pl.col("t") + at, pl.col("f0", "f1") + at / 100
        )
        for at in range(1, 7)
    ]
    return pl.concat([live, *fresh]).sort("t")


def jumpy(live):
    return changed(live, HIT & (ID % 20 < 2), f0=F0.sign() * 19 + F0 / 100)


def garbled(live):
    return changed(live.cast({"f1": pl.String}), HIT & (ID % 4 == 0), f1=pl.lit("oops"))


FAULTS = {
    "freshness": (lambda live: live.filter(~HIT), None),
    "volume": (lambda live: live.filter(~HIT | (ID % 3 > 0)), None),
    "surge": (multiplied, None),
    "duplicates": (lambda live: pl.concat([live, live.filter(HIT)]).sort("t"), None),
    "reordering": (lambda live: pl.concat([live.filter(~HIT), live.filter(HIT).reverse()]), None),
    "type": (garbled, "f1"),
    "range": (lambda live: changed(live, HIT & (ID % 4 == 0), f0=pl.lit(-200)), "f0"),
    "missing": (lambda live: changed(live, HIT & (F0 > 0), f0=None), "f0"),
    "flat_line": (lambda live: changed(live, HIT, f1=pl.lit(0.3)), "f1"),
    "slew": (jumpy, "f0"),
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_is_one_incident_that_ends_and_is_not_called_drift(rows, check, monkeypatch):
    if check == "slew":  # jumps this far are a gross break too, and that is found first
        monkeypatch.setattr(GrossBreaks, "start", lambda *_: None)
    (reference, live), (spoil, feature) = rows, FAULTS[check]
    history = run(MODEL, reference, spoil(live))
    (incident,) = incidents_of(history)
    assert (incident.cohorts, incident.evidence[0].signal, incident.evidence[0].feature) == (
        ["site=s1"],
        check,
        feature,
    )
    assert window_of(history, incident.raised_at) == (20 if check == "flat_line" else 21)  # a gross break
    assert 40 <= window_of(history, incident.resolved_at) <= 44
    assert [each.diagnosis for each in warnings_of(history)] in ([], ["cohort_mix"] * (check == "surge"))


def test_sound_data_and_one_bad_window_raise_nothing(rows):
    reference, live = rows
    assert not incidents_of(run(MODEL, reference, changed(live, W == 30, f0=None)))


def test_a_column_that_vanishes_is_a_schema_incident_of_the_whole_model(rows):
    reference, live = rows
    (incident,) = Watched(MODEL, reference).play(live.filter(W < 4).drop("f1")).episodes
    assert (incident.diagnosis, incident.cohorts[0], incident.features) == ("schema", "all", ["f1"])


@pytest.mark.parametrize(("field", "check"), [("late", "lateness"), ("future", "clock")])
def test_late_and_future_rows_are_incidents(rows, field, check):
    reference, live = rows
    watched = Watched(MODEL, reference)
    numbered, windows = cut(batch(MODEL, live), MODEL.window, Grid.of(MODEL), 0)
    getattr(windows, field)[:] = 40
    watched.monitor.advance(windows[:4], [rows_of(numbered, 0, 4)])
    assert [each.evidence[0].signal for each in watched.monitor.take_episodes()] == [check]


def test_a_mostly_empty_column_and_a_site_that_closes_at_night_are_normal():
    def as_usual(rows):
        empty = pl.Series(np.random.default_rng(rows.height).random(rows.height) < 0.8)
        return changed(rows, empty, f1=None).filter((pl.col("site") != "s0") | (W % 24 >= 6))

    reference, live = map(as_usual, fleet(24 * 10, 24 * 10))
    assert not incidents_of(run(MODEL, reference, live))
    (incident,) = incidents_of(run(MODEL, reference, live.filter(~during(24 * 3 + 8, 24 * 3 + 20, "s0"))))
    assert incident.evidence[0].signal == "freshness"


@pytest.mark.parametrize("steps", [[0.8], [0.8, 1], [0.5, 0.7, 0.9, 1]])
def test_a_rollout_is_a_change_of_mix_and_hides_no_drift_in_another_split(steps):
    rows = STREAM.draw(400, seed=3)
    share = pl.lit(0.3)
    for at, step in enumerate(steps):
        share = pl.when(220 + 20 * at <= W).then(step).otherwise(share)
    chance = pl.Series(np.random.default_rng(0).random(rows.height))
    rows = changed(rows.with_columns(fw=(chance < share).cast(int) + 1), during(330, 400, "s1"), f0=F0 + 1)
    history = run(STREAM.model(cohorts=["site", "fw"]), rows.filter(W < 200), rows.filter(W >= 200))
    assert not incidents_of(history)
    told = [(each.diagnosis, each.cohorts[0]) for each in warnings_of(history)]
    assert told == [("cohort_mix", "all"), ("covariate", "site=s1")]


def test_an_even_loss_of_rows_is_laid_on_the_whole_model(rows):
    reference, live = rows
    kept = pl.Series(np.random.default_rng(1).random(live.height) > 0.4)
    (incident,) = incidents_of(run(STREAM.model(), reference, live.filter(~during(20, 40) | kept)))
    assert incident.cohorts[0] == "all"


def test_held_readings_are_usual_in_a_reference_without_a_clock():
    rows = pl.DataFrame({"f0": np.random.default_rng(0).normal(size=2000).repeat(5)})
    model = Stream(features=1).model(timestamp=None, id=None, window="100 rows")
    assert not incidents_of(run(model, rows, rows))


def test_resting_at_a_detection_limit_is_no_flat_line():
    stream = Stream(features=1, rows=24, seconds=24 * HOUR, row_memory=0.9)
    reference, live = (rows.with_columns(F0.clip(-1.8)) for rows in stream.split(200, 20))
    stuck = [
        incidents_of(run(stream.model(), reference, changed(live, W == 9, f0=pl.lit(at))))
        for at in (-1.8, 0.5)
    ]
    assert list(map(len, stuck)) == [0, 1]


def test_a_reference_that_is_a_sample_says_nothing_of_volume(rows):
    reference, live = rows
    model = STREAM.model()
    assert not incidents_of(run(model, reference.filter(ID % 4 == 0), live))
    assert not incidents_of(run(model, reference, live.filter(ID % 4 == 0)))


def test_a_volume_that_swings_widely_is_learned_without_a_reference():
    stream = Stream(features=1, rows=400, seconds=10)
    _, live = stream.split(0, 300)
    kept = pl.Series(np.random.default_rng(0).uniform(100, 400, 300)).gather(live["w"])
    assert not incidents_of(run(stream.model(), None, live.filter(pl.col("id") % 400 < kept)))


@pytest.mark.parametrize(("part", "days"), [(slice(None, 60), 1), (slice(60, None), 7)])
def test_a_lasting_change_of_volume_becomes_the_norm(part, days):
    stream = Stream(features=1, rows=200)
    reference, live = stream.split(200, 300)
    thinned = W.is_between(part.start or 0, (part.stop or 300) - 1)
    history = run(stream.model(), reference, live.filter(~thinned | (pl.col("id") % 5 == 0)))
    (incident,) = incidents_of(history)
    assert window_of(history, incident.resolved_at) - 60 == pytest.approx(24 * days, abs=12)


def test_gaps_in_one_cohort_or_at_one_time_of_day_are_called_structured():
    reference, live = fleet(24 * 5, 24 * 3)
    nightly = incidents_of(run(MODEL, reference, changed(live, (W % 24).is_between(2, 5), f1=None)))
    assert ["this time of day" in each.summary for each in nightly] == [False, False, True]
    assert not any("other cohorts" in each.summary for each in nightly)
    (local,) = incidents_of(run(MODEL, reference, changed(live, HIT, f1=None)))
    assert "other cohorts do not have them" in local.summary


def test_a_model_without_a_reference_is_checked_from_its_first_windows(rows):
    watched = Watched(MODEL, None).play(changed(rows[1], ID % 2 == 0, f0=pl.lit(99)).filter(W < 2))
    assert [each.evidence[0].signal for each in watched.episodes] == ["range"]
    assert watched.value("unscored", reason="no_reference") == 1


def test_without_a_reference_a_daily_cycle_of_volume_is_learned():
    _, live = fleet(0, 24 * 21)
    assert not incidents_of(run(MODEL, None, live.filter((W % 24 >= 8) | (ID % 60 < 12))))


def test_poor_data_escalates_by_a_boundary_and_no_fault_hides_it(rows):
    reference, live = rows
    model = STREAM.model(boundaries=[{"quantity": "usable_ratio", "below": 0.5}])
    history = run(model, reference, changed(live, HIT, f0=None, f1=None))
    (critical,) = warnings_of(history)
    assert (critical.level, critical.cohorts, critical.diagnosis) == (4, ["site=s1"], "boundary")
    assert window_of(history, critical.raised_at) == 20
    assert len(incidents_of(history)) == 1


def test_a_daily_window_raises_an_incident_at_once():
    stream = Stream(cohorts=3, rows=60, seconds=24 * HOUR)
    reference, live = stream.split(100, 20)
    history = run(stream.model(), reference, changed(live, W == 7, f0=None))
    assert [window_of(history, each.raised_at) for each in history.episodes] == [7]


def test_a_shortfall_of_the_whole_names_the_cohort_that_has_no_rows_at_all():
    stream = Stream(cohorts=3, rows=60)
    reference, live = stream.split(100, 40)
    model = stream.model(expect_every="6h")  # so the cohort's own check waits
    (incident,) = incidents_of(run(model, reference, live.filter(~during(20, 24, "s1"))))
    assert incident.cohorts[0] == "site=s1"
    assert [each.signal for each in incident.evidence] == ["freshness", "volume"]
