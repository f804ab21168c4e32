"""Unique values are planted in every role, and looked for in everything that leaves without a token."""

import gzip
import json
import re

import numpy as np
import polars as pl

from daews.stack.local import run_stack
from support.collector import run_collector
from support.formats import Stored
from support.reviews import ENVIRONMENT, bearer, open_target
from support.senders import event_headers
from support.sidecar import run_sidecar, run_sidecars, write_config
from support.stack import eventually
from support.traffic import HOUR_ZERO

SALARY, LABEL = 918_273_645, 564_738_291
CANARY = re.compile(rf"canary[\w@-]*|{SALARY}|{LABEL}")
HOURS = 12


def traffic(hours: range) -> pl.DataFrame:
    numbers = np.arange(hours.start * 120, hours.stop * 120)
    rng, count = np.random.default_rng(len(numbers)), len(numbers)
    predicted = rng.normal(50, 5, count)
    return pl.DataFrame(
        {
            "id": [f"canary-id{number}" for number in numbers],
            "time": HOUR_ZERO + 30 * numbers,
            "site": np.where(numbers % 2, "north", "south"),
            "unit": [f"unit-{each}" if each else "canary-device@example.org" for each in numbers % 12],
            "release": "v1",
            "email": [f"canary-known{each}@example.org" for each in rng.integers(4, size=count)],
            "job": np.where(numbers % 3000 == 0, "canary-rare", rng.choice(["cook", "nurse"], count)),
            "plan": rng.choice(["basic", "plus"], count),
            "salary": rng.normal(50_000, 5000, count),
            "x": rng.normal(size=count),
            "p": predicted,
            "rival": predicted + rng.normal(size=count),
            "y": predicted + rng.normal(size=count),
            "unwatched": "canary-unwatched",
        }
    )


def planted() -> list[dict]:
    rows = traffic(range(HOURS + 1)).to_dicts()
    for number, row in enumerate(rows):
        if row["email"].startswith(("canary-known0", "canary-known1")):
            row |= {"email": "canary-unseen@example.org"}
        if number % 3 == 0:
            row |= {"job": "canary-rare", "plan": "plus"}
        if row["unit"].startswith("canary"):
            row["x"] += 8
    rows[-125] |= {"site": "canary-cohort", "release": "canary-release", "salary": SALARY}
    rows[-125] |= {"p": 0, "rival": LABEL, "y": LABEL}
    rows[-130]["x"] = "canary-mistyped"
    return [*rows, rows[-1] | {"id": "canary-late", "time": "canary-time"}]


def found(text: str) -> set[str]:
    """Numbers are found however they are punctuated."""
    return set(CANARY.findall(re.sub(r"(?<=\d)[.,](?=\d)", "", text)))


def test_no_planted_value_leaves_without_a_token(tmp_path):
    traffic(range(-200, 0)).write_parquet(tmp_path / "reference.parquet")
    with run_collector() as collector, open_target() as target:
        model = {
            "name": "people",
            "reference": "reference.parquet",
            "timestamp": "time",
            "id": "id",
            "cohorts": ["site"],
            "device": "unit",
            "version": "release",
            "features": dict.fromkeys(["email", "job", "plan"], "categorical")
            | dict.fromkeys(["salary", "x"], "numeric"),
            "prediction": {"column": "p", "task": "regression", "redundant": "rival"},
            "label": "y",
            "boundaries": [{"quantity": "feature_max", "feature": "salary", "above": 1_000_000}],
            "review": {"webhooks": {"ci": {"url": target.url, "secret_env": "HOOK_SECRET"}}},
        }
        environment = ENVIRONMENT | collector.environment("http/protobuf")
        with (
            run_sidecar(write_config(tmp_path, model), "--require-token", env=environment) as sidecar,
            run_stack(tmp_path / "stack", [sidecar.address], 40, "250ms") as stack,
        ):
            http, feed, viewer = sidecar.http, bearer("feed"), bearer("watcher")
            http.post("/api/v1/models/people/rows", json=planted(), headers=feed).raise_for_status()
            for body in ('{"instances": [["canary-kserve"]]}', '{"canary-broken'):
                http.post("/kserve", content=body, headers=event_headers("people", "request", body) | feed)
            sidecar.wait_for("daews_windows_closed_total", HOURS)
            sidecar.wait_for("daews_layer_windows_closed_total", HOURS, layer="outcome")
            warnings = http.get("/api/v1/warnings", headers=viewer).json()
            (unseen,) = (
                each for each in warnings if each["kind"] == "quality" and "email" in each["features"]
            )
            (crossing,) = (each for each in warnings if each["level"] == 4)
            action = {"action": "isolate", "reason": "the addresses are new"}
            http.post(
                f"/api/v1/warnings/{unseen['id']}/actions", json=action, headers=bearer("approver")
            ).raise_for_status()

            def chat() -> str:
                return json.dumps([each.body for each in stack.notifications])

            eventually(lambda: unseen["id"] in chat() and crossing["id"] in chat(), "both notifications")
            eventually(lambda: target.requests, "the hand-off")
            eventually(lambda: crossing["id"] in str(collector.events()), "the events")
            eventually(lambda: "daews_performance" in str(collector.requests["metrics"][-1:]), "the gauges")

            paths = [*http.get("/openapi.json", headers=viewer).json()["paths"], "/", "/warnings/{id}"]
            paths = [re.sub("{.*?}", unseen["id"], each.replace("{model}", "people")) for each in paths]
            outputs = {path: http.get(path, follow_redirects=True).text for path in paths} | {
                "notifications": chat(),
                "webhook": str(target.requests),
                "events": str(collector.events()),
                "spans": str(collector.spans()),
                "gauges": str(collector.requests["metrics"][-1]),
                "log": sidecar.log,
            }
            assert "daews_episode_info" in outputs["/metrics"]
            assert {name: leaked for name, text in outputs.items() if (leaked := found(text))} == {}

            # What is not about one person is still said, and the rest is behind the token.
            assert "max is above the boundary of 1,000,000" in outputs["notifications"]
            assert sidecar.value("daews_feature_mean", cohort="site=north", feature="x") is not None
            assert sidecar.value("daews_performance", cohort="site=north", measure="mae") is not None
            assert sidecar.value("daews_device_effect", feature="x") > 1
            private = json.dumps([warnings, http.get("/api/v1/models/people/devices", headers=viewer).json()])
            assert found(private) >= {
                "canary-unseen@example",
                "canary-rare",
                "canary-device@example",
                str(SALARY),
            }
            assert "canary-unseen" in http.get(f"/warnings/{unseen['id']}", headers=viewer).text


def test_a_warning_stored_by_an_older_release_is_told_only_behind_the_token(tmp_path):
    stored = Stored("0005", tmp_path / "store")
    (stored.directory / "daews.db").write_bytes(gzip.decompress(stored.backup.read_bytes()))
    with run_sidecars(stored.sidecar()) as (sidecar,):
        warning = sidecar.get(f"/api/v1/warnings/{stored.notes['warning']}")
        assert "mean 2.61" in warning["summary"]
        assert sidecar.value("daews_episode_info", episode=warning["id"], cohort="site=north") == 1
        assert not re.search("mean 2.61|daews_feature_m(in|ax)", sidecar.http.get("/metrics").text)
