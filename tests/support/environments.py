"""Clean Python environments, into which uv installs daews or its client as a user would."""

import os
import subprocess
import sys
from pathlib import Path

from daews.stack.bundle import ROOT

# A URL installs the last commit, and a wheel the working tree.
DAEWS_FROM_GIT = f"git+{ROOT.as_uri()}"
CLIENT_FROM_GIT = f"daews-client @ {DAEWS_FROM_GIT}#subdirectory=client"


def clean_variables(**extra: str) -> dict[str, str]:
    """This process's variables, less those that would lead a program to the checkout or to a real service."""
    own = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV", "DAEWS_", "AWS_", "MLFLOW_")
    return {name: value for name, value in os.environ.items() if not name.startswith(own)} | extra


def run_uv(*arguments: str | Path) -> str:
    command = [sys.executable, "-m", "uv", "--cache-dir", ROOT / ".tools/uv-cache", *arguments]
    done = subprocess.run(
        command, env=clean_variables(), capture_output=True, text=True, timeout=900, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def build_wheel(project: Path, folder: Path) -> Path:
    """Builds a source distribution and from that the wheel, so that a file missing from either shows."""
    run_uv("build", project, "--python", sys.executable, "--out-dir", folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


def new_environment(folder: Path, *requirements: str | Path) -> Path:
    """Resolves and installs the requirements together, and returns the environment's Python."""
    python = folder / "bin/python"
    run_uv("venv", "--python", sys.executable, folder)
    run_uv("pip", "install", "--python", python, *requirements)
    run_uv("pip", "check", "--python", python)
    return python


def run_clean(*command: str | Path, cwd: Path, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=cwd, env=clean_variables(**variables), capture_output=True, text=True, timeout=900
    )
