"""The shipped rules are valid, tested, documented, and agree with the catalog."""

import re

import pytest
import yaml

from daews.config.routing import RESERVED_LABELS, SHADOW_LABEL
from daews.metrics.catalog import METRICS
from daews.metrics.exposition import render
from daews.metrics.samples import Sample
from daews.stack.bundle import ROOT, RULE_FILES, RUNBOOK
from support.promql import selectors_in
from support.stack import assert_passes, run_tool

pytestmark = pytest.mark.stack

GROUPS = [group for path in RULE_FILES for group in yaml.safe_load(path.read_bytes())["groups"]]
RULES = [rule for group in GROUPS for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
RECORDED = {rule["record"] for rule in RULES if "record" in rule}
UNIT_TESTS = sorted(ROOT.glob("rules/tests/*.test.yaml"))


def selectors(rules):
    found = [selector for rule in rules for selector in selectors_in(rule["expr"])]
    assert found
    return found


def test_promtool_accepts_the_rules():
    assert_passes(run_tool("promtool", "check", "rules", "--lint-fatal", *RULE_FILES))


def test_no_group_has_more_rules_than_mimir_takes_by_default():
    assert {group["name"]: len(group["rules"]) for group in GROUPS if len(group["rules"]) > 20} == {}


def test_rules_that_build_on_each_other_share_a_group():
    """Groups run at unrelated moments, so only the slow-changing memory of a model may cross between them."""
    may_cross = {"model:daews_windows_closed:newest", "model:daews_read_timestamp_seconds:newest"}
    for group in GROUPS:
        elsewhere = {rule.get("record") for other in GROUPS if other is not group for rule in other["rules"]}
        assert {selector.name for selector in selectors(group["rules"])} & elsewhere <= may_cross, group[
            "name"
        ]


@pytest.mark.parametrize("path", UNIT_TESTS, ids=lambda path: path.name)
def test_unit_tests_pass(path):
    assert_passes(run_tool("promtool", "test", "rules", path))


def test_unit_tests_show_every_alert_silent_then_firing_then_clear():
    shown = set()
    for path in UNIT_TESTS:
        for test in yaml.safe_load(path.read_bytes())["tests"]:
            for name in ALERTS:
                checks = [check for check in test.get("alert_rule_test", []) if check["alertname"] == name]
                if re.fullmatch("-+F+-+", "".join("F" if check["exp_alerts"] else "-" for check in checks)):
                    shown.add(name)
    assert shown == set(ALERTS)


def test_rules_read_only_metrics_and_labels_that_exist():
    for selector in selectors(RULES):
        if selector.name not in RECORDED:
            labels = METRICS[selector.name].labels
            known = {*labels, SHADOW_LABEL} if "model" in labels else set(labels)
            assert {matcher.name for matcher in selector.matchers.matchers} <= known


@pytest.mark.parametrize("rule", [rule for rule in RULES if "alert" in rule], ids=lambda rule: rule["alert"])
def test_an_alert_on_a_model_leaves_out_shadow_models(rule):
    if "$labels.model" in str(rule["annotations"]):
        first = selectors([rule])[0]
        assert (SHADOW_LABEL, "") in {(each.name, each.value) for each in first.matchers.matchers}


def test_no_rule_drops_a_models_own_labels():
    for rule in RULES:
        assert not re.search(r"\bby \(|\bon \([^)]*\) group_", rule["expr"]), rule["expr"]


def test_a_model_cannot_take_a_label_that_is_in_use():
    used = {label for metric in METRICS.values() for label in metric.labels}
    used |= {label for rule in RULES for label in rule.get("labels", ()) if not label.startswith("daews_")}
    used |= {label for rule in RULES for label in re.findall(r'"(\w+)", "\w*", "", ""', rule["expr"])}
    assert used - RESERVED_LABELS == set()


def test_every_rule_drops_the_same_replica_labels():
    dropping = [re.sub(r"\bon \(.*?\)", "", rule["expr"]) for rule in RULES]
    lists = {found for text in dropping for found in re.findall(r"\b(?:instance|pod)\b[^)]*", text)}
    assert len(lists) == 1


@pytest.mark.parametrize("name", ALERTS)
def test_alert_has_words_and_a_runbook_entry(name):
    annotations = ALERTS[name]["annotations"]
    assert {"summary", "description", "next_step"} <= set(annotations)
    assert annotations["runbook_url"] == f"{RUNBOOK}#{name.lower()}"
    assert f"\n## {name}\n" in (ROOT / RUNBOOK).read_text()


def test_promtool_accepts_every_metric_in_the_catalog():
    body, _ = render((Sample(metric, metric.labels, 1) for metric in METRICS.values()), "")
    assert body.count(b"# TYPE") == len(METRICS)
    assert_passes(run_tool("promtool", "check", "metrics", stdin=body.decode()))
