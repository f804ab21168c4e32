"""Provides the programs that the tests and the demo run: tools.py [NAME...], by default all of them.

A program on PATH is used as it is. Any other is unpacked into .tools/ and linked from .tools/bin,
which needs no root. To add one, add a line to TOOLS.

Each program that cannot be provided is reported with its reason. That is an error under CI=true, or if
the program itself was named; otherwise the tests that need it are skipped.

The name `newer-stack` provides Prometheus 3, a newer Alertmanager and vmalert in .tools/newer/bin,
whatever is on PATH. The name `for-spark` provides Java, which `make test` does not need.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HOME = Path(__file__).resolve().parents[1] / ".tools"
BIN = HOME / "bin"
NEWER_BIN = HOME / "newer/bin"
POSTGRES_ROOT = HOME / "postgres"
CHROMIUM_ROOT = HOME / "chromium"
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class Unavailable(Exception):
    """A source cannot provide a program on this machine."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    if not shutil.which(command[0]):
        raise Unavailable(f"there is no {command[0]} here")
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable(f"{command[0]} said: {done.stderr.strip()}")
    return done.stdout


def apt_get(*arguments: str, cwd: Path | None = None) -> str:
    try:
        return run("apt-get", *arguments, cwd=cwd)
    except Unavailable:
        # The system's package lists are empty or old, and only root may refresh them: keep our own.
        (HOME / "apt/lists/partial").mkdir(parents=True, exist_ok=True)
        apt = ("apt-get", "-o", f"Dir::State::Lists={HOME}/apt/lists", "-o", f"Dir::Cache={HOME}/apt")
        run(*apt, "update")
        return run(*apt, *arguments, cwd=cwd)


@cache
def options_for_suite(suite: str) -> tuple[str, ...]:
    """Fetches the package list of another Debian release, and gives the options that make apt use it."""
    if not DEBIAN_KEYRING.exists():
        raise Unavailable("this system is not Debian")
    own = platform.freedesktop_os_release().get("VERSION_CODENAME")
    mirrors = run(
        "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", f"Release: {own}"
    )
    if not mirrors:
        raise Unavailable(f"apt has no source for {own}")
    folder = HOME / f"apt-{suite}"
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text(
        f"deb [signed-by={DEBIAN_KEYRING}] {mirrors.split()[0]} {suite} main\n"
    )
    options = (
        f"--option=Dir::Etc::SourceList={folder}/sources.list",
        "--option=Dir::Etc::SourceParts=/dev/null",
        f"--option=Dir::State::Lists={folder}/lists",
        f"--option=Dir::Cache={folder}",
    )
    run("apt-get", *options, "update", "--error-on=any")
    return options


def unpack_deb(package: str, root: Path, suite: str | None = None) -> None:
    with tempfile.TemporaryDirectory(dir=HOME) as name:
        scratch = Path(name)
        if suite:
            run("apt-get", *options_for_suite(suite), "download", package, cwd=scratch)
        else:
            apt_get("download", package, cwd=scratch)
        run("dpkg-deb", "--extract", next(scratch.glob("*.deb")), root)


def lacking(package: str, pattern: str) -> list[str]:
    """The packages that installing this one would add, as far as their names match."""
    plan = apt_get("install", "--simulate", "--no-install-recommends", package)
    return re.findall(rf"^Inst ({pattern}) ", plan, re.MULTILINE)


@dataclass(frozen=True)
class Debian:
    """A program at `path` in the first of `packages` that has it."""

    path: str
    packages: tuple[str, ...]
    data: str | None = None  # a folder whose absolute path is compiled into the program
    suite: str | None = None  # a Debian release other than this system's

    def __call__(self, link: Path) -> None:
        home = link.parents[1]
        program = home / "debian" / self.path
        for package in self.packages:
            if not program.exists():
                unpack_deb(package, home / "debian", self.suite)
        if not program.exists():
            raise Unavailable(f"{self.path} is not in {' or '.join(self.packages)}")
        if self.data:
            relocate(program, self.data, link)
        else:
            link.symlink_to(Path("..") / program.relative_to(home))


def relocate(program: Path, data: str, launcher: Path) -> None:
    """Makes a copy of `program` that finds its `data` folder under .tools, and a launcher for it.

    The new path must be as long as the compiled one, so it names a descriptor that the launcher opens.
    """
    compiled = f"/{data}".encode()
    copy = program.with_suffix(".relocated")
    copy.write_bytes(program.read_bytes().replace(compiled, b"/proc/self/fd/9".ljust(len(compiled), b"/")))
    copy.chmod(0o755)
    home = launcher.parents[1]
    binary, folder = (shlex.quote(str(path.relative_to(home))) for path in (copy, home / "debian" / data))
    launcher.write_text(f'#!/bin/sh\nhome="${{0%/*}}/.."\nexec "$home"/{binary} "$@" 9<"$home"/{folder}\n')
    launcher.chmod(0o755)


@dataclass(frozen=True)
class CondaForge:
    """A program from a conda-forge package, for those that Debian lacks."""

    package: str

    def __call__(self, link: Path) -> None:
        prefix = HOME / "conda" / link.name
        options = ("--yes", "--root-prefix", HOME / "mamba", "--override-channels", "-c", "conda-forge")
        run("micromamba", "create", *options, "--prefix", prefix, self.package)
        link.symlink_to(Path("..") / prefix.relative_to(HOME) / "bin" / link.name)


def provide_postgres(link: Path) -> None:
    """Debian keeps the server off PATH. If it is not installed, unpacks it with the libraries it lacks."""
    pattern = "usr/lib/postgresql/*/bin/postgres"
    if not (servers := sorted(Path("/").glob(pattern))):
        # LLVM and Z3 are large, and only serve the optional query compiler.
        for package in lacking("postgresql", r"postgresql-\d+|lib(?!llvm|z3|\S*perl)\S+"):
            unpack_deb(package, POSTGRES_ROOT)
        servers = sorted(POSTGRES_ROOT.glob(pattern))
    if not servers:
        raise Unavailable("the package postgresql brought no server")
    link.symlink_to(servers[-1])


def provide_chromium(link: Path) -> None:
    """Unpacks it with the libraries that it lacks and one font, and writes a launcher that finds them."""
    # Without a screen it needs no graphics driver, and those are large.
    libraries = lacking("chromium", r"lib(?!llvm|z3|gl1-mesa)\S+")
    for package in ("chromium", "chromium-common", "fonts-dejavu-core", *libraries):
        unpack_deb(package, CHROMIUM_ROOT)
    (CHROMIUM_ROOT / "fonts.conf").write_text(
        '<fontconfig><dir prefix="relative">usr/share/fonts</dir>'
        '<cachedir prefix="xdg">fontconfig</cachedir></fontconfig>\n'
    )
    found = sorted({path.parent.relative_to(CHROMIUM_ROOT) for path in CHROMIUM_ROOT.rglob("lib*.so*")})
    link.write_text(
        f'#!/bin/sh\nroot="${{0%/*}}/../{CHROMIUM_ROOT.name}"\n'
        f'export LD_LIBRARY_PATH="{":".join(f"$root/{folder}" for folder in found)}"\n'
        'export FONTCONFIG_FILE="$root/fonts.conf" XDG_CACHE_HOME="$root/cache"\n'
        'exec "$root/usr/lib/chromium/chromium" "$@"\n'
    )
    link.chmod(0o755)
    try:
        run(link, "--version")
    except Unavailable:
        link.unlink()
        raise


@dataclass(frozen=True)
class Tool:
    provide: Callable[[Path], None]  # puts the program at the given path
    advice: str  # what to install where that fails
    aliases: tuple[str, ...] = ()


PROMETHEUS = "Prometheus 2.42 or newer (https://prometheus.io/download/)"
ALERTMANAGER = "Alertmanager 0.25 or newer (https://prometheus.io/download/)"
ALERTMANAGER_DEB = (("prometheus-alertmanager",), "usr/share/prometheus/alertmanager")
MICROMAMBA = "micromamba (https://mamba.readthedocs.io) and try again, or else"
KUBERNETES = f"{MICROMAMBA} the Kubernetes binaries, 1.29 or newer (https://kubernetes.io/releases/download/)"

TOOLS = {
    "prometheus": Tool(Debian("usr/bin/prometheus", ("prometheus",)), PROMETHEUS),
    "promtool": Tool(Debian("usr/bin/promtool", ("prometheus", "promtool")), PROMETHEUS),
    "alertmanager": Tool(
        Debian("usr/bin/prometheus-alertmanager", *ALERTMANAGER_DEB),
        ALERTMANAGER,
        aliases=("prometheus-alertmanager",),
    ),
    "amtool": Tool(Debian("usr/bin/amtool", *ALERTMANAGER_DEB), ALERTMANAGER),
    "postgres": Tool(provide_postgres, "PostgreSQL 14 or newer (https://www.postgresql.org/download/)"),
    "helm": Tool(CondaForge("kubernetes-helm"), f"{MICROMAMBA} Helm 3.19 or newer (https://helm.sh)"),
    "kube-apiserver": Tool(CondaForge("kubernetes-server"), KUBERNETES),
    "kubectl": Tool(CondaForge("kubernetes-client"), KUBERNETES),
    "etcd": Tool(CondaForge("etcd"), f"{MICROMAMBA} etcd 3.4 or newer (https://etcd.io)"),
    "nginx": Tool(Debian("usr/sbin/nginx", ("nginx",)), "nginx 1.22 or newer (https://nginx.org)"),
    "minio": Tool(CondaForge("minio-server"), f"{MICROMAMBA} the MinIO server"),
    "chromium": Tool(provide_chromium, "Chromium or Chrome", aliases=("chromium-browser", "google-chrome")),
}

JAVA = Tool(CondaForge("openjdk=17"), f"{MICROMAMBA} Java 17 or 21")

NEWER_SUITE = "forky"
NEWER_STACK = {
    "prometheus": Tool(Debian("usr/bin/prometheus", ("prometheus",), suite=NEWER_SUITE), "Prometheus 3"),
    "promtool": Tool(Debian("usr/bin/promtool", ("promtool",), suite=NEWER_SUITE), "Prometheus 3"),
    "alertmanager": Tool(
        Debian("usr/bin/prometheus-alertmanager", *ALERTMANAGER_DEB, suite=NEWER_SUITE),
        "Alertmanager 0.33 or newer",
    ),
    "amtool": Tool(
        Debian("usr/bin/amtool", *ALERTMANAGER_DEB, suite=NEWER_SUITE), "Alertmanager 0.33 or newer"
    ),
    "vmalert": Tool(Debian("usr/bin/vmalert", ("victoria-metrics",), suite=NEWER_SUITE), "VictoriaMetrics"),
}


def provide(tool: Tool, link: Path) -> bool:
    """Whether the program is at `link` afterwards. If it is not, says why."""
    if link.exists():
        return True
    print(f"Unpacking {link.name} into {link.parent}", flush=True)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    try:
        tool.provide(link)
    except Unavailable as cause:
        where = "on PATH" if link.parent == BIN else f"in {link.parent}"
        print(f"Cannot provide {link.name}: {cause}", file=sys.stderr)
        print(f"Install {tool.advice}, and put {link.name} {where}.", file=sys.stderr)
        return False
    return True


def main(names: list[str]) -> None:
    choices = [*TOOLS, "newer-stack", "for-spark"]
    if unknown := sorted(set(names) - set(choices)):
        sys.exit(f"Unknown tool {', '.join(unknown)}; choose from {', '.join(choices)}.")
    wanted = {
        BIN / name: tool
        for name, tool in TOOLS.items()
        if name in (names or TOOLS) and not any(map(shutil.which, (name, *tool.aliases)))
    }
    if "newer-stack" in names:
        wanted |= {NEWER_BIN / name: tool for name, tool in NEWER_STACK.items()}
    if "for-spark" in names and not shutil.which("java"):
        wanted[BIN / "java"] = JAVA
    missing = [link.name for link, tool in wanted.items() if not provide(tool, link)]
    if missing and (set(names) & set(TOOLS) or os.environ.get("CI") == "true"):
        sys.exit(f"Cannot go on without {', '.join(missing)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
