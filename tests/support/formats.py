"""Stores that a real sidecar wrote, one for each format, and what it showed of them."""

import gzip
import json
import re
import shutil
import time
from pathlib import Path

import pytest
import yaml

from daews.metrics import catalog
from support.faults import ShiftedSidecar
from support.sidecar import Sidecar

FORMATS = Path(__file__).parents[1] / "store/formats"
_OF_THE_PROCESS = {catalog.BUILD.name, catalog.STORE_INFO.name, catalog.GROUNDING_ANSWERS.name}
_OF_THE_LOAD = "daews_config_"
_NOT_OF_THE_ROWS = ("daews_last_close_", "daews_label_delay_", "daews_journal_bytes", "daews_audit_")
_WITHDRAWN = ("daews_feature_min{", "daews_feature_max{")
_SUMMARY_LABEL = re.compile(r', "summary": ".*"(?=}$)')
# The releases that wrote these had `encoders: inform` as the default, and other weights.
_OF_FIRST_ENCODERS = ("0005", "0005.2", "0007")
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
    audit = sidecar.get("/api/v1/audit", limit=1000)[::-1]
    return still_public({"gauges": gauges, "answers": answers, "audit": audit})


def still_public(recorded: dict) -> dict:
    """Without what /metrics has since withdrawn: single rows' values, and warnings' sentences."""
    gauges = {
        _SUMMARY_LABEL.sub("", series): value
        for series, value in recorded["gauges"].items()
        if not series.startswith(_WITHDRAWN)
    }
    return recorded | {"gauges": gauges}


def _of_the_rows(recorded: dict) -> dict:
    """Without the gauges that depend on the clock, or on the bytes in which rows and warnings are stored."""
    gauges = recorded["gauges"].items()
    return recorded | {
        "gauges": {key: value for key, value in gauges if not key.startswith(_NOT_OF_THE_ROWS)}
    }


def results(sidecar: Sidecar) -> dict:
    """What follows from the rows alone, whenever they are sent."""
    now = shown(sidecar)
    warnings = {each["id"]: each for each in now["answers"]["warnings"]}
    devices = now["answers"]["models/shop/devices"]
    return _of_the_rows({"gauges": now["gauges"], "warnings": warnings, "devices": devices})


def take_step(sidecar: Sidecar, requests: list[dict]) -> None:
    """Posts each group of bodies, and waits for the windows that it closes, by model and layer."""
    for group in requests:
        for path, body in group["posts"].items():
            answer = sidecar.http.post(f"/api/v1/models/{path}", json=body)
            assert answer.is_success and not answer.json()["rejected"], answer.text
        for model, layers in group["windows"].items():
            for layer, count in layers.items():
                if layer == "observable":
                    sidecar.wait_for("daews_windows_closed_total", count, model=model)
                else:
                    sidecar.wait_for("daews_layer_windows_closed_total", count, model=model, layer=layer)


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
    """A copy of a format's folder. `upgraded` takes the changelog's upgrade steps in its config."""

    def __init__(self, name: str, directory: Path, *, upgraded: bool = True) -> None:
        self.directory = Path(shutil.copytree(FORMATS / name, directory))
        self.config, self.backup = directory / "daews.yaml", directory / "backup.gz"
        self.notes = json.loads(gzip.decompress((directory / "notes.json.gz").read_bytes()))
        self.notes["shown"] = still_public(self.notes["shown"])
        for step in self.notes.get("steps", []):
            step["results"] = _of_the_rows(still_public(step["results"]))
        self._env = {}
        if upgraded and name.removesuffix("-all-layers") in _OF_FIRST_ENCODERS:
            config = yaml.safe_load(self.config.read_text())
            config["models"] = [{"encoders": "inform"} | model for model in config["models"]]
            self.config.write_text(yaml.safe_dump(config, sort_keys=False))
            self._env = {"SHIPPED_ENCODERS": str(FORMATS.with_name("encoders-until-0007.onnx"))}

    def sidecar(self, **env: str) -> ShiftedSidecar:
        """Its clock carries on from the backup's moment, or retention would depend on today's date."""
        return ShiftedSidecar(self.config, env=self._env | env, shift=self.notes["at"] - time.time())
