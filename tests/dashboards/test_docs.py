"""The pages on Grafana agree with the product."""

import re

from daews.stack.bundle import ROOT
from support.grafana import DASHBOARDS, panels


def test_the_panels_and_dashboards_that_the_page_names_exist():
    page = (ROOT / "docs/how-to/grafana.md").read_text().replace("\n", " ")
    titles = {panel["title"] for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]}
    named = set(re.findall(r"(?<!\*)\*([A-Z][^*]+)\*(?!\*)", page))
    assert named and named <= titles
    assert set(re.findall(r"`(daews-\w+)`", page)) == {each["uid"] for each in DASHBOARDS.values()}


def test_lifting_a_panel_takes_only_the_replacements_that_the_page_gives():
    scope, *others = re.findall(
        r"^\| `` (.+?) `` \|", (ROOT / "dashboards/README.md").read_text(), re.MULTILINE
    )
    for dashboard in DASHBOARDS.values():
        for target in (target for panel in panels(dashboard) for target in panel["targets"]):
            expression = target["expr"].replace(scope, "")
            for text in others:
                expression = expression.replace(text, "")
            if dashboard["uid"] != "daews-health":
                assert not re.search(r"\$(?!__)", expression), expression
