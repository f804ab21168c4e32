"""Writes tests/store/formats/NAME from a real sidecar's run: `python tests/make_store_fixture.py [NAME]`.

NAME is the tables' revision by default. If only checkpoints or documents have a new version, add a number, as
in 0005.2. Once a format is released, its folder never changes. Needs the extra `train`.
"""

import gzip
import json
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import polars as pl
from onnx import helper

from daews.encoders.classes import CLASSES
from daews.encoders.inputs import INPUTS
from daews.encoders.weights import CARD, shipped
from daews.store.database import Store
from daews.store.journal import kafka_offsets, unscored_answers
from daews.store.schema import tables
from support.formats import FORMATS, shown
from support.on_call import Visitor
from support.rollouts import HOUR, inputs, routed, scored
from support.senders import send_event
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually

CLOSED, LABELLED = 24, 20  # windows
SHOP = {
    "name": "shop",
    "reference": "reference.parquet",
    "timestamp": "t",
    "id": "id",
    "window": "1h",
    "false_alert_every": "100h",
    "bins": 8,
    "cohorts": ["site"],
    "device": "unit",
    "version": "release",
    "features": {"x": "numeric", "site_kind": "categorical"},
    "prediction": {"column": "p", "task": "binary"},
    "label": "y",
}
NIGHTLY = {"name": "nightly", "window": "batch", "features": {"x": "numeric"}}
PAIRED = NIGHTLY | {"name": "paired", "window": "1h", "kserve": {"pair_within": "5m"}}
PAIRED |= {"prediction": {"column": "p", "task": "binary"}}


def traffic(first: int, end: int, seed: int) -> pl.DataFrame:
    """From hour 8, `x` drifts at one site. From hour 16, a second release has a share."""
    rows = routed(inputs(first, end, seed, rows=60), ("twin", (HOUR >= 16) & (pl.col("luck") < 0.4)))
    rows = scored(rows).with_columns(pl.col("x") + 3 * ((HOUR >= 8) & (pl.col("site") == "north")))
    return rows.select(
        *("id", "t", "hour", "site", "release", "y", pl.col("x", "p").round(2)),
        unit=pl.format("unit-{}", pl.col("id") % 4),
        site_kind=pl.when(pl.col("z") > 0).then(pl.lit("mall")).otherwise(pl.lit("street")),
    )


def small_encoders() -> bytes:
    """With the inputs and outputs of trained ones, which would be most of the fixture."""
    constants = {"odds_of": np.zeros(len(INPUTS)), "logits_of": np.zeros((len(INPUTS), len(CLASSES)))}
    nodes = [helper.make_node("ReduceMean", ["horizons"], ["mean"], axes=[1], keepdims=0)]
    nodes += [helper.make_node("MatMul", ["mean", f"{name}_of"], [name]) for name in ("odds", "logits")]
    horizons, *outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        for name in ("horizons", "odds", "logits")
    )
    tensors = [onnx.numpy_helper.from_array(each.astype("f4"), name) for name, each in constants.items()]
    graph = helper.make_graph(nodes, "flat", [horizons], outputs, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    card = shipped().card.model_copy(update={"origin": "untrained", "measured": {}})
    helper.set_model_props(model, {CARD: card.model_dump_json()})
    return model.SerializeToString()


def make(work: Path, out: Path) -> None:
    config = write_config(work, SHOP, NIGHTLY, PAIRED)

    def daews(*arguments: object) -> str:
        done = run_daews(*map(str, arguments), "--config", config, env={"LOGNAME": "operator"})
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def ask(role: str, path: str, method: str = "POST", **options):
        headers = {"Authorization": f"Bearer {tokens[role]}", **options.pop("headers", {})}
        answer = sidecar.http.request(method, f"/api/v1/{path}", headers=headers, **options)
        assert answer.is_success, answer.text
        return answer.json()

    traffic(-60, 0, seed=99).write_parquet(work / "reference.parquet")
    rows, reason = traffic(0, CLOSED + 4, seed=1), {"reason": "for the fixture"}
    tokens = {role: daews("token", "create", role, "--role", role) for role in ("reviewer", "approver")}
    (work / "encoders.onnx").write_bytes(small_encoders())
    with run_sidecar(config) as sidecar:
        newer = traffic(-60, 0, seed=98).write_csv()
        csv = {"Content-Type": "text/csv"}
        ask("reviewer", "models/shop/references/file", "PUT", content=newer, params=reason, headers=csv)
        ask("approver", "models/shop/references/2/approval", json=reason)
        sidecar.wait_for("daews_reference_version", 2, model="shop")
        days = {"from": "2023-11-20", "until": "2023-11-21"}  # after the rows
        ask("reviewer", "models/shop/pauses", json=reason | days)

        sidecar.post("shop", rows.filter(HOUR <= CLOSED).drop("y").to_dicts(), key="the-last-batch")
        sidecar.wait_for("daews_windows_closed_total", CLOSED, model="shop")
        labels = [*rows.filter(HOUR < LABELLED).select("id", "y").to_dicts(), {"id": -1, "y": 1}]
        sidecar.http.post("/api/v1/models/shop/labels", json=labels).raise_for_status()
        sidecar.wait_for("daews_layer_windows_closed_total", LABELLED, model="shop", layer="outcome")
        found = sidecar.get("/api/v1/warnings", state="open", kind="drift", min_level=2)
        warning = next(each["id"] for each in found if "x" in each["features"])
        ask("reviewer", f"warnings/{warning}/reviews", json=reason | {"decision": "confirm"})
        ask("reviewer", f"warnings/{warning}/validations", json={"passed": True, "summary": "it holds"})
        ask("approver", f"warnings/{warning}/actions", json=reason | {"action": "abstain"})

        sidecar.post("nightly", [{"x": number} for number in range(30)])
        flushed = sidecar.http.post("/api/v1/models/nightly/flush?wait=60").json()
        daews("encoders", "propose", work / "encoders.onnx", "--model", "shop")
        send_event(sidecar, "paired", "request", "waiting", {"instances": [[1], [2]]})
        with Visitor(sidecar) as visitor:
            visitor.sign_in(tokens["reviewer"])
            cookies = dict(visitor.cookies)
        with closing(Store(f"sqlite:///{work}/daews.db")) as store:  # only a text model would write this
            unscored_answers.record(store, "a-process", {"nightly": 1}, time.time_ns() // 1000, 0)
            with store.writing() as connection:  # and only a model with a topic this
                kafka_offsets.write(connection, [kafka_offsets.Partition("paired", "t", "id", 0, 5, 7, 1, 2)])

        def settled() -> dict | None:
            before = shown(sidecar)
            time.sleep(2)
            daews("backup", out / "backup.gz", "--force")
            return before if json.dumps(before) == json.dumps(shown(sidecar)) else None

        notes = {"shown": eventually(settled, "the sidecar to come to rest"), "at": time.time()}
    notes |= {"tokens": tokens, "cookies": cookies, "warning": warning, "flushed": flushed}
    notes |= {"closed": CLOSED, "labelled": LABELLED}
    (out / "notes.json.gz").write_bytes(gzip.compress(json.dumps(notes).encode()))
    rows.write_parquet(out / "rows.parquet")
    for name in ("daews.yaml", "reference.parquet"):
        shutil.copy(work / name, out)


if __name__ == "__main__":
    target = FORMATS / (sys.argv[1] if len(sys.argv) > 1 else tables.REVISION)
    if target.exists():
        raise SystemExit(f"{target} exists; a released format's fixture is never written again")
    with TemporaryDirectory() as work, TemporaryDirectory() as made:
        make(Path(work), Path(made))
        target.mkdir()
        for file in sorted(Path(made).iterdir()):
            print(f"{shutil.copyfile(file, target / file.name)}: {file.stat().st_size:,} bytes")
