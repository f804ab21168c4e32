"""No way in leaves a sensitive value in the store, and all ways pseudonymise alike."""

import json
from hashlib import sha256

import pytest
from polars.testing import assert_frame_equal

from daews.config.schema import Model
from daews.ingest.formats.python_records import from_records
from daews.ingest.protocols.kserve import REQUEST, RESPONSE, EventReader, Half
from daews.ingest.protocols.kserve_join import join_halves
from daews.ingest.validation import validate_rows
from daews.store.schema.documents import KSERVE_HALF
from support.senders import PROTOBUF, logs_protobuf, send_event
from support.sidecar import run_daews, run_sidecar, write_config

FEATURES = {
    "illness": {"type": "categorical", "sensitive": True, "missing": ["unknown"]},
    "income": {"type": "numeric", "sensitive": True, "max": 987_000, "missing": [-999]},
    "x": "numeric",
}
MODEL = {
    "name": "ward",
    "id": "patient",
    "device": "monitor",
    "sensitive": ["patient", "monitor"],
    "features": FEATURES,
    "prediction": {"column": "p", "task": "binary"},
}
INPUTS = [["SECRET-flu", 986_543, 1], ["unknown", -999, 2], ["SECRET-gout", 987_654, 3], [7, "SECRET", 4]]


@pytest.mark.parametrize("features", [FEATURES, {}])
def test_kserve_events_give_the_batch_of_the_same_rows(features):
    model = Model.model_validate(MODEL | {"features": features})
    headers = {"ce-id": "SECRET-id", "ce-metadata": json.dumps({"monitor": ["SECRET-unit"]})}
    bodies = {REQUEST: {"instances": INPUTS if features else [[0]]}, RESPONSE: {"predictions": [0.5] * 4}}
    stored = [
        KSERVE_HALF.dump(EventReader(model).read(kind, json.dumps(body).encode(), headers)).encode()
        for kind, body in bodies.items()
    ]
    assert not any(secret in b"".join(stored) for secret in (b"SECRET", b"986543", b"987654"))
    (parsed,) = join_halves([tuple(KSERVE_HALF.load(Half, half) for half in stored)], model)
    rows = [
        dict(zip(FEATURES, row, strict=True), patient=f"SECRET-id/{at}", monitor="SECRET-unit", p=0.5)
        for at, row in enumerate(INPUTS)
    ]
    assert_frame_equal(
        validate_rows(parsed, model, 0).batch, validate_rows(from_records(rows), model, 0).batch
    )


def test_a_planted_secret_is_nowhere_in_the_store_and_labels_still_join(tmp_path):
    # The id is sensitive only by being a sensitive feature.
    features = FEATURES | {"patient": {"type": "categorical", "sensitive": True}}
    model = MODEL | {"sensitive": ["monitor"], "features": features, "label": "y", "window": "4 rows"}
    model |= {"min_rows": 2, "kserve": {"columns": list(FEATURES)}}
    model["grounding"] = {
        "scores": {"unsupported_claims": {"name": "x", "higher_is": "worse"}},
        "conversation": "patient",
    }
    config = write_config(tmp_path, model)
    refused = run_daews("serve", "--config", config, "--port", "0")
    assert (refused.returncode, "set DAEWS_SENSITIVE_KEY" in refused.stderr) == (1, True)

    def rows(way):
        row = {"illness": "SECRET-flu", "income": 986_543, "x": 0.5, "monitor": "SECRET-unit", "p": 0.5}
        return [row | {"patient": f"SECRET-{way}/{at}"} for at in range(4)]

    with run_sidecar(config, env={"DAEWS_SENSITIVE_KEY": "a key for this test alone"}) as sidecar:
        for name in ("SECRET-alone", "SECRET-kserve"):
            send_event(
                sidecar, "ward", "request", name, {"instances": INPUTS}, metadata={"monitor": "SECRET"}
            )
        send_event(sidecar, "ward", "response", "SECRET-kserve", {"predictions": [0.5] * 4})
        sidecar.post("ward", rows("rows"), key="SECRET-key")
        sidecar.http.post("/v1/logs", content=logs_protobuf(rows("otlp"), "ward"), headers=PROTOBUF)
        ids = [row["patient"] for way in ("kserve", "rows", "otlp", "orphan") for row in rows(way)]
        sidecar.http.post("/api/v1/models/ward/labels", json=[{"id": id, "label": 1} for id in ids])
        sidecar.wait_for("daews_labels_total", 12, result="joined")
        shown = sidecar.http.get("/metrics").content
    kept = shown + b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b'"veiled"' in kept  # a request that waited
    for secret in (b"SECRET", b"986543", sha256(b"SECRET-key").digest()[:16]):
        assert secret not in kept
