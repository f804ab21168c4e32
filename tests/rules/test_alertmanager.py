"""The shipped routes and templates, in a real Alertmanager that sends to receivers on loopback."""

import email
import email.policy
import html
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
import yaml
from aiosmtpd.controller import Controller

from daews.stack.bundle import ROOT, ROUTES
from daews.stack.inbox import open_inbox
from daews.stack.local import routes_to, run_alertmanager
from daews.stack.programs import free_address
from support.stack import assert_passes, eventually, run_tool

pytestmark = pytest.mark.stack

HOSTILE = 'site=<!channel> <b>*x*</b> & {{ .Status }} "é"\r\nBcc: other@example.com\u2028\u202e.'
HOSTILE_LINE = 'site=<!channel> <b>*x*</b> & {{ .Status }} "é" Bcc: other@example.com .'
FACTS = ["pumps", "site=7", "pressure rose by 0.8 sd", "2027-01-02 03:00", "covariate", "Review the change."]
FACTS.append("https://daews.example/warnings/e")
LINK = "https://grafana.example/d/daews-cohort?var-model=pumps&var-cohort=site%3D7"
CHANNELS = ["slack", "pagerduty", "email", "webhook"]


def alert(name="DaewsEmergingDrift", cohort="site=7", **labels):
    return {
        "labels": {"alertname": name, "model": "pumps", "cohort": cohort, "severity": "warning", **labels},
        "annotations": {
            "summary": f"Emerging drift in model pumps, cohort {cohort}",
            "description": f"In {cohort}, pressure rose by 0.8 sd.",
            "since": "2027-01-02 03:00:00 +0000 UTC",
            "diagnosis": "covariate",
            "next_step": "Review the change.",
            "runbook_url": "docs/runbook.md#daewsemergingdrift",
            "dashboard_url": LINK,
            "warning_url": FACTS[-1],
        },
    }


def retired(sent):
    words = sent["annotations"]
    return sent | {
        "annotations": words | {"description": f"Ended as retired, not as recovered. {words['description']}"}
    }


def post(url, alerts, **fields):
    httpx.post(
        f"{url}/api/v2/alerts", json=[each | fields for each in alerts], trust_env=False
    ).raise_for_status()


def resolve(url, alerts):
    post(url, alerts, endsAt=datetime.now(UTC).isoformat())


def test_amtool_accepts_the_shipped_config_which_sends_nowhere():
    assert_passes(run_tool("amtool", "check-config", ROUTES))
    assert all(list(receiver) == ["name"] for receiver in yaml.safe_load(ROUTES.read_bytes())["receivers"])


@pytest.mark.parametrize(
    ("impact", "receiver"), [("harmful", "model-on-call"), ("unknown", "daews-emerging-drift")]
)
def test_the_manuals_route_matches_on_impact(impact, receiver, tmp_path):
    example = re.search(r"```yaml\n(- matchers.*?)```", (ROOT / "docs/alerting.md").read_text(), re.DOTALL)[1]
    config = yaml.safe_load(ROUTES.read_bytes())
    config["route"]["routes"][:0] = yaml.safe_load(example)
    config["receivers"].append({"name": "model-on-call"})
    path = tmp_path / "alertmanager.yml"
    path.write_text(yaml.safe_dump(config))
    labels = "alertname=DaewsEmergingDrift", "team=a", f"impact={impact}"
    flags = f"--config.file={path}", f"--verify.receivers={receiver}"
    assert_passes(run_tool("amtool", "config", "routes", "test", *flags, *labels))


def test_each_alert_reaches_its_receiver_and_50_cohorts_make_one_notification(tmp_path):
    receivers = {
        "DaewsWeakSignal": "daews-weak-signal",
        "DaewsEmergingDrift": "daews-emerging-drift",
        "DaewsConfirmedDrift": "daews-confirmed-drift",
        "DaewsRollbackDue": "daews-confirmed-drift",
        "DaewsCriticalDrift": "daews-critical-drift",
        "DaewsDataQualityIncident": "daews-data-quality",
        "DaewsSidecarDown": "daews-monitor",
    }
    alerts = [alert(name, cluster=cluster) for name in receivers for cluster in ("east", "west")]
    alerts += [alert("DaewsCohortUnscorable", f"site={n}", cluster="east") for n in range(50)]
    wanted = [
        (receiver, name, cluster, 1) for name, receiver in receivers.items() for cluster in ("east", "west")
    ]
    wanted.append(("daews-monitor", "DaewsCohortUnscorable", "east", 50))
    with open_inbox() as inbox:
        config = routes_to(inbox, speedup=1000)
        config["route"]["repeat_interval"] = config["route"]["routes"][1]["repeat_interval"] = "1h"
        config["route"]["routes"][-1]["group_wait"] = "2s"  # time for all 50 on a busy machine
        with run_alertmanager(tmp_path, config) as url:
            post(url, alerts)
            eventually(lambda: len(inbox.notifications) >= len(wanted), "the notifications")
    assert sorted(
        (each.receiver, each.labels["alertname"], each.labels["cluster"], len(each.body["alerts"]))
        for each in inbox.notifications
    ) == sorted(wanted)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """What each example receiver got, by case, status and channel."""
    cases = {
        "plain": [alert(episode="case-plain", daews_level="2")],
        "hostile": [alert(cohort=HOSTILE, episode="case-hostile")],
        "many": [alert(cohort=f"site={n}", episode="case-many") for n in range(50)],
        "retired": [retired(alert(episode="case-retired", daews_level="2"))],
        "team": [
            alert(cohort=f"site={n}", model=f"m.{n // 2}", episode="case-team", team="a<b") for n in range(20)
        ],
    }
    mail = []

    async def keep_mail(server, session, envelope):
        mail.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    host, port = free_address().split(":")
    smtp = Controller(
        SimpleNamespace(handle_DATA=keep_mail), host, int(port), server_hostname=host, ready_timeout=60
    )
    smtp.start()
    results = {}

    def collect(inbox, status):
        got = [(each.receiver, each.body, str(each.body)) for each in inbox.notifications[:]]
        got += [("email", each, each.get_body("plain").get_content()) for each in mail[:]]
        for channel, message, text in got:
            case = next(case for case in cases if f"case-{case}" in text)
            is_over = re.search(r"This is what it said|'event_action': 'resolve'|'status': 'resolved'", text)
            if bool(is_over) == (status == "resolved"):
                results[case, status, channel] = message
        return len(results)

    try:
        with open_inbox() as inbox:
            on_loopback = {
                "slack": {"api_url": f"{inbox.url}/slack"},
                "pagerduty": {"url": f"{inbox.url}/pagerduty"},
                "email": {"smarthost": f"{host}:{port}", "require_tls": False},
                "webhook": {"url": f"{inbox.url}/webhook"},
            }
            examples = yaml.safe_load((ROUTES.parent / "receivers.example.yml").read_bytes())["receivers"]
            everything = {
                f"{each['name']}_configs": [each[f"{each['name']}_configs"][0] | on_loopback[each["name"]]]
                for each in examples
            }
            config = routes_to(inbox, speedup=1)
            config["route"] |= {"receiver": "all", "routes": [], "group_wait": "2s", "group_interval": "1s"}
            config["route"]["group_by"] = ["episode"]
            config["receivers"] = [{"name": "all", **everything}]
            with run_alertmanager(tmp_path_factory.mktemp("alertmanager"), config) as url:
                for status, send in (("firing", post), ("resolved", resolve)):
                    send(url, [each for alerts in cases.values() for each in alerts])
                    wanted = len(results) + len(CHANNELS) * len(cases)
                    eventually(lambda status=status, wanted=wanted: collect(inbox, status) == wanted, status)
    finally:
        smtp.stop()
    return results


def title_and_text(channel, message):
    if channel == "slack":
        return message["attachments"][0]["title"], message["attachments"][0]["text"]
    if channel == "pagerduty":
        return message["payload"]["summary"], message["payload"]["custom_details"]["firing"]
    if channel == "email":
        return message["Subject"], message.get_body("plain").get_content()
    return message["commonAnnotations"]["summary"], str(message["alerts"])


# One test, so that parallel workers do not each start an Alertmanager.
def test_templates(sent):
    for channel in CHANNELS:
        for status in ("firing", "resolved"):
            title, text = title_and_text(channel, sent["plain", status, channel])
            assert "model pumps, cohort site=7" in title
            assert [fact for fact in FACTS if fact not in text] == [], (channel, status)
            assert (html.escape(LINK) if channel == "slack" else LINK) in text

    for channel in ("slack", "pagerduty", "email"):
        title, text = title_and_text(channel, sent["plain", "resolved", channel])
        assert title.startswith("[LEVEL 2 ENDED]")
        assert "or has moved to another level" in text
        assert title_and_text(channel, sent["hostile", "resolved", channel])[0].startswith("[RESOLVED]")

        title, text = title_and_text(channel, sent["retired", "resolved", channel])
        assert title.startswith("[RETIRED] ")
        assert "The model or cohort is no longer watched. This is what it said:" in text.splitlines()

        _, text = title_and_text(channel, sent["team", "firing", channel])
        names = re.search(r"^Firing in: (.*)", text, re.MULTILINE)[1]
        assert sorted(names.split()) == [f"m.{n}" for n in range(10)]
        assert ("Team: a&lt;b" if channel == "slack" else "Team: a<b") in text.splitlines()

        title, text = title_and_text(channel, sent["many", "firing", channel])
        assert "50 firing" in title
        assert text.count("Cohort:") == 5
        assert text.count("Also firing: Emerging drift in model pumps") == 45

        title, text = title_and_text(channel, sent["hostile", "firing", channel])
        shown = html.escape(HOSTILE_LINE, quote=False) if channel == "slack" else HOSTILE_LINE
        assert title.endswith(shown)
        assert f"Cohort: {shown}" in text.splitlines()

    (attachment,) = sent["hostile", "firing", "slack"]["attachments"]
    assert "<" not in str(attachment)
    assert attachment["mrkdwn_in"] == ["pretext"]
    letter = sent["hostile", "firing", "email"]
    assert letter["Bcc"] is None
    assert "<b>" not in letter.get_body("html").get_content()
    assert HOSTILE_LINE in html.unescape(letter.get_body("html").get_content())
    assert sent["hostile", "firing", "webhook"]["commonLabels"]["cohort"] == HOSTILE
    assert sent["plain", "resolved", "pagerduty"]["event_action"] == "resolve"
