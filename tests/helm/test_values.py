"""What the chart makes of its values, and what it refuses."""

import json
import shutil
import tarfile
import tomllib

import pytest
import yaml

from daews.stack.bundle import ROOT
from support.kubernetes import CHART, CONFIG, MINIMAL, helm, output, render

POSTGRES = {"postgresql": {"existingSecret": "store"}}
KAFKA = "    source: {kafka: {brokers: 'a:1', topic: t, ca_file: /etc/daews/kafka/kafka.user/ca.crt}}\n"
OPERATOR = ("--api-versions", "monitoring.coreos.com/v1")


def with_reference(path):
    return {"config": f"{CONFIG}    reference: {path}\n"}


def test_default_values_stop_with_all_that_is_missing():
    done = helm("template", "daews", CHART, *OPERATOR)
    assert done.returncode
    for fix in ("--set image.repository=", "--set-file config=daews.yaml", "--set prometheusRelease="):
        assert fix in done.stderr


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicaCount": 2}, "Several replicas cannot share SQLite"),
        ({"mode": "sidecar"}, "Sidecars need PostgreSQL"),
        ({"mode": "sidecar", "networkPolicy": {"enabled": True}, **POSTGRES}, "your workload's own ports"),
        ({"config": yaml.safe_load(CONFIG)}, "must be text"),
        ({"config": "daews.yaml"}, "--set-file, not --set"),
        ({"config": f"store: postgresql://u:hunter2@db/daews\n{CONFIG}"}, "put the URL in a Secret"),
        ({"extraEnv": [{"name": "DAEWS_STORE", "value": "postgresql://u:hunter2@db/d"}]}, "not extraEnv"),
        (with_reference("r.csv"), "Nothing supplies the reference r.csv"),
        (with_reference("/home/r.csv"), "would not be in the pod"),
        (with_reference("data/r.csv") | {"references": {"configMap": "r"}}, "is in another folder"),
        ({"references": {"urls": {"r.csv": {"url": "https://files.example/r"}}}}, "sha256"),
        ({"serviceMonitor": {"enabled": True}, "podMonitor": {"enabled": True}}, "scrape each pod twice"),
        ({"prometheusRule": {"enabled": True}}, "set targetLabels"),
        ({"prometheusRule": {"runbookUrl": "https://wiki.example/{{ x }}"}}, "runbookUrl"),
        ({"prometheusRelease": "kps", "alertmanagerConfig": {"receivers": {"drift": {}}}}, "choose from"),
        ({"config": CONFIG + KAFKA}, "Add the Secret kafka.user to kafka.existingSecrets"),
        ({"grpc": {"enabled": True, "port": 9790}}, "must differ"),
        ({"persistance": {"size": "1Gi"}}, "persistance"),
    ],
)
def test_values_that_could_not_work_are_refused(values, cause):
    done = helm("template", "daews", CHART, values=MINIMAL | values)
    assert done.returncode
    assert cause in done.stderr
    assert "hunter2" not in done.stderr


def test_the_config_arrives_byte_for_byte(tmp_path):
    text = "\ufeffmodels:\r\n  - name: m # é {{ .Values }}\r\n"
    text += '    features: {z: numeric, y: numeric, NO: numeric, "<a>": numeric}'
    (tmp_path / "daews.yaml").write_bytes(text.encode())
    objects = render({}, "--set-file", f"config={tmp_path / 'daews.yaml'}")
    assert objects["ConfigMap/daews-config"]["data"] == {"daews.yaml": text}


@pytest.mark.parametrize(
    ("values", "kinds", "annotated"),
    [
        ({}, [], ["Deployment"]),
        ({"mode": "sidecar", **POSTGRES}, [], ["Service"]),
        ({"prometheusRelease": "kps"}, ["ServiceMonitor", "PrometheusRule", "AlertmanagerConfig"], []),
        (
            {"prometheusRelease": "kps", "mode": "sidecar", **POSTGRES},
            ["PodMonitor", "PrometheusRule", "AlertmanagerConfig"],
            [],
        ),
        (
            {
                "prometheusRelease": "kps",
                "podMonitor": {"enabled": True},
                "prometheusRule": {"enabled": False},
            },
            ["PodMonitor"],
            [],
        ),
    ],
)
def test_pods_are_scraped_in_exactly_one_way(values, kinds, annotated):
    objects = render(values).values()
    operated = [each for each in objects if each["apiVersion"].startswith("monitoring.coreos.com")]
    assert {each["kind"]: each["metadata"]["labels"]["release"] for each in operated} == dict.fromkeys(
        kinds, "kps"
    )
    assert [each["kind"] for each in objects if "'prometheus.io/port': '9790'" in str(each)] == annotated


def test_the_network_policy_opens_the_ports_to_its_peers_and_the_test_pod():
    objects = render({"networkPolicy": {"enabled": True, "from": []}, "grpc": {"enabled": True}})
    policy, pod = objects["NetworkPolicy/daews"]["spec"], objects["Deployment/daews"]["spec"]["template"]
    (rule,) = policy["ingress"]
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert [each["port"] for each in rule["ports"]] == [9790, 4317]
    (peer,) = rule["from"]  # an empty list would admit everyone
    assert (
        peer["podSelector"]["matchLabels"].items() <= objects["Pod/daews-test"]["metadata"]["labels"].items()
    )


def test_kafkas_secrets_are_mounted_where_the_config_names_them():
    values = {"config": CONFIG + KAFKA, "kafka": {"existingSecrets": ["other", "kafka.user"]}}
    pod = render(values)["Deployment/daews"]["spec"]["template"]["spec"]
    secrets = {each["name"]: each.get("secret") for each in pod["volumes"]}
    mounted = {each["mountPath"]: secrets[each["name"]] for each in pod["containers"][0]["volumeMounts"]}
    assert mounted["/etc/daews/kafka/kafka.user"] == {"secretName": "kafka.user"}


def test_opentelemetry_is_off_without_an_endpoint_and_extra_variables_win():
    def variables(values):
        env = render(values)["Deployment/daews"]["spec"]["template"]["spec"]["containers"][0]["env"]
        return [(each["name"], each.get("value")) for each in env if each["name"].startswith("OTEL_")]

    assert variables({}) == []
    found = variables(
        {
            "otel": {"endpoint": "http://otel:4318"},
            "extraEnv": [{"name": "OTEL_SERVICE_NAME", "value": "own"}],
        }
    )
    assert ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://otel:4318") in found
    assert [value for name, value in found if name == "OTEL_SERVICE_NAME"] == ["own"]


def test_a_package_carries_the_shipped_files_and_renders_the_same(tmp_path):
    output(helm("lint", "--strict", CHART, values=MINIMAL))
    output(helm("package", CHART, "--destination", tmp_path))
    (package,) = tmp_path.glob("*.tgz")
    with tarfile.open(package) as archive:
        carried = {name.removeprefix("daews/files/") for name in archive.getnames() if "/files/" in name}
    patterns = ("rules/*.rules.yaml", "alertmanager/*.yml", "alertmanager/templates/*", "dashboards/*.json")
    shipped = {str(path.relative_to(ROOT)) for pattern in patterns for path in ROOT.glob(pattern)}
    assert carried == shipped | {"launch.py", "check.py"}
    values = {"prometheusRelease": "kps", "tokens": {"existingSecret": "tokens"}}
    assert render(values, chart=package) == render(values)


def test_the_dashboards_link_to_the_address_of_daews():
    rendered = render({"prometheusRule": {"daewsUrl": "https://daews.example/"}})
    text = rendered["ConfigMap/daews-dashboard-overview"]["data"]["daews-overview.json"]
    assert '"url": "https://daews.example/warnings/' in text and "127.0.0.1" not in text


def test_each_dashboard_is_a_config_map_for_grafana(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "daews")
    (chart / "files/dashboards/Own_view.json").write_text('{"title": "é", "legendFormat": "{{cohort}}"}\n')
    maps = [each for name, each in render({}, chart=chart).items() if "-dashboard-" in name]
    assert all(each["metadata"]["labels"]["grafana_dashboard"] == "1" for each in maps)
    assert all(each["metadata"]["name"].islower() for each in maps)
    assert sorted(text for each in maps for text in each["data"].values()) == sorted(
        path.read_text() for path in chart.glob("files/dashboards/*.json")
    )


def test_a_chart_without_its_linked_files_says_so(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "daews", ignore=shutil.ignore_patterns("rules", "alertmanager"))
    done = helm("template", "daews", chart, values=MINIMAL | {"prometheusRelease": "kps"})
    assert "core.symlinks=true" in done.stderr


def test_the_schema_and_the_versions_are_in_step():
    schema = json.loads((CHART / "values.schema.json").read_text())
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    assert set(schema["properties"]) == {*defaults, "global", "enabled"}
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
