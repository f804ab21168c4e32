"""Builds the Dockerfile with buildah, and runs it in a chroot, which needs no container engine.

No image is pulled. The base is made of Debian's own packages, with Python and pip as in python:slim.
"""

import ast
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from daews.stack.bundle import ROOT
from support.programs import unavailable

_BUILDAH = ROOT / ".tools/conda/buildah"
_BASE_PACKAGES = ("base-files", "dash", "coreutils", "libstdc++6", "python-is-python3", "python3-pip")
_ISOLATION = ("--isolation=chroot", "--network=host")
# By default, buildah asks for higher limits than a sandbox lets it set.
_LIMITS = ("--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")


def _provide(*command: str | Path, cwd: Path | None = None) -> None:
    if not shutil.which(command[0]):
        unavailable(f"Building the image needs {command[0]}, which is not on PATH.")
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        unavailable(f"Building the image needs {command[0]}, which said: {done.stderr[-1000:]}")


def _provide_buildah() -> None:
    if not (_BUILDAH / "bin/buildah").exists():
        options = ("--root-prefix", ROOT / ".tools/mamba", "--override-channels", "-c", "conda-forge")
        _provide("micromamba", "create", "--yes", *options, "--prefix", _BUILDAH, "buildah")


def _unpack_debian(apt_home: Path, packages_by_root: Mapping[Path, Sequence[str]]) -> None:
    """Unpacks the packages into each root with all that they depend on, as if nothing were installed."""
    (apt_home / "lists/partial").mkdir(parents=True)
    apt = (
        "apt-get",
        "--option=Dir::State::status=/dev/null",
        f"--option=Dir::State::Lists={apt_home}/lists",
        f"--option=Dir::Cache={apt_home}",
    )
    _provide(*apt, "update")
    for root, packages in packages_by_root.items():
        (apt_home / "archives/partial").mkdir(parents=True, exist_ok=True)
        _provide(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages)
        for archive in sorted(apt_home.glob("archives/*.deb")):
            _provide("dpkg-deb", "--extract", archive, root)
            archive.unlink()


def _pip_settings() -> dict[str, str]:
    """This machine's settings for pip as variables, so that the build takes packages from the same places."""
    lines = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True).splitlines()
    settings = {}
    for line in sorted(lines, key=lambda line: line.startswith(":env:")):  # a variable overrides a file
        key, _, value = line.partition("=")
        settings["PIP_" + key.rpartition(".")[2].upper().replace("-", "_")] = ast.literal_eval(value)
    return settings


class Image:
    """The built image, in a storage of its own under `home`."""

    def __init__(self, home: Path) -> None:
        self._home = home
        (home / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
        storage = (f"--root={home}/storage", f"--runroot={home}/run", "--storage-driver=overlay")
        self._command = [str(_BUILDAH / "bin/buildah"), *storage]
        self._policy = f"--signature-policy={home}/policy.json"
        self._env = {
            "PATH": os.defpath,
            "HOME": str(home),
            "TMPDIR": str(home),
            "CONTAINERS_HELPER_BINARY_DIR": str(home / "helpers/usr/lib/podman"),
        }

    def _buildah(self, *arguments: str | Path) -> str:
        done = subprocess.run(
            [*self._command, *arguments], env=self._env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()

    def make_base(self) -> None:
        root = self._home / "base"
        _unpack_debian(self._home / "apt", {root: _BASE_PACKAGES, self._home / "helpers": ["netavark"]})
        # The packages' own scripts would write these.
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/ssl/certs/ca-certificates.crt")
        # The image gets the PyTorch of the other tests, and not the newest, which is gigabytes of CUDA.
        (root / "etc/constraints.txt").write_text(f"torch=={version('torch').partition('+')[0]}\n")
        container = self._buildah("from", "scratch")
        self._buildah("copy", container, root, "/")
        variables = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"} | _pip_settings()
        variables["PIP_CONSTRAINT"] = "/etc/constraints.txt"
        self._buildah("config", *(f"--env={name}={value}" for name, value in variables.items()), container)
        self._buildah("commit", self._policy, "--rm", container, "base")

    def build(self, **arguments: str) -> None:
        pip_files = {word for value in _pip_settings().values() for word in value.split() if word[0] == "/"}
        self._buildah(
            "build",
            *_ISOLATION,
            *_LIMITS,
            self._policy,
            "--pull=never",
            "--format=docker",
            "--tag=daews",
            *(f"--volume={path}:{path}:ro" for path in pip_files if Path(path).exists()),
            *(f"--build-arg={name}={value}" for name, value in {"BASE": "base", **arguments}.items()),
            ROOT,
        )

    @property
    def config(self) -> dict:
        return json.loads(self._buildah("inspect", "--type=image", "daews"))["Docker"]["config"]

    @contextmanager
    def run(self, options: Sequence[str], command: Sequence[str], log: Path) -> Iterator[subprocess.Popen]:
        """Runs a new container, with `options` for `buildah run`.

        buildah cannot make a root read-only, so the block fails if the container wrote outside its volumes.
        """
        container = self._buildah("from", *_LIMITS, self._policy, "--pull=never", "daews")
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*self._command, "run", *_ISOLATION, "--cap-drop=ALL", *options, container, *command],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait(60)
        root = Path(self._buildah("mount", container))
        written = [path for path in root.rglob("*") if path.lstat().st_uid != 0 and not path.is_dir()]
        assert not written, written

    def remove(self) -> None:
        self._buildah("rm", "--all")
        self._buildah("rmi", "--all", "--force")


@contextmanager
def build_image(home: Path, **arguments: str) -> Iterator[Image]:
    """`arguments` are the Dockerfile's."""
    if sys.platform != "linux" or os.geteuid() != 0:
        unavailable("Building the image needs root on Linux, to run as the image's user in a chroot.")
    _provide_buildah()
    image = Image(home)
    image.make_base()
    try:
        image.build(**arguments)
        yield image
    finally:
        image.remove()
