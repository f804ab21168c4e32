"""Every figure in a summary is true of the cohort and the period that the summary names."""

import re
from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

from daews.config.pauses import Pause
from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.episodes.figures import duration, number, percent
from daews.episodes.recent_sums import RecentSums
from daews.monitor.monitor import Monitor
from daews.windows.schedules.recorded import ReplayWindows
from support import outcomes
from support.regimes import Accepting
from support.sentences import RawRows
from support.streams import HOUR, START, as_reference, batch, changed, during, run, warnings_of

X, Y, LUCK, SITE = pl.col("x"), pl.col("y"), pl.col("luck"), pl.col("site")
KINDS = ["a", "b", "c", "d"]


def plant(rng, sites=4, rows=30, seconds=HOUR, reference=120, live=60):
    """Each site has its own level, share of gaps and number of rows, so that none passes for another."""
    count = (reference + live) * rows * sites
    chances = np.linspace(1, 2, sites)
    site = rng.choice(sites, count, p=chances / chances.sum())
    offsets = np.sort(rng.integers(-reference * seconds, live * seconds, count))
    table = pl.DataFrame(
        {
            "t": START + offsets,
            "w": offsets // seconds,
            "site": [f"s{each}" for each in site],
            "x": rng.normal(50 + 4 * site, 10),
            "y": rng.normal(5, 1, count),
            "z": np.where(rng.random(count) < 0.01 * site, np.nan, rng.lognormal(0, 1, count)),
            "kind": rng.choice(KINDS, count, p=[0.4, 0.3, 0.2, 0.1]),
            "luck": rng.random(count),
        },
        nan_to_null=True,
    )
    return table.filter(pl.col("w") < 0), table.filter(pl.col("w") >= 0)


def model_of(seconds=HOUR, sites=4, **settings):
    features = dict.fromkeys("xyz", "numeric") | {"kind": "categorical"}
    usual = {"name": "m", "timestamp": "t", "window": f"{seconds}s", "features": features}
    return Model(
        **usual | {"cohorts": ["site"] * (sites > 1), "false_alert_every": f"{200 * seconds}s"} | settings
    )


def told(model, reference, live):
    """Yields each summary and current reading that anyone could have seen, with its findings and cohorts."""
    monitor = Monitor.start(model, as_reference(model, reference))
    for windows, rows, _ in ReplayWindows.of(batch(model, live), model).slices(lambda: 7):
        monitor.advance(windows, [rows])
        yield from ((each.summary, each.evidence, each.cohorts) for each in monitor.take_episodes())
        for opened in monitor._state.open_with_cells():
            if opened.current and opened.current.findings:
                yield opened.current.summary, opened.current.findings, opened.current.cohorts


# Each takes the rows and those that the change hits.
CHANGES = {
    "shift": lambda rows, hit: changed(rows, hit, x=X + 12),
    "unequal shifts": lambda rows, hit: changed(changed(rows, hit, x=X - 15), during(36, 52), x=X - 5),
    "spread": lambda rows, hit: changed(rows, hit, y=5 + 2.5 * (Y - 5)),
    "heavy tail": lambda rows, hit: changed(rows, hit & (pl.col("z") < 1), z=pl.col("z") / 8),
    "category": lambda rows, hit: changed(rows, hit & (LUCK < 0.5), kind=pl.lit("d")),
    "step": lambda rows, hit: changed(rows, during(36, 60, "s0"), x=X + 20),
    "segment": lambda rows, hit: changed(rows, during(36, 60) & (pl.col("kind") == "d"), x=X + 22),
    "gaps": lambda rows, hit: changed(rows, hit & (LUCK < 0.7), z=None, y=None),
    "shared gaps": lambda rows, hit: changed(rows, hit | (during(36, 52) & (LUCK < 0.1)), y=None),
    "lost rows": lambda rows, hit: rows.filter(~hit | (LUCK < 0.2)),
    "outage": lambda rows, hit: rows.filter(~hit),
    "unit": lambda rows, hit: changed(rows, hit, x=X * 25),
    "boundary": lambda rows, hit: changed(rows, hit, y=Y + 2.5),
}
# No drift is material at this effect, so only the tests for steps and segments can raise anything.
SETTINGS = {
    "step": {"min_effect": 9},
    "segment": {"min_effect": 9},
    "boundary": {"boundaries": [{"quantity": "feature_mean", "feature": "y", "above": 6.5}]},
}
THIN = ["unequal shifts", "spread", "category", "step", "shared gaps", "lost rows", "boundary"]
CASES = [*((change, 30) for change in CHANGES), *((change, 4) for change in THIN)]  # with rows for each site


@cache
def case(change, rows, seed=0):
    rng = np.random.default_rng([seed, CASES.index((change, rows))])
    seconds = int(rng.choice([900, HOUR, 6 * HOUR, 24 * HOUR]))
    sites = int(rng.choice([3, 5] if change in ("unequal shifts", "shared gaps", "gaps") else [1, 3, 5]))
    reference, live = plant(rng, sites, rows, seconds, reference=120 if rows > 4 else 200)
    site = f"s{rng.integers(sites)}" if change != "shift" or rng.random() < 0.5 else None
    live = CHANGES[change](live, during(36, 52, site))
    model = model_of(seconds, sites, **SETTINGS.get(change, {}))
    return RawRows(reference, live), list(told(model, reference, live))


@pytest.mark.parametrize(("change", "rows"), CASES)
def test_every_figure_is_that_of_the_raw_rows(change, rows):
    raw, summaries = case(change, rows)
    assert summaries or rows < 10  # a change of 16 thin windows may go unseen
    for summary in summaries:
        raw.check(*summary)


def test_the_cases_give_every_kind_of_figure():
    met = {kind for each in CASES for summary in case(*each)[1] for kind in case(*each)[0].check(*summary)}
    assert met >= {"mean", "move", "share", "spread", "category", "peers", "step", "segment", "boundary"}
    assert met >= {"missing", "structured", "shared", "volume", "factor"}


@pytest.mark.parametrize("change", ["unequal shifts", "gaps"])
def test_a_figure_of_another_cohort_or_period_is_found_out(change):
    raw, summaries = case(change, 30)
    summary = next(each for each in summaries if re.match(r"In site=.* in the last", each[0]))
    site, step = summary[2][0].removeprefix("site="), int(raw.live["t"].max() - START) // 59
    other = "s0" if site != "s0" else "s1"
    for wrong in (SITE.replace({site: other, other: site}), pl.col("t") + step):
        with pytest.raises(AssertionError):
            RawRows(raw.reference, raw.live.with_columns(wrong)).check(*summary)


@pytest.mark.parametrize(("task", "label"), [("regression", Y + 2), ("binary", 1 - Y)])
def test_the_figures_of_harm_are_those_of_the_raw_rows(task, label, tmp_path):
    live = changed(outcomes.traffic(task, 14, seed=1), (outcomes.HOUR >= 6) & (SITE == "south"), y=label)
    history = outcomes.replayed(tmp_path, outcomes.labelled_model(tmp_path, task), live)
    raw = RawRows(pl.read_parquet(tmp_path / "reference.parquet"), live)
    of_outcomes = [each for each in history.episodes if each.layers == ["outcome"]]
    met = {kind for each in of_outcomes for kind in raw.check(each.summary, each.evidence, each.cohorts)}
    assert met >= {"loss", "diagnosis"}


def test_a_wider_spread_is_called_that():
    summaries = [summary for summary, *_ in case("spread", 30)[1] if " y: " in summary]
    assert summaries
    assert all("more spread out" in each or "back near normal" in each for each in summaries)


def test_a_step_says_how_far_the_peers_have_stepped_too():
    reference, live = plant(np.random.default_rng(0))
    live = changed(changed(live, during(36, 60), x=X + 8), during(36, 60, "s1"), x=X + 20)
    warning = warnings_of(run(model_of(min_effect=9), reference, live))[0]
    assert "unlike" not in warning.summary
    assert re.search(r"site=s1, x: stepped up by [12]\d.* while its peers are up by [789]", warning.summary)


def test_a_change_does_not_begin_before_the_last_recovery_or_in_a_pause():
    reference, live = plant(np.random.default_rng(0), live=50)
    live = changed(live, (during(2, 14) | during(38, 50)) & (SITE == "s1"), x=X + 12)
    first, second = warnings_of(run(model_of(), reference, live))
    assert first.resolved_at <= second.since == instant((START + 38 * HOUR) * 10**6)

    model = model_of(persistence={"q": 5, "k": 6})
    monitor = Monitor.start(model, as_reference(model, reference))
    holiday = Pause(start=first.since, until=first.since + timedelta(hours=2), reason="A holiday")
    for windows, rows, done in ReplayWindows.of(batch(model, live.filter(during(0, 14))), model).slices(
        lambda: 5
    ):
        monitor.advance(windows, [rows])
        monitor.pause([holiday] * (done >= 5))  # it is entered after its windows have closed
    (warning,) = (each for each in monitor.open_episodes() if each.level == 2)
    assert holiday.until <= warning.since <= warning.evidence[0].measurements[0].period.start


@pytest.mark.parametrize("dip", [12, 6], ids=["after a recovery", "after a dip"])
def test_an_accepted_change_is_learned_at_its_present_level(dip):
    reference, live = plant(np.random.default_rng(0), live=50)
    live = changed(changed(live, during(2, 50, "s0"), x=X + 12), during(14, 38, "s0"), x=X - dip)
    watched = Accepting(model_of(), reference)
    watched.play(live)
    learned = watched.candidate().reference.batch.filter(pl.col("cohort:site") == "s0")
    assert learned["value:x"].mean() == pytest.approx(62, abs=1.5)


def test_new_values_that_are_allowed_are_not_blamed():
    reference, live = plant(np.random.default_rng(0), sites=1, rows=200, live=12)
    live = changed(live, LUCK < 0.3, kind=pl.lit("new"))
    live = changed(live, (LUCK > 0.8), kind=pl.lit("d"))
    model = model_of(sites=1, features={"kind": {"type": "categorical", "allow_new_values": True}})
    (warning,) = warnings_of(run(model, reference, live))
    assert "kind: d rose to" in warning.summary


def test_a_cohort_with_a_thin_reference_is_not_called_new():
    reference, live = plant(np.random.default_rng(0), live=12)
    reference = reference.filter((SITE != "s1") | (pl.col("w") % 40 == 0))
    warnings = warnings_of(run(model_of(), reference, changed(live, SITE == "s1", x=X + 40)))
    summary = next(each.summary for each in warnings if each.features[0] == "x")
    assert "in the whole reference, which has too few windows of this cohort" in summary


def test_two_figures_are_written_with_enough_digits_to_differ():
    assert [number(each, 0.02) for each in (45.04, 44.81)] == ["45.04", "44.81"]
    assert [number(each, 0.3) for each in (1013.26, 1010.0)] == ["1,013.3", "1,010"]
    assert [percent(each, 0.01) for each in (1.0, 0.9996, 0.5, 0.0)] == ["100%", "99.96%", "50%", "0%"]
    assert [duration(hours * HOUR * 10**6) for hours in (1, 36, 48, 174)] == [
        *("1 hour", "36 hours", "2 days", "7 days 6 hours")
    ]


def test_the_recent_sums_are_few_and_hold_every_window_once():
    recent = RecentSums()
    for window in range(1000):
        recent.add(window, window + 1, [np.array([[float(window)]])])
        assert len(recent.sums) <= 16
        newest = recent.newest(lambda run: run.windows <= 40)
        assert newest.windows >= min(window + 1, 25)
        assert newest.total(0, 0, 0) == sum(range(newest.sums[0].start, window + 1))
