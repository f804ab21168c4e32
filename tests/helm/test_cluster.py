"""Each mode, against a real API server. The pods' commands run as local processes; see support/kubelet.py."""

import base64
import hashlib
import shutil
import socket
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
import yaml

from daews.stack.bundle import ROOT
from support.kubernetes import CHART, CONFIG, MINIMAL, helm, output
from support.postgres import run_postgres
from support.stack import eventually, swap_config_map
from support.traffic import hourly_model, hourly_rows

OPERATOR_KINDS = ("servicemonitors", "podmonitors", "prometheusrules", "alertmanagerconfigs")
KINDS = ("deployments", "services", "configmaps", "secrets", "networkpolicies", "poddisruptionbudgets")
RECEIVERS = {
    "default": {
        "slackConfigs": [{"apiURL": {"name": "slack", "key": "url"}}],
        "pagerdutyConfigs": [{"routingKey": {"name": "pagerduty", "key": "key"}}],
        "emailConfigs": [{"to": "owners@example.com"}],
        "webhookConfigs": [{"url": "https://tickets.example/daews"}],
    }
}
WATCHED = {"prometheusRelease": "kps", "alertmanagerConfig": {"receivers": RECEIVERS}}
ANNOTATED = {"scrapeAnnotations": {"enabled": True}}
ON_POSTGRES = MINIMAL | {"postgresql": {"existingSecret": "daews-store"}}
RESTRICTED = yaml.safe_load((CHART / "values.yaml").read_text())["securityContext"]
MODEL = {"name": "model", "image": "model", "securityContext": RESTRICTED}
CLAIM = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture(scope="module")
def postgres():
    with run_postgres() as server:
        yield server


@pytest.fixture
def store(namespace, postgres):
    namespace.create("secrets", "daews-store", stringData={"uri": postgres.new_database()})


def pod_of(namespace, name="daews"):
    return namespace.get(f"deployments/{name}")["spec"]["template"]


def noted(notes, words):
    (line,) = (line for line in notes.splitlines() if words in line)
    return line


def post(pod, token, rows=({"pressure": 4},), model="pump"):
    return pod.request("POST", f"/api/v1/models/{model}/rows", token, json=list(rows))


def shows(pod, line):
    eventually(lambda: line in pod.request("GET", "/metrics").text, line)


def update_files(pod, mount, files):
    swap_config_map(Path(pod._local(f"/etc/daews/{mount}")), files)


def uninstall(namespace, release="daews"):
    """Gives what is left."""
    output(namespace.helm("uninstall", release))
    return [f"{kind}/{name}" for kind in KINDS + OPERATOR_KINDS for name in namespace.names(kind)]


def test_the_api_server_refuses_what_these_tests_must_notice(operator, namespace):
    loose = MINIMAL | ANNOTATED | {"securityContext": {"allowPrivilegeEscalation": True}}
    assert "PodSecurity" in namespace.helm("install", "daews", CHART, values=loose).stderr
    assert "violates PodSecurity" in namespace.admit(pod_of(namespace)).text
    misspelt = MINIMAL | WATCHED | {"serviceMonitor": {"relabelings": [{"action": "kep"}]}}
    assert "kep" in namespace.helm("upgrade", "daews", CHART, values=misspelt).stderr


def test_standalone_keeps_its_tokens_and_its_windows_through_an_upgrade(operator, namespace, node, tmp_path):
    model = hourly_model(tmp_path / "project") | {"reference": "reference.parquet"}
    content = base64.b64encode((tmp_path / "project/reference.parquet").read_bytes()).decode()
    namespace.create("configmaps", "references", binaryData={"reference.parquet": content})
    values = (
        MINIMAL | WATCHED | {"references": {"configMap": "references"}, "networkPolicy": {"enabled": True}}
    )
    values["config"] = yaml.safe_dump({"models": [model]}, sort_keys=False)

    notes = namespace.deploy("install", values)
    assert "WARNING" not in notes
    token, first = namespace.shell(noted(notes, "get secret")), pod_of(namespace)
    pod = node.run(first)
    pod.pass_probes()
    assert post(pod, "", model="plant").status_code == 401
    assert post(pod, token, hourly_rows(range(4)), "plant").json()["accepted"] == 480
    shows(pod, 'daews_windows_closed_total{model="plant"} 3')
    code, log = node.run_helm_test()
    assert (code, log.count("ok: ")) == (0, 7), log

    monitor = namespace.get("servicemonitors/daews")["spec"]
    service = namespace.get("services/daews")
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]

    namespace.deploy("upgrade", values)
    assert pod_of(namespace) == first
    namespace.deploy("upgrade", values | {"config": values["config"] + "  risk: high\n"})
    assert pod_of(namespace) == first
    update_files(pod, "config", namespace.get("configmaps/daews-config")["data"])
    shows(pod, 'daews_high_risk{model="plant"} 1')
    renamed = values["config"].replace("reference.parquet", "newer.parquet") + "  labels: {team: a}\n"
    update_files(pod, "references", {"newer.parquet": base64.b64decode(content)})
    update_files(pod, "config", {"daews.yaml": renamed})
    shows(pod, 'daews_windows_closed_total{model="plant",team="a"} 3')
    assert namespace.get("deployments/daews")["spec"]["strategy"] == {"type": "Recreate"}
    assert pod.stop() == 0
    code, log = node.run_helm_test()
    assert code
    assert "no ready pod answers" in log

    pod = node.run(pod_of(namespace))
    pod.pass_probes()
    assert post(pod, token, hourly_rows(range(4, 6)), "plant").json()["accepted"] == 240
    shows(pod, 'daews_windows_closed_total{model="plant"} 5')

    assert uninstall(namespace) == ["configmaps/references"]
    claim = namespace.get("persistentvolumeclaims/daews")["metadata"]["uid"]
    namespace.deploy("install", values)
    assert namespace.get("persistentvolumeclaims/daews")["metadata"]["uid"] == claim


@contextmanager
def file_server(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_references_from_a_volume_and_a_url_with_own_tokens_and_no_operator(namespace, node, tmp_path):
    table = "pressure\n" + "".join(f"{number % 97}\n" for number in range(500))
    namespace.create("persistentvolumeclaims", "references", spec=CLAIM)
    for path in (node.claim("references") / "2026/kept.csv", tmp_path / "served/v1"):
        path.parent.mkdir()
        path.write_text(table)
    namespace.create("secrets", "own", stringData={"lines": f"gateway:ingest:{'t' * 20}\n"})
    models = [
        {"name": name, "reference": file, "features": {"pressure": "numeric"}}
        for name, file in (("pump", "2026/kept.csv"), ("valve", "fetched.csv"))
    ]

    def start(verb, **download):
        volume = {"persistentVolumeClaim": {"claimName": "references"}}
        download.setdefault("sha256", hashlib.sha256(table.encode()).hexdigest())
        values = {
            "config": yaml.safe_dump({"models": models}),
            "references": {"volume": volume, "urls": {"fetched.csv": download}},
            "tokens": {"existingSecret": "own", "key": "lines"},
        }
        assert "no rules are installed" in namespace.deploy(verb, MINIMAL | ANNOTATED | values)
        return node.run(pod_of(namespace))

    with file_server(tmp_path / "served") as url:
        for verb, download, cause in (
            ("install", {"url": f"{url}/v2?signature=hunter2"}, "fetched.csv: HTTP Error 404"),
            ("upgrade", {"url": f"{url}/v1?signature=hunter2", "sha256": "a" * 64}, "has the SHA-256"),
        ):
            pod = start(verb, **download)
            assert pod.process.wait(60) == 1
            assert cause in pod.log
            assert "hunter2" not in pod.log
        namespace.create("secrets", "signed", stringData={"url": f"{url}/v1?signature=hunter2\n"})
        pod = start("upgrade", urlSecret={"name": "signed", "key": "url"})
        pod.pass_probes()
        assert pod.stop() == 0

    pod = node.run(pod_of(namespace))  # the file's server is gone
    pod.pass_probes()
    assert post(pod, "t" * 20, model="valve").status_code == 200
    created = output(pod.execute("daews", "token", "create", "on-call", "--role", "viewer")).strip()
    assert pod.request("GET", "/api/v1/warnings", created).status_code == 200
    assert "daews-tokens" not in namespace.names("secrets")


def test_replicas_share_postgresql(operator, namespace, node, store):
    namespace.deploy("install", ON_POSTGRES | WATCHED | {"replicaCount": 2})
    assert namespace.names("persistentvolumeclaims") == []
    assert namespace.names("poddisruptionbudgets") == ["daews"]
    pods = [
        node.run(pod_of(namespace)) for _ in range(namespace.get("deployments/daews")["spec"]["replicas"])
    ]
    token = node.secret("daews-tokens")["ingest"].decode()
    for pod in pods:
        pod.pass_probes()
        assert post(pod, token).status_code == 200
    for pod in pods:
        shows(pod, 'daews_rows_accepted_total{model="pump"} 2')
    for values in (MINIMAL, ON_POSTGRES | {"replicaCount": 3}, ON_POSTGRES | {"mode": "sidecar"}):
        namespace.deploy("upgrade", values | WATCHED)
    assert uninstall(namespace) == ["secrets/daews-store"]


def test_a_patch_adds_the_sidecar_to_a_workload_and_removes_it(operator, namespace, node, store):
    template = {"metadata": {"labels": {"app": "pump"}}, "spec": {"containers": [MODEL]}}
    namespace.create(
        "deployments", "pump", spec={"selector": {"matchLabels": {"app": "pump"}}, "template": template}
    )
    untouched = pod_of(namespace, "pump")
    values = ON_POSTGRES | WATCHED | {"mode": "sidecar", "sidecar": {"workload": {"name": "pump"}}}

    notes = namespace.deploy("install", values | {"extraEnv": [{"name": "FIRST", "value": "1"}]})
    namespace.shell(noted(notes, "--field-manager"))
    first = pod_of(namespace, "pump")
    notes = namespace.deploy("upgrade", values | {"config": CONFIG + "    window: 5m\n"})
    namespace.shell(noted(notes, "--field-manager"))
    patched = pod_of(namespace, "pump")
    assert patched["metadata"]["annotations"] == first["metadata"]["annotations"]
    assert "FIRST" in str(first)
    assert "FIRST" not in str(patched)
    assert patched["spec"]["containers"] == untouched["spec"]["containers"]
    (sidecar,) = patched["spec"]["initContainers"]
    assert sidecar["restartPolicy"] == "Always"
    assert [key for key in sidecar if key.endswith("Probe")] == ["livenessProbe"]

    monitor = namespace.get("podmonitors/daews")["spec"]
    assert monitor["selector"]["matchLabels"].items() <= patched["metadata"]["labels"].items()
    assert monitor["podMetricsEndpoints"][0]["port"] == sidecar["ports"][0]["name"]
    node.run(patched).pass_probes()
    code, log = node.run_helm_test()
    assert code == 0, log

    removal = noted((ROOT / "docs/how-to/kubernetes.md").read_text(), "--field-manager")
    namespace.shell(removal.replace("-n ml", f"-n {namespace.name}"))
    assert pod_of(namespace, "pump") == untouched
    assert uninstall(namespace) == ["deployments/pump", "secrets/daews-store"]


def test_the_example_chart_embeds_the_sidecar(operator, namespace, node, store, tmp_path):
    chart = shutil.copytree(ROOT / "examples/sidecar", tmp_path / "examples/sidecar")
    (tmp_path / "helm").symlink_to(CHART.parent)
    output(helm("dependency", "build", chart))
    values = {"image": "model", "daews": WATCHED | {"image": MINIMAL["image"]}}
    namespace.deploy("install", values, "pump", chart)
    template = pod_of(namespace, "pump")
    pod = node.run(template)
    pod.pass_probes()
    client = {each["name"]: node.value(each, {}) for each in template["spec"]["containers"][0]["env"]}
    assert client["DAEWS_URL"] == "http://127.0.0.1:9790"
    assert post(pod, client["DAEWS_TOKEN"]).json()["accepted"] == 1

    values["daews"]["config"] = CONFIG
    namespace.deploy("upgrade", values, "pump", chart)
    assert pod_of(namespace, "pump") == template
    assert uninstall(namespace, "pump") == ["secrets/daews-store"]


def test_a_sidecar_that_starts_without_its_store_stays_up_and_recovers(namespace, node, postgres, store):
    namespace.deploy(
        "install", ON_POSTGRES | ANNOTATED | {"mode": "sidecar", "sidecar": {"workload": {"name": "pump"}}}
    )
    template = yaml.safe_load(namespace.get("configmaps/daews-patch")["data"]["patch"])["spec"]["template"]
    template["spec"]["containers"] = [MODEL]
    postgres.crash()
    try:
        pod = node.run(template)
        eventually(lambda: "next try" in pod.log, "the first try to fail")
    finally:
        postgres.start()
    pod.pass_probes()
    assert pod.stop() == 0
    with pytest.raises(httpx.ConnectError):
        pod.request("GET", "/healthz")


def test_the_grpc_port_opens(namespace, node):
    namespace.deploy("install", MINIMAL | ANNOTATED | {"grpc": {"enabled": True}})
    node.run(pod_of(namespace)).pass_probes()
    host, port = node.route("daews", "4317").split(":")
    socket.create_connection((host, int(port)), timeout=60).close()
