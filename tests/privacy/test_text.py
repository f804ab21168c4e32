"""No word of a text feature is stored or shown, whichever way it comes and whatever it raises."""

import json

import polars as pl

from support.senders import logs_protobuf, send_event
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually
from support.texts import chat_model, prompts

CANARY = "zanzibarcanary"


def test_a_canary_is_in_no_store_page_metric_log_or_report(tmp_path):
    model = chat_model(tmp_path) | {"prediction": {"column": "p", "task": "binary"}, "window": "40 rows"}
    marked = pl.col("prompt") + f" {CANARY}", (pl.col("t") % 97 / 97).alias("p")
    pl.read_parquet(model["reference"]).with_columns(marked).write_parquet(model["reference"])
    rows = prompts(12, 1).with_columns(pl.col("prompt").str.head(24)).with_columns(marked)
    rows.write_parquet(tmp_path / "rows.parquet")
    kept, one = tmp_path / "kept", {"t": rows["t"][-1], "prompt": f"my name is {CANARY}"}
    kept.mkdir()
    config = write_config(kept, model)
    with run_sidecar(config) as sidecar:
        shown = [
            sidecar.post("chat", [*rows.to_dicts(), one | {"prompt": {CANARY: CANARY}}, one | {"t": "?"}])
        ]
        sidecar.post("chat", one)
        protobuf = {"Content-Type": "application/x-protobuf"}
        assert sidecar.http.post(
            "/v1/logs", content=logs_protobuf([one], "chat"), headers=protobuf
        ).is_success
        send_event(sidecar, "chat", "request", "waits for its response", {"instances": [one]})
        warning, *_ = eventually(lambda: sidecar.get("/api/v1/warnings", min_level=2, kind="drift"), "drift")
        assert "prompt (length)" in warning["features"]
        pages = (f"/api/v1/warnings/{warning['id']}", f"/warnings/{warning['id']}", "/metrics")
        shown += [sidecar.http.get(page).raise_for_status().text for page in pages]
    replay = run_daews("replay", tmp_path / "rows.parquet", "--config", config, "--out", kept / "report")
    assert "prompt (length)" in replay.stdout
    assert CANARY not in json.dumps(shown) + replay.stdout + replay.stderr
    files = {path.name: path.read_bytes() for path in kept.rglob("*") if path.is_file()}
    assert b'"value:prompt (length)":[25.0]' in b"".join(files.values())  # the KServe request that waits
    assert [name for name, content in files.items() if CANARY.encode() in content] == []
