"""Under promtool, the rules give the Python policy's levels and alerts at every evaluation."""

import json
import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from daews.stack.bundle import ROOT
from rules import scenarios
from rules.histories import State
from rules.scenarios import SCENARIOS, Deployment, Scenario
from support.stack import assert_passes, run_tool

RULES = (ROOT / "rules/levels.rules.yaml").read_text()
SEEDS = range(int(os.environ.get("DAEWS_RULE_SEEDS", "2")))


def series(name: str, labels: dict[str, str]) -> str:
    return name + "{" + ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items()) + "}"


def identity(deployment: Deployment) -> dict[str, str]:
    return {"job": "any", "cluster": deployment.cluster, "namespace": "ml", "model": deployment.model}


def scraped(deployments: list[Deployment]) -> list[dict[str, str]]:
    """promtool's input series, which go stale when a scrape lacks them, as real ones do."""
    minutes = len(deployments[0].truth)
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for deployment in deployments:
        for pod, states in deployment.pods.items():
            target = identity(deployment) | {"pod": pod, "instance": f"{pod}:9790", "node": f"node-{pod}"}
            for minute, state in enumerate(states):
                for metric, labels, value in state.samples if state else ():
                    name = series(metric.name, target | dict(zip(metric.labels, labels, strict=True)))
                    values[name][minute] = value
    return [
        {
            "series": name,
            "values": " ".join(str(at.get(t, "stale" if t - 1 in at else "_")) for t in range(minutes)),
        }
        for name, at in values.items()
    ]


def expected(state: State) -> dict[str, list[tuple[dict[str, str], int]]]:
    drift: dict[str, int] = {}
    for (cohort, layer), level in state.levels.items():
        if layer != "quality" and (level or layer != "boundary"):
            drift[cohort] = max(level, drift.get(cohort, 0))
    return {
        "cohort_layer:daews_level:max": [
            ({"cohort": cohort, "layer": layer}, level) for (cohort, layer), level in state.levels.items()
        ],
        "cohort:daews_level:max": [({"cohort": cohort}, level) for cohort, level in drift.items()],
        "ALERTS": [(alert | {"alertstate": "firing"}, 1) for alert in state.alerts],
    }


@cache
def deployments_of(scenario: Scenario) -> list[Deployment]:
    return [
        deployment
        for seed in SEEDS
        for deployment in scenario(
            f"model-{seed}", np.random.default_rng([seed, *scenario.__name__.encode()])
        )
    ]


def compare(rules: str, deployments: list[Deployment], directory: Path):
    checks = []
    for minute in range(len(deployments[0].truth)):
        samples = defaultdict(list)
        for deployment in deployments:
            for name, found in expected(deployment.truth[minute]).items():
                samples[name] += [
                    {"labels": series(name, identity(deployment) | labels), "value": value}
                    for labels, value in found
                ]
        checks += [
            {"expr": name, "eval_time": f"{minute}m", "exp_samples": each} for name, each in samples.items()
        ]
    test = {"interval": "1m", "input_series": scraped(deployments), "promql_expr_test": checks}
    (directory / "rules.yaml").write_text(rules)
    (directory / "test.json").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [test]}))
    return run_tool("promtool", "test", "rules", directory / "test.json")


@pytest.mark.stack
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_rules_equal_the_policy(scenario, tmp_path):
    assert_passes(compare(RULES, deployments_of(scenario), tmp_path))


def test_the_sequences_reach_every_level_and_alert():
    states = [state for scenario in SCENARIOS for each in deployments_of(scenario) for state in each.truth]
    assert {level for state in states for level in state.levels.values()} == {0, 1, 2, 3, 4}
    assert len({(alert["alertname"], alert["severity"]) for state in states for alert in state.alerts}) == 6
    assert any(state.levels and not state.alerts for state in states)


@pytest.mark.stack
def test_a_scrape_that_lands_between_two_rules_only_delays_them(tmp_path):
    """The rules that choose the replicas see the scrape before the one that the others see."""
    choice, heading, rest = RULES.partition("# ---- The policy")
    assert heading
    racing = re.sub(r"(?<![:\w])daews_window\w+(\[\w+\])?", r"\g<0> offset 1m", choice) + heading + rest

    def twice(states):
        return [state for state in states for _ in range(2)]

    deployments = [
        Deployment(each.model, {"a": twice(each.pods["a"])}, [State([]), *twice(each.truth)[:-1]])
        for each in deployments_of(scenarios.failing_scrapes)
    ]
    assert_passes(compare(racing, deployments, tmp_path))
    unguarded = racing.replace(":newest == daews_windows_closed_total", ":newest")
    assert "got:" in compare(unguarded, deployments, tmp_path).stdout


# The scenario that must notice, a pattern in the rules, and what replaces it.
MUTATIONS = {
    "a tie breaches": (scenarios.steady, r"daews_window_score >", "daews_window_score >="),
    "a tie raises": (scenarios.steady, r'\{lag="0"\} >', '{lag="0"} >='),
    "q + 1 breaches": (scenarios.steady, r">=( bool .* daews_breaches_required)", r">\1"),
    "a tie releases": (scenarios.steady, r">=( bool .* daews_off_threshold)", r">\1"),
    "no stabilisation": (scenarios.steady, r"\(daews_smoothed_score\)", '(daews_smoothed_score{lag="0"})'),
    "no agreement needed": (scenarios.steady, r"2 \* daews_material", "2"),
    "no boundary": (scenarios.steady, r"4 \* daews_boundary", "0 * daews_boundary"),
    "quality counts as drift": (scenarios.steady, r"quality\|boundary", "boundary"),
    "members are believed": (scenarios.steady, r"\) < daews_episode", ") < 0 * daews_episode"),
    "levels overlap": (scenarios.steady, r"== 1\)", ">= 1)"),
    "level 3 needs no review": (scenarios.steady, r" and daews_episode_confirmed", ""),
    "a dismissal is ignored": (scenarios.steady, r"detected < 4", "detected < 0"),
    "no stored level": (scenarios.fresh_prometheus, r"daews_stored_level", "0"),
    "a one-hour hold": (scenarios.two_hour_outage, r"24 \* 3600", "3600"),
    "alerts are not held": (scenarios.failing_scrapes, r'> 0, "held"', '> 9, "held"'),
    "a pod with no window is read": (
        scenarios.pod_change,
        r"daews_windows_closed_total > 0 and",
        "daews_windows_closed_total == 0 or",
    ),
    "pods are kept apart": (scenarios.pod_change, r" pod,", ""),
    "every replica is read": (scenarios.skewed_replicas, r"== ignoring", "<= ignoring"),
    "an old replica is read": (scenarios.frozen_replica, r"total > 0 and", "total > 0 or"),
    "clusters are merged": (scenarios.two_clusters, r"instance,", "instance, cluster,"),
    "a later window is ignored": (
        scenarios.new_pod_with_empty_store,
        r"seconds\n( +)> ",
        r"seconds * 0\n\1> ",
    ),
    "a reset is ignored": (scenarios.same_pod_with_empty_store, r"\]\) > 0", "]) < 0"),
}


@pytest.mark.parametrize("fault", MUTATIONS)
def test_the_comparison_notices_a_fault_in_the_rules(fault, tmp_path):
    scenario, pattern, replacement = MUTATIONS[fault]
    mutant, count = re.subn(pattern, replacement, RULES)
    assert count, "the rules have changed; mend the pattern"
    done = compare(mutant, deployments_of(scenario), tmp_path)
    assert done.returncode
    assert "got:" in done.stdout, "the mutant must fail on a wrong level, not on its syntax"
