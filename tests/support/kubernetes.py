"""Helm, and a real Kubernetes API server on loopback. It has no controllers and no nodes, so no pod runs."""

import json
import os
import secrets
import ssl
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from daews.stack.bundle import ROOT
from daews.stack.programs import find_program, free_address
from support.stack import eventually

CHART = ROOT / "helm/daews"
CONFIG = "models:\n  - name: pump\n    features: {pressure: numeric}\n"
MINIMAL = {"image": {"repository": "registry.example/daews"}, "config": CONFIG}
_GROUPS = {
    "apps/v1": ("deployments", "statefulsets"),
    "policy/v1": ("poddisruptionbudgets",),
    "networking.k8s.io/v1": ("networkpolicies",),
    "monitoring.coreos.com/v1": ("servicemonitors", "podmonitors", "prometheusrules"),
    "monitoring.coreos.com/v1alpha1": ("alertmanagerconfigs",),
}


def helm(
    *arguments: str | Path, values: Mapping | None = None, kubeconfig: Path | str = os.devnull
) -> subprocess.CompletedProcess[str]:
    """Sees no cluster but the given one, whatever the developer's environment names."""
    home = Path(kubeconfig).parent if kubeconfig != os.devnull else ROOT / ".tools/helm-home"
    return subprocess.run(
        [find_program("helm"), *arguments, *(["--values", "-"] if values else [])],
        input=json.dumps(values),
        env={"KUBECONFIG": str(kubeconfig), "HOME": str(home)},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def output(done: subprocess.CompletedProcess[str]) -> str:
    assert done.returncode == 0, done.stderr
    return done.stdout


def render(values: Mapping, *flags: str, release: str = "daews", chart: Path = CHART) -> dict[str, dict]:
    """The objects that the minimal values and these give in the namespace `ml`, by Kind/name."""
    text = output(helm("template", release, chart, "-n", "ml", *flags, values={**MINIMAL, **values}))
    objects = filter(None, yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


class Namespace:
    """A new namespace that enforces the restricted Pod Security profile."""

    def __init__(self, api: httpx.Client, kubeconfig: Path) -> None:
        self.api, self.kubeconfig, self.name = api, kubeconfig, f"test-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        body = {"metadata": {"name": self.name, "labels": labels}}
        api.post("/api/v1/namespaces", json=body).raise_for_status()

    def path(self, resource: str) -> str:
        """`resource` is such as `secrets` or `secrets/name`."""
        kind = resource.partition("/")[0]
        group = next((f"apis/{name}" for name, kinds in _GROUPS.items() if kind in kinds), "api/v1")
        return f"/{group}/namespaces/{self.name}/{resource}"

    def get(self, resource: str) -> dict:
        return self.api.get(self.path(resource)).raise_for_status().json()

    def names(self, kind: str) -> list[str]:
        return [each["metadata"]["name"] for each in self.get(kind)["items"]]

    def create(self, kind: str, name: str, **fields: object) -> None:
        answer = self.api.post(self.path(kind), json={"metadata": {"name": name}, **fields})
        assert answer.is_success, answer.text

    def admit(self, template: Mapping) -> httpx.Response:
        """Submits a workload's pod, as its controller would: the profile is enforced on pods alone."""
        pod = {**template, "metadata": {**template["metadata"], "generateName": "pod-"}}
        return self.api.post(self.path("pods"), json=pod, params={"dryRun": "All"})

    def helm(self, *arguments: str | Path, values: Mapping | None = None) -> subprocess.CompletedProcess[str]:
        return helm(*arguments, "-n", self.name, values=values, kubeconfig=self.kubeconfig)

    def deploy(self, verb: str, values: Mapping, release: str = "daews", chart: Path = CHART) -> str:
        """Installs or upgrades, with no warning from the API server, and gives the notes."""
        done = self.helm(verb, release, chart, values=values)
        notes = output(done)
        assert [line for line in done.stderr.splitlines() if "symbolic link" not in line] == []
        return notes

    def shell(self, line: str) -> str:
        """Runs a kubectl command line from the notes or the docs."""
        path = os.pathsep.join([str(Path(find_program("kubectl")).parent), os.defpath])
        env = {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.kubeconfig.parent), "PATH": path}
        return output(
            subprocess.run(
                line, shell=True, env=env, capture_output=True, text=True, timeout=300, check=False
            )
        )


@contextmanager
def _running(name: str, flags: Mapping[str, object], home: Path) -> Iterator[subprocess.Popen]:
    command = [find_program(name), *(f"--{flag}={value}" for flag, value in flags.items())]
    with (home / f"{name}.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=home, env={}, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def run_api_server(home: Path) -> Iterator[tuple[httpx.Client, Path]]:
    """Gives an administrator's client and kubeconfig."""
    etcd, peer, address = f"http://{free_address()}", f"http://{free_address()}", free_address()
    token, certificate = secrets.token_hex(16), home / "certs/apiserver.crt"
    (home / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(
        [find_program("openssl"), "genrsa", "-out", home / "signing.key", "2048"],
        capture_output=True,
        check=True,
    )
    etcd_flags = {
        "listen-client-urls": etcd,
        "advertise-client-urls": etcd,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    server_flags = {
        "etcd-servers": etcd,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": address.split(":")[1],
        "endpoint-reconciler-type": "none",
        "cert-dir": certificate.parent,
        "token-auth-file": "tokens.csv",
        "service-account-issuer": f"https://{address}",
        "service-account-key-file": "signing.key",
        "service-account-signing-key-file": "signing.key",
        "service-cluster-ip-range": "127.1.0.0/24",
        # Each of these waits for a controller.
        "disable-admission-plugins": "ServiceAccount,StorageObjectInUseProtection",
    }
    with ExitStack() as stack:
        processes = [
            stack.enter_context(_running("etcd", etcd_flags, home)),
            stack.enter_context(_running("kube-apiserver", server_flags, home)),
        ]

        def connected() -> httpx.Client | None:
            assert all(each.poll() is None for each in processes), f"a server ended; see the logs in {home}"
            with suppress(OSError, httpx.TransportError):  # no certificate yet, or not listening
                options = {
                    "base_url": f"https://{address}",
                    "headers": {"Authorization": f"Bearer {token}"},
                    "verify": ssl.create_default_context(cafile=certificate),
                    "timeout": 60,
                    "trust_env": False,
                }
                with httpx.Client(**options) as probe:
                    if probe.get("/readyz").is_success:
                        return httpx.Client(**options)
            return None

        api = stack.enter_context(eventually(connected, "the API server", 180))
        cluster = {"server": f"https://{address}", "certificate-authority": str(certificate)}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (home / "kubeconfig").touch(mode=0o600)
        (home / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        yield api, home / "kubeconfig"


def add_operator_crds(api: httpx.Client, folder: Path) -> None:
    for path in folder.glob("*.yaml"):
        api.post(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            content=path.read_bytes(),
            headers={"Content-Type": "application/yaml"},
        ).raise_for_status()

    def served() -> bool:
        answers = {group: api.get(f"/apis/{group}") for group in _GROUPS}
        return all(f'"{kind}"' in answers[group].text for group in _GROUPS for kind in _GROUPS[group])

    eventually(served, "the operator's resources")
