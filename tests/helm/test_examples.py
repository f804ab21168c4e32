"""The examples and the image, as far as they can be checked without a container engine or KServe."""

import base64
import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from daews.config.load import load_config
from daews.stack.bundle import ROOT, RULE_FILES
from support.kubernetes import render
from support.sidecar import run_sidecar, write_config
from support.stack import assert_passes, run_tool

EXAMPLES = ROOT / "examples"


def test_the_kserve_logger_points_at_the_charts_service_and_a_configured_model():
    service = yaml.safe_load((EXAMPLES / "kserve/inferenceservice.yaml").read_text())
    url = urlsplit(service["spec"]["predictor"]["logger"]["url"])
    objects = render({}, "--set-file", f"config={EXAMPLES / 'kserve/daews.yaml'}")
    assert url.netloc == f"daews.ml.svc:{objects['Service/daews']['spec']['ports'][0]['port']}"
    assert [model.name for model in load_config(EXAMPLES / "kserve/daews.yaml").models] == [
        service["metadata"]["name"]
    ]


def test_compose_mounts_files_that_exist_and_prometheus_finds_the_rules(tmp_path):
    folder = EXAMPLES / "compose"
    services = yaml.safe_load((folder / "compose.yaml").read_text())["services"]
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        for source, target, *_ in (each.split(":") for each in service["volumes"] if each.startswith(".")):
            mounted = tmp_path / target.lstrip("/")
            mounted.parent.mkdir(parents=True, exist_ok=True)
            mounted.symlink_to((folder / source).resolve(strict=True))
    load_config(tmp_path / "etc/daews/daews.yaml")
    checked = run_tool("promtool", "check", "config", tmp_path / "etc/prometheus/prometheus.yml")
    assert_passes(checked)
    assert f"{len(RULE_FILES)} rule files found" in checked.stdout


def test_the_build_context_holds_what_the_wheel_needs():
    kept = re.findall(r"^!([^/\n]+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"],
        project["project"]["readme"],
    ]
    assert {path.partition("/")[0] for path in needed} <= set(kept)


def test_the_images_health_check_follows_the_sidecar(tmp_path):
    _, flag, code = json.loads(
        re.search(r"HEALTHCHECK.*?CMD (.*?)\n", (ROOT / "Dockerfile").read_text(), re.DOTALL)[1]
    )
    with run_sidecar(write_config(tmp_path, {"name": "pump", "features": {"x": "numeric"}})) as sidecar:
        assert "127.0.0.1:9790" in code
        check = [sys.executable, flag, code.replace("127.0.0.1:9790", sidecar.address)]
        subprocess.run(check, check=True)
        sidecar.stop()
        assert subprocess.run(check, capture_output=True, check=False).returncode == 1


def test_the_kserve_examples_url_and_the_charts_token_post_events_and_nothing_else(tmp_path):
    text = (EXAMPLES / "kserve/inferenceservice.yaml").read_text()
    secret = render({}, "--set-file", f"config={EXAMPLES / 'kserve/daews.yaml'}")["Secret/daews-tokens"]
    values = {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
    variable, key = re.search(r"export (\w+)=.*\{\.data\.([\w-]+)\}", text).groups()
    service = yaml.safe_load(text.replace(f"${{{variable}}}", values[key]))
    url = urlsplit(service["spec"]["predictor"]["logger"]["url"])
    config = Path(shutil.copy(EXAMPLES / "kserve/daews.yaml", tmp_path))
    headers = {"Ce-Specversion": "1.0", "Ce-Id": "1", "Ce-Inferenceservicename": service["metadata"]["name"]}
    events = {"request": {"instances": [[6.8, 2.8, 4.8, 1.4]]}, "response": {"predictions": [1]}}
    with run_sidecar(config, "--require-token", env={"DAEWS_TOKENS": values["tokens"]}) as sidecar:
        for kind, body in events.items():
            headers["Ce-Type"] = f"org.kubeflow.serving.inference.{kind}"
            sidecar.http.post(f"{url.path}?{url.query}", json=body, headers=headers).raise_for_status()
        sidecar.wait_for("daews_rows_accepted_total", 1)
        bearer = {"Authorization": f"Bearer {values[key]}"}
        assert sidecar.http.post("/api/v1/models/iris/rows", json=[], headers=bearer).status_code == 403
