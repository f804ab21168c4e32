"""The recipe's gate agrees with how Argo Rollouts reads it, and no page gives one for Flagger."""

import json
import re

import pytest
import yaml

from daews.stack.bundle import ROOT
from support.stack import assert_passes, run_tool

RECIPE = (ROOT / "docs/how-to/releases.md").read_text()
BLOCKS = [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", RECIPE, re.DOTALL)]
(TEMPLATE,) = (block for block in BLOCKS if block.get("kind") == "AnalysisTemplate")
(METRIC,) = TEMPLATE["spec"]["metrics"]
QUERY = METRIC["provider"]["prometheus"]["query"]
ERROR_RETRY_SECONDS = 10  # of Argo Rollouts

# A release's verdict on predictions, its verdict on outcomes, its quality level, and what must follow.
RELEASES = {
    "unseen": (None, None, None, "pause"),
    "young": (0, 0, 0, "pause"),
    "different": (-1, 0, 0, "pause"),
    "alike": (1, None, 0, "promote"),
    "better": (-1, 1, 0, "promote"),
    "worse": (1, -1, 0, "abort"),
    "broken": (1, 1, 2, "abort"),
}


def test_no_page_configures_flagger_whose_checks_cannot_wait_for_data():
    pages = [
        path
        for path in ROOT.glob("docs/**/*.md")
        if re.search("MetricTemplate|thresholdRange", path.read_text())
    ]
    assert pages == []


def test_the_step_passes_every_argument_that_the_query_uses():
    (step,) = (step["analysis"] for block in BLOCKS for step in block.get("steps", ()) if "analysis" in step)
    assert step["templates"] == [{"templateName": TEMPLATE["metadata"]["name"]}]
    declared, passed = (
        {f"args.{each['name']}" for each in part["args"]} for part in (TEMPLATE["spec"], step)
    )
    assert set(re.findall(r"\{\{(.*?)\}\}", QUERY)) == declared == passed


def test_a_restart_of_prometheus_does_not_abort_a_rollout():
    assert METRIC.get("consecutiveErrorLimit", 4) * ERROR_RETRY_SECONDS >= 15 * 60


@pytest.mark.stack
def test_the_query_always_gives_one_value_and_only_evidence_decides(tmp_path):
    """With both conditions set, Argo Rollouts pauses on a value that meets neither. No value is an error."""
    values = {"pause": 0}
    for outcome, condition in (("promote", "successCondition"), ("abort", "failureCondition")):
        values[outcome] = int(METRIC[condition].removeprefix("result[0] == "))
    assert len(set(values.values())) == 3
    series, checks = [], []
    for release, (predictions, outcomes, quality, outcome) in RELEASES.items():
        verdict = f'daews_release_verdict{{model="shop", candidate="{release}"'
        level = f'cohort_layer:daews_level:max{{model="shop", cohort="release={release}"'
        shown = {
            verdict + ', evidence="predictions"}': predictions,
            verdict + ', evidence="outcomes"}': outcomes,
            level + ', layer="quality"}': quality,
        }
        series += [
            {"series": name, "values": str(value)} for name, value in shown.items() if value is not None
        ]
        expected = [{"labels": "{}", "value": values[outcome]}]
        checks.append(
            {"expr": QUERY.replace("{{args.release}}", release), "eval_time": "0m", "exp_samples": expected}
        )
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.json").write_text(json.dumps({"tests": [case]}))
    assert_passes(run_tool("promtool", "test", "rules", tmp_path / "test.json"))
