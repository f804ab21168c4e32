"""The rendered rules and routes are the shipped ones, narrowed to a release, and they say the same words."""

import email
import email.policy
import re
import shutil
from types import SimpleNamespace

import httpx
import pytest
import yaml
from aiosmtpd.controller import Controller

from daews.stack.bundle import ROOT, ROUTES, RULE_FILES
from daews.stack.inbox import open_inbox
from daews.stack.local import run_alertmanager
from daews.stack.programs import free_address, get_json, serving
from support.kubernetes import CHART, MINIMAL, render
from support.promql import selectors_in
from support.stack import assert_passes, eventually, run_tool
from support.traffic import hourly_model, incident_hours

KPS = {"prometheusRelease": "kps"}
SCOPE = 'job="daews", namespace="ml"'


def rules_of(groups):
    return [rule for group in groups for rule in group["rules"]]


def test_the_rules_are_the_shipped_ones_with_every_selector_narrowed():
    groups = render(KPS)["PrometheusRule/daews"]["spec"]["groups"]
    for rule in rules_of(groups):
        narrowed = [
            {("job", "daews"), ("namespace", "ml")} <= {(m.name, m.value) for m in each.matchers.matchers}
            for each in selectors_in(rule["expr"])
        ]
        assert set(narrowed) == {True}, rule["expr"]
        rule["expr"] = rule["expr"].replace(f"{{{SCOPE}}}", "").replace(f"{SCOPE}, ", "")
        if rule.get("alert") == "DaewsAbsent":
            assert rule["labels"].pop("namespace") == "ml"
    assert groups == [group for path in RULE_FILES for group in yaml.safe_load(path.read_bytes())["groups"]]


def test_links_get_their_base_urls(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "daews")
    own = {
        "alert": "Own",
        "expr": "daews_level",
        "annotations": {"dashboard_url": "/d/x?var-model={{ $labels.model }}"},
    }
    (chart / "files/rules/own.rules.yaml").write_text(
        yaml.safe_dump({"groups": [{"name": "own", "rules": [own]}]})
    )
    links = {"runbookUrl": "https://wiki.example/daews", "grafanaUrl": "https://grafana.example/sub/"}
    links["daewsUrl"] = "https://daews.example/"
    groups = render(KPS | {"prometheusRule": links}, chart=chart)["PrometheusRule/daews"]["spec"]["groups"]
    notes = {rule["alert"]: rule["annotations"] for rule in rules_of(groups) if "alert" in rule}
    assert (
        notes["DaewsConfirmedDrift"]["warning_url"] == "https://daews.example/warnings/{{ $labels.episode }}"
    )
    assert "DaewsReferenceAwaitingApproval" in notes
    assert notes.pop("Own") == {
        "dashboard_url": "https://grafana.example/sub/d/x?var-model={{ $labels.model }}"
    }
    for name, annotations in notes.items():
        assert annotations["runbook_url"] == f"https://wiki.example/daews#{name.lower()}"
        assert annotations.get("dashboard_url", "https://grafana.example/sub/d/").startswith(
            "https://grafana.example/sub/d/"
        )


@pytest.mark.stack
def test_promtool_passes_the_rules_and_two_releases_alert_once_each(tmp_path):
    order = []
    for release in ("daews-a", "daews-b"):
        spec = render(KPS, release=release)[f"PrometheusRule/{release}"]["spec"]
        for group in spec["groups"]:  # promtool orders groups by name
            group["name"] += release
            order.append(group["name"])
        (tmp_path / f"{release}.yaml").write_text(yaml.safe_dump(spec))
        assert_passes(run_tool("promtool", "check", "rules", "--lint-fatal", tmp_path / f"{release}.yaml"))
    series = 'daews_windows_closed_total{model="m", pod="p", namespace="%s", job="%s"}'
    case = {
        "interval": "1m",
        "input_series": [
            {"series": series % ("ml", "daews-a"), "values": "5x4 stale"},
            {"series": series % ("other", "daews-b"), "values": "5x4 stale"},
        ],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname, namespace, job) (ALERTS{alertstate="firing"})',
                "eval_time": "16m",
                "exp_samples": [
                    {"labels": '{alertname="DaewsSidecarDown", namespace="ml", job="daews-a"}', "value": 1},
                    {"labels": '{alertname="DaewsAbsent", namespace="ml", job="daews-b"}', "value": 1},
                ],
            }
        ],
    }
    suite = {"rule_files": ["daews-a.yaml", "daews-b.yaml"], "group_eval_order": order, "tests": [case]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(suite))
    assert_passes(run_tool("promtool", "test", "rules", tmp_path / "test.yaml"))


def native(node, key=""):
    """An AlertmanagerConfig's part in Alertmanager's own form, as the operator writes it."""
    if key == "matchers":
        return [f'{each["name"]}{each["matchType"]}"{each["value"]}"' for each in node]
    if key in ("headers", "details"):
        return {each["key"]: each["value"] for each in node}
    if isinstance(node, dict):
        return {re.sub("([A-Z]+)", r"_\1", name).lower(): native(value, name) for name, value in node.items()}
    return [native(each) for each in node] if isinstance(node, list) else node


def test_the_routes_are_the_shipped_ones_for_this_release_alone():
    spec = native(render(KPS)["AlertmanagerConfig/daews"]["spec"])
    shipped = yaml.safe_load(ROUTES.read_bytes())
    assert spec["route"].pop("matchers") == ['alertname=~"Daews.+"', 'job="daews"', 'namespace="ml"']
    assert spec == {key: value for key, value in shipped.items() if key != "templates"}


def test_the_default_receiver_stands_in_but_not_for_weak_signals_and_own_fields_win():
    own = {"to": "a@example.com", "sendResolved": False, "headers": [{"key": "subject", "value": "Own"}]}
    given = {"default": {"emailConfigs": [own]}, "daews-monitor": {}}
    spec = render(KPS | {"alertmanagerConfig": {"receivers": given}})["AlertmanagerConfig/daews"]["spec"]
    silent = [each["name"] for each in spec["receivers"] if list(each) == ["name"]]
    assert silent == ["daews-weak-signal", "daews-monitor"]
    (letter,) = spec["receivers"][0]["emailConfigs"]
    assert {key: value for key, value in letter.items() if key not in ("text", "html")} == own


@pytest.mark.stack
def test_notifications_say_what_the_template_file_says(tmp_path):
    """One Alertmanager has the file and the example receivers; the other has only what the chart renders."""
    mail = []

    async def keep_mail(server, session, envelope):
        letter = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.append([letter["Subject"], *(letter.get_body(kind).get_content() for kind in ("plain", "html"))])
        return "250 OK"

    def said(receiver, templates, folder):
        route = {"receiver": receiver["name"], "group_wait": "0s", "group_interval": "1s"}
        config = {"route": route, "receivers": [receiver], "templates": templates}
        alert = {
            "labels": {
                "alertname": "DaewsEmergingDrift",
                "model": "m",
                "cohort": "site=<b>\n",
                "daews_level": "2",
            },
            "annotations": {"summary": "Drift in <b>", "description": "x rose", "runbook_url": "r"},
        }
        folder.mkdir()
        messages = []
        with run_alertmanager(folder, config) as url:
            for ending in ({}, {"endsAt": "2020-01-01T00:00:00Z"}):
                httpx.post(f"{url}/api/v2/alerts", json=[alert | ending], trust_env=False).raise_for_status()
                eventually(lambda: mail and len(inbox.notifications) == 2, "the notifications")
                bodies = {each.receiver: each.body for each in inbox.notifications}
                page = bodies["pagerduty"]["payload"]
                del page["source"]  # Alertmanager's own
                messages.append([mail.pop(), page, {**bodies["slack"]["attachments"][0], "title_link": ""}])
                inbox.notifications.clear()
        return messages

    host, port = free_address().split(":")
    smtp = Controller(
        SimpleNamespace(handle_DATA=keep_mail), host, int(port), server_hostname=host, ready_timeout=60
    )
    smtp.start()
    try:
        with open_inbox() as inbox:
            letter = {"to": "a@example.com", "from": "b@example.com", "smarthost": f"{host}:{port}"}
            given = {
                "slackConfigs": [{"apiURL": f"{inbox.url}/slack"}],
                "pagerdutyConfigs": [{"url": f"{inbox.url}/pagerduty", "routingKey": "key"}],
                "emailConfigs": [letter | {"requireTLS": False}],
            }
            objects = render(KPS | {"alertmanagerConfig": {"receivers": {"default": given}}})
            rendered = native(objects["AlertmanagerConfig/daews"]["spec"]["receivers"][0])
            examples = yaml.safe_load((ROOT / "alertmanager/receivers.example.yml").read_bytes())["receivers"]
            blocks = {kind: block for each in examples for kind, block in each.items()}
            shipped = {kind: [blocks[kind][0] | addresses[0]] for kind, addresses in native(given).items()}
            files = [str(ROUTES.parent / "templates/*.tmpl")]
            expected = said({"name": rendered["name"], **shipped}, files, tmp_path / "shipped")
            assert said(rendered, [], tmp_path / "chart") == expected
    finally:
        smtp.stop()
    assert [letter[0] for letter, _, _ in expected] == [
        "[FIRING] Drift in <b>",
        "[LEVEL 2 ENDED] Drift in <b>",
    ]


def test_drift_in_an_installed_release_becomes_one_routed_notification(namespace, node, tmp_path):
    """The test configures Prometheus and Alertmanager as the operator would, for two releases."""
    model = hourly_model(node.home / "references") | {"reference": "reference.parquet"}
    claim = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}
    namespace.create("persistentvolumeclaims", "references", spec=claim)
    values = {
        "config": yaml.safe_dump({"models": [model]}),
        "references": {"volume": {"persistentVolumeClaim": {"claimName": "references"}}},
    }
    namespace.deploy("install", MINIMAL | values | {"scrapeAnnotations": {"enabled": True}})
    pod = node.run(namespace.get("deployments/daews")["spec"]["template"])
    pod.pass_probes()
    rows = [row for hour in incident_hours() for row in hour]
    token = node.secret("daews-tokens")["ingest"].decode()
    pod.request("POST", "/api/v1/models/plant/rows", token, json=rows).raise_for_status()
    eventually(lambda: 'closed_total{model="plant"} 23' in pod.request("GET", "/metrics").text, "the windows")

    with open_inbox() as inbox:
        routes = {"route": {"receiver": "none", "routes": []}, "receivers": [{"name": "none"}]}
        for release in ("daews-other", "daews"):
            receivers = {"default": {"slackConfigs": [{"apiURL": f"{inbox.url}/{release}"}]}}
            objects = render(KPS | {"alertmanagerConfig": {"receivers": receivers}}, release=release)
            rules = yaml.safe_dump(objects[f"PrometheusRule/{release}"]["spec"])
            (tmp_path / f"{release}.rules.yaml").write_text(rules.replace("interval: 5s", "interval: 1s"))
            text = yaml.safe_dump(native(objects[f"AlertmanagerConfig/{release}"]["spec"]))
            text = re.sub("(receiver|name): daews-", rf"\1: {release}/", text)
            spec = yaml.safe_load(text.replace("group_wait: 5s", "group_wait: 0s"))
            routes["route"]["routes"].append(spec["route"] | {"continue": True})
            routes["receivers"] += spec["receivers"]
        job = {
            "job_name": "serviceMonitor/ml/daews/0",
            "scrape_interval": "1s",
            "static_configs": [{"targets": [pod.addresses[9790]], "labels": {"namespace": "ml", "pod": "p"}}],
            "relabel_configs": native(objects["ServiceMonitor/daews"]["spec"]["endpoints"][0]["relabelings"]),
        }
        with run_alertmanager(tmp_path, routes) as alertmanager:
            target = {"static_configs": [{"targets": [alertmanager.removeprefix("http://")]}]}
            config = {
                "rule_files": ["*.rules.yaml"],
                "scrape_configs": [job],
                "alerting": {"alertmanagers": [target]},
            }
            (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
            flags = [
                f"--config.file={tmp_path / 'prometheus.yml'}",
                f"--storage.tsdb.path={tmp_path / 'prometheus'}",
                "--rules.alert.resend-delay=1s",
            ]
            with serving("prometheus", flags, tmp_path, lambda url: get_json(f"{url}/api/v1/rules")) as url:
                eventually(lambda: inbox.notifications, "the notification")
                alerts = get_json(f"{url}/api/v1/alerts")["data"]["alerts"]
            (routed,) = get_json(f"{alertmanager}/api/v2/alerts")
    assert [each["labels"]["alertname"] for each in alerts if each["state"] == "firing"] == [
        "DaewsEmergingDrift"
    ]
    assert routed["receivers"] == [{"name": "daews/emerging-drift"}]
    (message,) = inbox.notifications
    title = message.body["attachments"][0]["title"]
    assert title == "[FIRING] Emerging drift in model plant, cohort site=north (impact unknown)"
