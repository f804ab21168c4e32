"""Stores that a real sidecar wrote, one for each format, and what it showed of them."""

import gzip
import json
import shutil
import time
from pathlib import Path

import pytest

from daews.snapshot import catalog
from support.faults import ShiftedSidecar
from support.sidecar import Sidecar

FORMATS = Path(__file__).parents[1] / "store/formats"
_OF_THE_PROCESS = {catalog.BUILD.name, catalog.STORE_INFO.name}
_OF_THE_LOAD = "daews_config_"
_LISTS = ("references", "pauses", "devices", "encoders", "flags")


def shown(sidecar: Sidecar) -> dict:
    """Gauges by series, and answers by path."""
    gauges = {
        f"{name}{json.dumps(dict(sorted(labels)))}": value
        for (name, labels), value in sidecar.series().items()
        if name not in _OF_THE_PROCESS and not name.startswith(_OF_THE_LOAD)
    }
    paths = ["models", "warnings", *(f"models/shop/{each}" for each in _LISTS)]
    paths += [f"warnings/{each['id']}/record" for each in sidecar.get("/api/v1/warnings", state="open")]
    answers = {path: sidecar.get(f"/api/v1/{path}") for path in paths}
    return {"gauges": gauges, "answers": answers, "audit": sidecar.get("/api/v1/audit", limit=1000)[::-1]}


def assert_holds(found: object, expected: object, place: str = "") -> None:
    """A later version may show more, but nothing less and nothing else."""
    if isinstance(expected, dict):
        assert not expected.keys() - found.keys(), place
        for key, each in expected.items():
            assert_holds(found[key], each, f"{place}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for number, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{place}/{number}")
    else:
        assert found == pytest.approx(expected, nan_ok=True), place


class Stored:
    """A copy of a format's folder."""

    def __init__(self, name: str, directory: Path) -> None:
        self.directory = Path(shutil.copytree(FORMATS / name, directory))
        self.config, self.backup = directory / "daews.yaml", directory / "backup.gz"
        self.notes = json.loads(gzip.decompress((directory / "notes.json.gz").read_bytes()))

    def sidecar(self, **env: str) -> ShiftedSidecar:
        """Its clock carries on from the backup's moment, or retention would depend on today's date."""
        return ShiftedSidecar(self.config, env=env, shift=self.notes["at"] - time.time())
