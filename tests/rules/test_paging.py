"""No page is lost on its way from a real Alertmanager to a receiver with PagerDuty's and Slack's rules."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote_plus

import httpx
import pytest
import yaml

from daews.stack.bundle import ROOT, ROUTES
from daews.stack.local import routes_to, run_alertmanager
from support.paging import ROUTING_KEY, Services, run_services
from support.stack import eventually

pytestmark = pytest.mark.stack

# Each would be read as more than text by YAML, by a template or by Slack.
AWKWARD = [
    "plain",
    "{{ .Status }}",
    "{{ unclosed",
    "a: b # c",
    "- [x, {y: *z}]",
    "\n---\n'\"\\",
    "<!channel> & <https://example.com|x>",
]
LONG = "&é" * 3000


def alert(model, name="DaewsEmergingDrift", severity="warning", cohort="site=7", **labels):
    episode = f"ep-{model}"
    identity = {"alertname": name, "severity": severity, "model": model, "episode": episode}
    return {
        "labels": identity | {"cohort": cohort, "team": "payments"} | labels,
        "annotations": {
            "summary": f"Drift in model {model}, cohort {cohort}",
            # As in real descriptions, the colon can make the lines of a notification a valid YAML mapping.
            "description": f"In {cohort}, x: up by 0.8 sd.",
            "since": "2027-01-02 03:00:00 +0000 UTC",
            "diagnosis": "covariate",
            "next_step": f"Review {cohort}.",
            "warning_url": link_to(model),
            "runbook_url": "docs/runbook.md#daewsemergingdrift",
            "dashboard_url": f"https://grafana.example/d/x?var-model={model}&var-cohort={quote_plus(cohort)}",
        },
    }


def link_to(model):
    return f"https://daews.example/warnings/ep-{model}/"


def saying(sent, description):
    return sent | {"annotations": sent["annotations"] | {"description": description}}


def ended(alerts):
    return [each | {"endsAt": datetime.now(UTC).isoformat()} for each in alerts]


@dataclass
class Paging:
    url: str
    services: Services
    log: Path

    def post(self, alerts):
        httpx.post(f"{self.url}/api/v2/alerts", json=alerts, trust_env=False, timeout=60).raise_for_status()

    def wait_for(self, service, *words):
        """The first message to the service that has all the words. Any failed notification fails the test."""

        def arrived():
            assert self.services.refused == []
            assert re.findall(r"Notify for alerts failed.*", self.log.read_text()) == []
            messages = self.services.accepted[service][:]
            return next((each for each in messages if all(word in str(each) for word in words)), None)

        return eventually(arrived, f"{words} at {service}")

    def texts(self, *words):
        """The text of the first such notification, in PagerDuty and in Slack."""
        details = self.wait_for("pagerduty", *words)["payload"]["custom_details"]["firing"]
        assert isinstance(details, str), details
        return details, self.wait_for("slack", *words)["attachments"][0]["text"]


@contextmanager
def run_paging(directory, own_route=None):
    """The example's PagerDuty and Slack in every receiver, behind a user's own route and the shipped ones."""
    examples = yaml.safe_load((ROUTES.parent / "receivers.example.yml").read_bytes())["receivers"]
    example = {each["name"]: each[f"{each['name']}_configs"][0] for each in examples}
    with run_services() as services:
        integrations = {
            "pagerduty_configs": [
                example["pagerduty"] | {"url": f"{services.url}/pagerduty", "routing_key": ROUTING_KEY}
            ],
            "slack_configs": [example["slack"] | {"api_url": f"{services.url}/slack"}],
        }
        config = routes_to(SimpleNamespace(url=services.url), speedup=30)
        config["receivers"] = [{"name": each["name"], **integrations} for each in config["receivers"]]
        if own_route:
            config["route"]["routes"].insert(0, own_route | {"receiver": "daews-monitor", "group_wait": "1s"})
        with run_alertmanager(directory, config) as url:
            yield Paging(url, services, directory / "alertmanager.log")


@pytest.fixture
def paging(tmp_path):
    with run_paging(tmp_path) as running:
        yield running


def test_a_high_risk_model_pages_although_its_team_has_a_warning_of_the_same_name(paging):
    paging.post([alert("usual", "DaewsConfirmedDrift"), alert("risky", "DaewsConfirmedDrift", "critical")])
    warning, page = (paging.wait_for("pagerduty", link_to(model)) for model in ("usual", "risky"))
    assert (warning["payload"]["severity"], page["payload"]["severity"]) == ("warning", "critical")
    assert warning["dedup_key"] != page["dedup_key"]


def route_of_the_recipe():
    recipe = (ROOT / "docs/alerting.md").read_text()
    (route,) = yaml.safe_load(re.search(r"```yaml\n(- matchers: ..team.*?)```", recipe, re.DOTALL)[1])
    return route


@pytest.mark.parametrize("own_route", [None, route_of_the_recipe()], ids=["shipped", "recipe"])
def test_each_critical_alert_opens_an_incident_of_its_own(own_route, tmp_path):
    """PagerDuty tells nobody of a trigger whose dedup_key belongs to an acknowledged incident."""
    names = ["DaewsCriticalDrift", "DaewsConfirmedDrift", "DaewsRollbackDue"]
    pages = [alert(f"{name}-{n}", name, "critical", team="search") for name in names for n in range(2)]
    with run_paging(tmp_path, own_route) as paging:
        paging.post(pages)
        events = [paging.wait_for("pagerduty", each["annotations"]["warning_url"]) for each in pages]
    assert len({event["dedup_key"] for event in events}) == len(pages)


@pytest.mark.parametrize(
    ("team", "own_route"),
    [("", None), ("payments", None), ("search", route_of_the_recipe())],
    ids=["no team", "team", "recipe"],
)
def test_an_episode_that_fires_again_opens_a_new_incident_and_closes_the_old_one(team, own_route, tmp_path):
    first = alert("m", team=team, impact="unknown")
    with run_paging(tmp_path, own_route) as paging:
        paging.post([first])
        opened = paging.wait_for("pagerduty", "'trigger'")
        again = saying(alert("m", team=team, impact="unknown", notification="2"), "It has grown.")
        paging.post([again, *ended([saying(first, "Ended as replaced, not as recovered.")])])
        assert paging.wait_for("pagerduty", "'trigger'", "It has grown.")["dedup_key"] != opened["dedup_key"]
        assert paging.wait_for("pagerduty", "'resolve'")["dedup_key"] == opened["dedup_key"]
        paging.wait_for("slack", "[REPLACED]", "The cause is still there.", "#808080")


def test_an_end_without_recovery_says_what_it_is(paging):
    meanings = {"settled": "has not recovered. Its warning is still open", "superseded": "A newer warning"}
    alerts = [saying(alert(way, team=""), f"Ended as {way}, not as recovered.") for way in meanings]
    paging.post(alerts)
    for way in meanings:
        paging.texts(link_to(way))
    paging.post(ended(alerts))
    for way, meaning in meanings.items():
        paging.texts(f"[{way.upper()}]", meaning)


def test_the_title_of_a_group_quotes_the_alert_with_the_worst_impact(paging):
    alerts = [alert(f"m{n}", impact=impact) for n, impact in enumerate(["harmless", "unknown", "harmful"])]
    alerts.append(alert("m3", impact="unknown"))
    paging.post(alerts)
    paging.texts("[FIRING] Drift in model m2", "(4 firing")
    paging.post(ended([alerts[2]]))
    paging.texts("[FIRING] Drift in model m1", "(3 firing")


def test_an_episode_whose_model_becomes_high_risk_pages(paging):
    events = []
    for severity in ("warning", "critical"):
        paging.post([alert("m", "DaewsConfirmedDrift", severity, team="")])
        events.append(paging.wait_for("pagerduty", f"'severity': '{severity}'"))
    assert events[0]["dedup_key"] != events[1]["dedup_key"]


def test_a_users_route_that_mixes_severities_sends_the_highest_that_fires(tmp_path):
    page = alert("c", severity="critical")
    with run_paging(tmp_path, {"group_by": ["team"]}) as paging:
        paging.post([alert("a", severity="info"), alert("b"), page, alert("d", severity="")])
        assert paging.wait_for("pagerduty", "4 firing")["payload"]["severity"] == "critical"
        assert paging.wait_for("slack", "4 firing")["attachments"][0]["color"] == "danger"
        paging.post(ended([page]))
        assert paging.wait_for("pagerduty", "3 firing, 1 resolved")["payload"]["severity"] == "warning"


def test_every_model_of_a_group_keeps_its_episode_and_link(paging):
    paging.post([alert("first"), alert("second")])
    for text in paging.texts("2 firing"):
        for model in ("first", "second"):
            assert {f"Episode: ep-{model}", f"Review: {link_to(model)}"} <= set(text.splitlines())


def test_awkward_text_stays_text_from_the_trigger_to_the_resolution(paging):
    alerts = [alert(f"m{n}", cohort=f"site={text}", team=f"t{n}") for n, text in enumerate(AWKWARD)]
    paging.post(alerts)
    for n, text in enumerate(AWKWARD):
        details, _ = paging.texts(link_to(f"m{n}"), "[FIRING]")
        assert f"Cohort: site={text.replace(chr(10), ' ')}" in details.splitlines()
    paging.post(ended(alerts))
    for each in alerts:
        link = each["annotations"]["warning_url"]
        trigger, resolve = (
            paging.wait_for("pagerduty", link, f"'{what}'") for what in ("trigger", "resolve")
        )
        assert resolve["dedup_key"] == trigger["dedup_key"]
        paging.wait_for("slack", link, "[RESOLVED]")


def test_alerts_that_ended_do_not_crowd_out_the_one_that_is_new(paging):
    old = [alert(f"a{n:02}", cohort="site={{") for n in range(60)]
    paging.post(old)
    paging.texts("60 firing")
    paging.post([alert("z"), *ended(old)])
    for text in paging.texts("(1 firing"):
        assert f"Review: {link_to('z')}" in text.splitlines()


def test_a_large_group_with_long_text_fits_and_links_to_fifty_episodes(paging):
    models = [f"{n:03}".ljust(63, "m") for n in range(200)]
    alerts = [alert(model, cohort=LONG, team="&" * 200) for model in models]
    paging.post(alerts)
    paging.texts("200 firing")
    paging.post(ended(alerts[100:]))
    for text in paging.texts("(200 firing") + paging.texts(" resolved)", "Ended in:"):
        assert [model for model in models if link_to(model) in text] == models[:50]
        assert "These are 50 of 200 alerts" in text
