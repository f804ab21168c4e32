"""Fed a real monitor's metrics, the rules fire in exactly the spans that each episode's `firing` records."""

import json
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from daews.episodes.episode import Episode, instant
from daews.metrics import catalog
from daews.metrics.public import public_samples
from daews.metrics.samples import Sample
from daews.monitor.monitor import Monitor
from daews.notifications.loss import CohortLoss, LossReport
from daews.windows.schedules.recorded import ReplayWindows
from rules.histories import State
from rules.scenarios import Deployment
from rules.test_differential import RULES, scraped, series
from support.stack import assert_passes, run_tool
from support.streams import HOUR, Stream, as_reference, batch, changed, during

STREAM = Stream(cohorts=3, rows=60, seconds=6 * HOUR)
WINDOWS = 90
# Any alert of level 2 or more, and a weak signal where there must be none.
ALERTS = 'ALERTS{alertname!="DaewsWeakSignal"} or ALERTS and on (episode) daews_episode_settled'
RELEASED_RULES = Path(__file__).with_name("released_levels.rules.yaml").read_text()
F0 = pl.col("f0")
CREEP = during(10, WINDOWS, "s0"), F0 + 0.04 * (pl.col("w") - 10)


class Case(NamedTuple):
    changes: list[tuple[pl.Expr, pl.Expr]]  # which rows, and their new value of f0
    risk: str = "normal"
    harmed_from: int | None = None  # the window from which the loss is up; None without labels


CASES = {
    "creep": Case([CREEP]),
    "creep-at-high-risk": Case([CREEP], risk="high"),
    "harmless-creep": Case([CREEP], harmed_from=WINDOWS),
    "step-then-harm": Case([(during(10, 75, "s0"), F0 + 1)], harmed_from=45),
    "second-step": Case([(during(10, 75), F0 + 0.8), (during(45, 75), F0 + 1.5)]),
    "step-then-change-of-unit": Case([(during(10, WINDOWS, "s0"), F0 + 1), (during(50, 60), F0 * 100)]),
}


@dataclass
class Run:
    deployment: Deployment  # one window a minute
    ends: list[int]
    episodes: list[Episode]


@cache
def run(name: str) -> Run:
    case = CASES[name]
    model = STREAM.model(name=name, risk=case.risk)
    reference, live = STREAM.split(120, WINDOWS)
    for where, value in case.changes:
        live = changed(live, where, f0=value)
    monitor = Monitor.start(model, as_reference(model, reference))
    states, ends = [], []
    for windows, rows, done in ReplayWindows.of(batch(model, live), model).slices(lambda: 1):
        if case.harmed_from is not None:
            loss = CohortLoss(0.2, 0.1, True) if done > case.harmed_from else CohortLoss(0.1, 0.1, False)
            cohorts = dict.fromkeys(monitor.cohort_index.names, loss)
            monitor.outside.loss_reports = [LossReport(int(windows.ends[-1]), "MAE", cohorts)]
        monitor.advance(windows, [rows])
        samples = public_samples(model, monitor.snapshot().samples)
        read = [each for each in samples if each.metric.name in RULES]
        states.append(State([*read, Sample(catalog.WINDOWS_CLOSED, (name,), done)]))
        ends.append(monitor.end)
    return Run(Deployment(name, {"a": states}, states), ends, monitor.take_episodes())


def firing_at(episodes: list[Episode], time: int) -> list[dict]:
    """A sample for each span that is open at the time."""
    now = instant(time)
    return [
        {
            "labels": series(
                "", {"episode": episode.id} | ({"notification": str(number)} if number > 1 else {})
            ),
            "value": 1,
        }
        for episode in episodes
        for number, (start, end) in enumerate(episode.firing, 1)
        if start <= now and (end is None or now < end)
    ]


def open_after_firing_at(episodes: list[Episode], time: int) -> list[dict]:
    now = instant(time)
    return [
        {"labels": series("", {"episode": episode.id}), "value": 1}
        for episode in episodes
        if episode.firing and episode.firing[0][0] <= now
        if episode.resolved_at is None or now < episode.resolved_at
    ]


def compare(rules: str, directory, expected=firing_at):
    """The rules run twice in each window, as an alert that settles or is replaced lasts one evaluation."""
    runs = [run(name) for name in CASES]
    checks = [
        {
            "expr": f"count by (episode, notification) ({ALERTS})",
            "eval_time": f"{60 * minute + 30}s",
            "exp_samples": [sample for each in runs for sample in expected(each.episodes, each.ends[minute])],
        }
        for minute in range(WINDOWS)
    ]
    test = {
        "interval": "1m",
        "input_series": scraped([each.deployment for each in runs]),
        "promql_expr_test": checks,
    }
    (directory / "rules.yaml").write_text(rules)
    suite = {"rule_files": ["rules.yaml"], "evaluation_interval": "30s", "tests": [test]}
    (directory / "test.json").write_text(json.dumps(suite))
    return run_tool("promtool", "test", "rules", directory / "test.json")


# One test, so that parallel workers do not each replay the cases.
@pytest.mark.stack
def test_the_rules_fire_in_the_spans_of_each_episode(tmp_path):
    assert_passes(compare(RULES, tmp_path))
    # Rules that a user exported from the last release know nothing of settling, but miss no episode.
    assert_passes(compare(RELEASED_RULES, tmp_path, open_after_firing_at))

    episodes = [episode for name in CASES for episode in run(name).episodes]
    gaps = [later[0] - earlier[1] for episode in episodes for earlier, later in pairwise(episode.firing)]
    assert {bool(gap) for gap in gaps} == {True, False}, "some must fire again after settling, some before"
    assert {"raised", "grew", "harm"} <= {episode.fired_because for episode in episodes}
    assert {"drift", "quality"} == {episode.kind for episode in episodes if episode.firing}

    for right, wrong in (
        ("daews_episode_settled) - 1", "daews_episode_settled)"),
        (', settled=""} == 1', "} == 1"),
    ):
        assert right in RULES
        assert "got:" in compare(RULES.replace(right, wrong), tmp_path).stdout
