"""Does a kubelet's part without containers: a pod's command, variables and volumes become a local process.

Mount paths move into a scratch folder, and ports to free ones on loopback. Nothing else changes.
"""

import base64
import os
import re
import secrets
import signal
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx

from daews.stack.programs import free_address
from support.kubernetes import Namespace
from support.stack import eventually


class Container:
    def __init__(self, node: "Node", template: Mapping, name: str) -> None:
        self._node, self.labels = node, template["metadata"]["labels"]
        pod = template["spec"]
        (self.spec,) = (
            each for each in pod.get("initContainers", []) + pod["containers"] if each["name"] == name
        )
        self._root = node.home / f"pod-{secrets.token_hex(4)}"
        self.addresses = {port["containerPort"]: free_address() for port in self.spec.get("ports", [])}
        volumes = {each["name"]: each for each in pod["volumes"]}
        self._mounts = {each["mountPath"]: volumes[each["name"]] for each in self.spec["volumeMounts"]}
        for path, volume in self._mounts.items():
            node.mount(volume, Path(self._local(path)))

    def _local(self, text: str) -> str:
        text = re.sub("|".join(map(re.escape, self._mounts)), lambda found: f"{self._root}{found[0]}", text)
        text = re.sub(r"([\w-]+)\.[\w-]+\.svc:(\d+)", lambda found: self._node.route(*found.groups()), text)
        text = re.sub(
            r"port=(\d+)", lambda found: "port=" + self.addresses[int(found[1])].split(":")[1], text
        )
        return text.replace("--host=0.0.0.0", "--host=127.0.0.1")

    def _environment(self) -> dict[str, str]:
        env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
        for variable in self.spec.get("env", []):
            env[variable["name"]] = self._node.value(variable, env, self._local)
        return env

    def start(self) -> None:
        with (self._root / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [self._local(part) for part in self.spec["command"] + self.spec.get("args", [])],
                cwd=self._local(self.spec["workingDir"]) if "workingDir" in self.spec else self._root,
                env=self._environment(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def execute(self, *command: str) -> subprocess.CompletedProcess[str]:
        """As `kubectl exec`."""
        folder, env = self._local(self.spec["workingDir"]), self._environment()
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)

    @property
    def log(self) -> str:
        return (self._root / "log").read_text()

    def request(self, method: str, path: str, token: str = "", port: int = 9790, **options) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = f"http://{self.addresses[port]}{path}"
        return httpx.request(method, url, headers=headers, timeout=60, trust_env=False, **options)

    def pass_probes(self) -> None:
        probes = [value["httpGet"] for key, value in self.spec.items() if key.endswith("Probe")]
        assert probes

        def passed() -> bool:
            assert self.process.poll() is None, self.log
            with suppress(httpx.TransportError):
                return all(self.request("GET", each["path"], port=each["port"]).is_success for each in probes)
            return False

        eventually(passed, "the probes", 180)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)


class Node:
    def __init__(self, namespace: Namespace, home: Path) -> None:
        self.namespace, self.home = namespace, home
        self._containers: list[Container] = []

    def run(self, template: Mapping, name: str = "daews") -> Container:
        admitted = self.namespace.admit(template)
        assert admitted.is_success, admitted.text
        container = Container(self, admitted.json(), name)
        container.start()
        self._containers.append(container)
        return container

    def close(self) -> None:
        for container in self._containers:
            if container.process.poll() is None:
                os.killpg(container.process.pid, signal.SIGKILL)
            container.process.wait()

    def claim(self, name: str) -> Path:
        self.namespace.get(f"persistentvolumeclaims/{name}")
        (self.home / name).mkdir(exist_ok=True)
        return self.home / name

    def secret(self, name: str) -> dict[str, bytes]:
        return {
            key: base64.b64decode(text) for key, text in self.namespace.get(f"secrets/{name}")["data"].items()
        }

    def value(self, variable: Mapping, earlier: Mapping[str, str], local=str) -> str:
        source = variable.get("valueFrom", {})
        if "secretKeyRef" in source:
            return self.secret(source["secretKeyRef"]["name"])[source["secretKeyRef"]["key"]].decode()
        if source:
            assert source["fieldRef"]["fieldPath"] == "metadata.name"
            return "pod"
        return re.sub(r"\$\$|\$\((\w+)\)", lambda found: earlier.get(found[1], "$"), local(variable["value"]))

    def mount(self, volume: Mapping, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if "persistentVolumeClaim" in volume:
            target.symlink_to(self.claim(volume["persistentVolumeClaim"]["claimName"]))
            return
        target.mkdir()
        if "emptyDir" in volume:
            return
        if "secret" in volume:
            keys = self.secret(volume["secret"]["secretName"])
            files = {item["path"]: keys[item["key"]] for item in volume["secret"]["items"]}
        else:
            found = self.namespace.get(f"configmaps/{volume['configMap']['name']}")
            files = {key: text.encode() for key, text in found.get("data", {}).items()}
            files |= {key: base64.b64decode(text) for key, text in found.get("binaryData", {}).items()}
        version = target / f"..{secrets.token_hex(4)}"
        version.mkdir()
        (target / "..data").symlink_to(version.name)
        for name, content in files.items():
            (version / name).write_bytes(content)
            (target / name).symlink_to(f"..data/{name}")

    def route(self, service: str, port: str) -> str:
        """Where a Service sends a connection: to the newest pod that it selects."""
        spec = self.namespace.get(f"services/{service}")["spec"]
        (target,) = (each["targetPort"] for each in spec["ports"] if each["port"] == int(port))
        selected = [each for each in self._containers if spec["selector"].items() <= each.labels.items()]
        return selected[-1].addresses[target]

    def run_helm_test(self, release: str = "daews") -> tuple[int, str]:
        """Runs the pod that `helm test` creates. Gives Helm's exit code and the pod's log."""
        namespace = self.namespace
        namespace.api.delete(namespace.path("pods"))
        with ThreadPoolExecutor() as pool:
            testing = pool.submit(namespace.helm, "test", release)
            eventually(lambda: testing.done() or namespace.names("pods"), "the test pod")
            assert not testing.done(), testing.result().stderr
            (pod,) = namespace.get("pods")["items"]
            container = Container(self, pod, "check")
            container.start()
            namespace.api.patch(
                namespace.path(f"pods/{pod['metadata']['name']}/status"),
                json={"status": {"phase": "Failed" if container.process.wait(120) else "Succeeded"}},
                headers={"Content-Type": "application/merge-patch+json"},
            ).raise_for_status()
            return testing.result().returncode, container.log
