"""The pages on metrics and Grafana agree with the product."""

import re
import subprocess
import sys

import pytest

from daews.metrics.catalog import METRICS
from daews.stack.bundle import ROOT, RULE_FILES
from support.grafana import DASHBOARDS, panels
from support.stack import assert_passes, run_tool


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_table_of_metrics_is_the_catalog():
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/metrics_page.py", "--check"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^\| `(daews_\w+)`", page("metrics.md"), re.MULTILINE) == sorted(METRICS)


@pytest.mark.parametrize("name", ["grafana.md", "on-call.md"])
def test_the_panels_that_a_page_names_exist(name):
    titles = {panel["title"] for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]}
    named = set(re.findall(r"(?<!\*)\*([A-Z][^*]+)\*(?!\*)", page(name).replace("\n", " ")))
    assert named and named <= titles


@pytest.mark.stack
def test_promtool_accepts_the_scrape_config(tmp_path):
    (tmp_path / "stack").symlink_to(ROOT)
    (tmp_path / "prometheus.yml").write_text(
        re.search(r"# prometheus.yml\n(.*?)```", page("grafana.md"), re.DOTALL)[1]
    )
    done = run_tool("promtool", "check", "config", tmp_path / "prometheus.yml")
    assert_passes(done)
    assert f"{len(RULE_FILES)} rule files found" in done.stdout


def test_lifting_a_panel_takes_only_the_replacements_that_the_page_gives():
    scope, *others = re.findall(r"^\| `` (.+?) `` \|", page("grafana.md"), re.MULTILINE)
    for dashboard in DASHBOARDS.values():
        for target in (target for panel in panels(dashboard) for target in panel["targets"]):
            expression = target["expr"].replace(scope, "")
            for text in others:
                expression = expression.replace(text, "")
            if dashboard["uid"] != "daews-health":
                assert not re.search(r"\$(?!__)", expression), expression
