"""Alerts link to the dashboards, under the address that `daews export` is given."""

import json
import re

import pytest
import yaml
from typer.testing import CliRunner

from daews.cli.main import app
from daews.stack.bundle import RULE_FILES
from support.grafana import DASHBOARDS, variables
from support.stack import assert_passes, run_tool


def links(paths):
    rules = [
        rule
        for path in paths
        for group in yaml.safe_load(path.read_bytes())["groups"]
        for rule in group["rules"]
    ]
    return {rule["alert"]: rule["annotations"]["dashboard_url"] for rule in rules if "alert" in rule}


def export(directory, url):
    return CliRunner().invoke(app, ["export", str(directory), "--grafana-url", url])


@pytest.mark.parametrize("alert", links(RULE_FILES))
def test_each_alert_links_to_a_dashboard_and_its_variables(alert):
    link = links(RULE_FILES)[alert]
    dashboard = DASHBOARDS[re.match(r"/d/([\w-]+)", link)[1]]
    assert set(re.findall(r"var-(\w+)=", link)) <= set(variables(dashboard))


def test_export_puts_grafanas_address_before_each_link(tmp_path):
    assert export(tmp_path, r"https://ops.example:3000/a\1'b/").exit_code == 0
    assert links(tmp_path.glob("rules/*.rules.yaml")) == {
        alert: r"https://ops.example:3000/a\1'b" + link for alert, link in links(RULE_FILES).items()
    }
    assert {path.stem for path in tmp_path.glob("dashboards/*.json")} == set(DASHBOARDS)
    assert_passes(run_tool("promtool", "test", "rules", tmp_path / "rules/tests/monitor.test.yaml"))


def test_export_points_the_dashboards_at_the_pages_of_models_and_warnings(tmp_path):
    base = r"https://ops.example/a\1'b"
    assert CliRunner().invoke(app, ["export", str(tmp_path), "--daews-url", f"{base}/"]).exit_code == 0
    assert not any("127.0.0.1" in path.read_text() for path in tmp_path.glob("dashboards/*.json"))
    overview = json.loads((tmp_path / "dashboards/daews-overview.json").read_bytes())
    (incidents,) = (panel for panel in overview["panels"] if panel["title"] == "Open incidents")
    linked = {
        override["matcher"]["options"]: setting["value"][0]["url"]
        for override in incidents["fieldConfig"]["overrides"]
        for setting in override["properties"]
        if setting["id"] == "links"
    }
    assert linked["model"] == base + "/models/${__data.fields.model:percentencode}"
    assert linked["episode"] == base + "/warnings/${__data.fields.episode:percentencode}"


@pytest.mark.parametrize(
    "url",
    [
        "grafana",
        "https:///",
        "https://g.example/?orgId=1",
        "https://g.example/{{x}}",
        "https://g.example/\x07",
    ],
)
def test_a_bad_address_is_refused(url, tmp_path):
    result = export(tmp_path, url)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "--grafana-url" in result.output
