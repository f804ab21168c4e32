"""Installs the tools that daews is compared with, each under .tools and with usage reports off."""

import os
import subprocess
import venv
from pathlib import Path

_PACKAGES = {
    "evidently": ["evidently==0.7.23", "pandas<3"],
    "nannyml": ["nannyml==0.13.1", "statsmodels", "xgboost-cpu"],
    "whylogs": ["whylogs==1.6.4", "numpy<2", "pandas<3", "setuptools<81"],
}
_FOLDER = Path(__file__).parents[2] / ".tools/peers"


def peer(name: str, script: str, *arguments: str | Path) -> list[str | Path]:
    """Returns the command that runs a script with that tool installed."""
    os.environ.update(
        dict.fromkeys(("DO_NOT_TRACK", "NML_DISABLE_USAGE_LOGGING", "WHYLOGS_NO_ANALYTICS"), "1")
    )
    home = _FOLDER / name
    python = home / "bin/python"
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PACKAGES[name]], check=True)
        (home / "installed").touch()
    return [python, "-W", "ignore", "-c", script, *arguments]


def number_from(command: list[str | Path], timeout: float | None = None) -> float:
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=timeout)
    return float(done.stdout.split()[-1])
