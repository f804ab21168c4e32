"""The image, as its own user: started as `docker run` would, and as the chart's pod would."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from daews.stack.programs import free_address
from support.answers import FACT, INVENTED, QUESTION
from support.image import build_image
from support.kubernetes import render
from support.stack import eventually

USER = 65532
TOKEN = "t" * 20
CONFIG = """
models:
  - {name: pump, features: {pressure: numeric}}
  - {name: chat, window: 10 rows, grounding: {text: {cpu: 1}}}
"""
# How this machine reaches the model hub, but not where it keeps models or a login.
HUB_SETTINGS = ("HF_ENDPOINT", "HF_HUB_DISABLE_XET", "HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT")
HUB = {name: os.environ[name] for name in HUB_SETTINGS if name in os.environ} | {
    "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt"
}


@pytest.fixture(scope="module")
def image(text_models, tmp_path_factory):
    with build_image(tmp_path_factory.mktemp("image"), EXTRAS="postgres,grounding") as built:
        yield built


def volume(folder: Path, target: str, files: Mapping[str, str], writable: bool = True) -> str:
    """A new folder of the container's user, as an option of `buildah run`."""
    source = folder / target.strip("/").replace("/", "-")
    source.mkdir()
    os.chown(source, USER, USER)
    for name, text in files.items():
        (source / name).write_text(text)
    return f"--volume={source}:{target}:{'rw' if writable else 'ro'}"


def variables(env: Mapping[str, str]) -> list[str]:
    return [f"--env={name}={value}" for name, value in env.items()]


def assert_takes_rows_and_scores_text(process: subprocess.Popen, address: str, log: Path) -> None:
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=f"http://{address}", headers=headers, timeout=60, trust_env=False) as http:

        def ready() -> bool:
            assert process.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                return http.get("/readyz").is_success
            return False

        def highest(name: str, **labels: str) -> float:
            assert process.poll() is None, log.read_text()
            families = text_string_to_metric_families(http.get("/metrics").text)
            samples = [sample for family in families for sample in family.samples if sample.name == name]
            return max((each.value for each in samples if labels.items() <= each.labels.items()), default=0)

        eventually(ready, "the container to be ready", 600)
        answers = [{"source": FACT, "question": QUESTION, "output": INVENTED}] * 10
        http.post("/api/v1/models/pump/rows", json=[{"pressure": 4.1}] * 3).raise_for_status()
        http.post("/api/v1/models/chat/rows", json=answers).raise_for_status()
        eventually(lambda: highest("daews_rows_accepted_total", model="pump") == 3, "the rows")
        eventually(lambda: highest("daews_grounding_answers_total", outcome="scored") == 10, "scores", 300)


def test_it_starts_as_its_own_user_and_scores_text(image, tmp_path):
    assert image.config["User"] == f"{USER}:{USER}"
    address, log = free_address(), tmp_path / "log"
    options = [
        volume(tmp_path, "/var/lib/daews", {"daews.yaml": CONFIG}),
        volume(tmp_path, "/tmp", {}),
        *variables(HUB | {"DAEWS_TOKENS": f"app:ingest:{TOKEN}"}),
    ]
    on_loopback = ["--host=127.0.0.1", f"--port={address.partition(':')[2]}"]
    with image.run(
        options, [*image.config["Entrypoint"], *image.config["Cmd"], *on_loopback], log
    ) as process:
        assert_takes_rows_and_scores_text(process, address, log)
    assert (tmp_path / "var-lib-daews/daews.db").stat().st_uid == USER
    assert list((tmp_path / "var-lib-daews").rglob("model.safetensors")), "a restart would download again"


def test_the_charts_container_scores_text_with_only_its_volumes_to_write_to(image, tmp_path):
    address, log = free_address(), tmp_path / "log"
    objects = render({"config": CONFIG, "host": "127.0.0.1", "port": int(address.partition(":")[2])})
    pod = objects["Deployment/daews"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    files = {"daews-tokens": {"tokens": f"app:ingest:{TOKEN}"}} | {
        each["name"]: objects[f"ConfigMap/{each['configMap']['name']}"]["data"]
        for each in pod["volumes"]
        if "configMap" in each
    }
    options = [
        "--user={runAsUser}:{runAsGroup}".format_map(container["securityContext"]),
        f"--workingdir={container['workingDir']}",
        *variables(HUB | {each["name"]: each["value"] for each in container["env"]}),
        *(
            volume(tmp_path, each["mountPath"], files.get(each["name"], {}), not each.get("readOnly"))
            for each in container["volumeMounts"]
        ),
    ]
    with image.run(options, container["command"] + container["args"], log) as process:
        assert_takes_rows_and_scores_text(process, address, log)
