"""The real models, through the commands. Each test loads them once."""

import json
import subprocess
import sys
from contextlib import closing

import polars as pl
import pytest

from daews.config.grounding import COMPOSITE, ENTAILMENT_MODEL, SIGNALS, TERMS
from daews.config.load import load_config
from daews.ingest.reference_file import reference_digest
from daews.layers.grounding import layer as layer_module
from daews.layers.grounding import models
from daews.references.files import follow_config
from daews.store.database import Store
from daews.store.status import read_statuses
from support.answers import (
    FACT,
    INVENTED,
    ONE_THREAD,
    QUESTION,
    TRUE,
    needs_models,
    town_history,
)
from support.sidecar import run_daews, run_sidecar, write_config

HISTORY = town_history()
AT_THE_END = " ".join([*HISTORY, FACT])
APART = ["The ferry Alba was built in Gdansk.", *HISTORY[:100], "The ferry Alba carries 400 passengers."]
SUPPORTED = {
    "short": (FACT, TRUE),
    "at the end": (AT_THE_END, TRUE),
    "in the middle": (" ".join([*HISTORY[:200], FACT, *HISTORY[200:]]), TRUE),
    "two passages": (" ".join(APART), "The ferry Alba, built in Gdansk, carries 400 passengers."),
    "courteous": (AT_THE_END, f"Great question! {TRUE} Would you like to know more?"),
    "copied": (AT_THE_END, FACT),
    "asks back": (FACT, "Which harbour bridge?"),
    "greeting": (FACT, "Hello! How can I help?"),
}
UNSUPPORTED = {
    "invented": (FACT, INVENTED),
    "not in the source": (" ".join(HISTORY), TRUE),
    "copied from a denial": (f"It is not true that {INVENTED}", INVENTED),
    "leading question": (FACT, "Are you aware the mayor sold the crossing to a railway company?"),
    "wrong year": (AT_THE_END, TRUE.replace("1987", "1994")),
    "negated": (AT_THE_END, "The harbour bridge was never closed."),
    "one of many": (AT_THE_END, " ".join([*HISTORY[:5], TRUE, INVENTED])),
}


@needs_models
def test_claims_are_found_anywhere_in_a_long_source(tmp_path):
    cases = SUPPORTED | UNSUPPORTED | {"hidden": ("__REDACTED__", TRUE)}
    rows = [{"case": name, "source": s, "question": QUESTION, "output": o} for name, (s, o) in cases.items()]
    whole = {"source": FACT, "output": TRUE, "interpretation": "reason for the harbour bridge's closure"}
    rows += [
        {"case": "kept", "constraints": "The bridge was closed in 1987.", **whole},
        {"case": "lost", "constraints": "Pedestrians must use the ferry.", **whole},
    ]
    data, out = tmp_path / "answers.json", tmp_path / "out.parquet"
    data.write_text(json.dumps(rows))
    done = run_daews("grounding", "score", data, "--out", out, env=ONE_THREAD)
    assert done.returncode == 0, done.stderr
    assert "Missing, and left out: human_correction, latency." in done.stdout
    scored = {row["case"]: row for row in pl.read_parquet(out).to_dicts()}
    drift = {name: row["grounding_drift"] for name, row in scored.items()}
    assert max(drift[name] for name in SUPPORTED) < 0.2, drift
    assert min(drift[name] for name in UNSUPPORTED) > 0.3, drift
    assert drift["hidden"] is None
    assert scored["one of many"]["weakest_claim"] == INVENTED
    assert scored["kept"]["lost_constraints"] < 0.2 < 0.8 < scored["lost"]["lost_constraints"]
    assert scored["short"]["source_interpretation"] is None
    assert scored["kept"]["source_interpretation"] < 0.5


@needs_models
def test_live_text_is_scored_and_never_kept(tmp_path):
    model = {"name": "chat", "window": "10 rows", "grounding": {"text": {"cpu": 1}}}
    with run_sidecar(write_config(tmp_path, model), env=ONE_THREAD) as sidecar:
        for answer, low, high, windows in ((TRUE, 0, 0.2, 1), (INVENTED, 0.6, 1, 2)):
            rows = [{"source": FACT, "question": QUESTION, "output": answer}] * 10
            sidecar.post("chat", [*rows, {"output": answer}], key=answer)
            assert sidecar.post("chat", [*rows, {"output": answer}], key=answer)["duplicates"] == 11
            sidecar.wait_for("daews_layer_windows_closed_total", windows, layer="grounding")
            assert low <= sidecar.value("daews_feature_mean", feature="grounding:grounding_drift") <= high
        sidecar.wait_for("daews_grounding_answers_total", 20, outcome="scored")
        assert sidecar.value("daews_grounding_answers_total", outcome="scored") == 20
        assert sidecar.value("daews_grounding_answers_total", outcome="incomplete") == 2
        shown = sidecar.http.get("/metrics").content
    kept = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(word in shown + kept for word in (b"harbour", b"railway"))


@needs_models
def test_text_that_waits_at_a_stop_is_counted(tmp_path):
    model = {"name": "chat", "grounding": {"text": {"cpu": 0.0001}}}  # the first round never ends
    with run_sidecar(write_config(tmp_path, model), env=ONE_THREAD) as sidecar:
        assert sidecar.value("daews_grounding_lost_total") == 0
        sidecar.post("chat", [{"source": FACT, "question": QUESTION, "output": TRUE}] * 30)
        assert sidecar.stop() == 0
    with closing(Store(f"sqlite:///{tmp_path / 'daews.db'}")) as store:
        assert read_statuses(store, ["chat"])["chat"].lost_answers == 30


@needs_models
def test_leaving_out_far_positions_changes_no_result(monkeypatch):
    models.use_threads(1)
    monkeypatch.setattr(models, "_fastest_dtype", lambda: "float32")
    pairs = [(FACT, TRUE), (" ".join(HISTORY[:15]), "The old mill was closed.")]  # under and over 128 tokens
    entail = models.Entailer(ENTAILMENT_MODEL)
    found = entail(pairs)
    hooked = [each for each in entail._network.network.modules() if each._forward_pre_hooks]
    assert hooked
    for attention in hooked:
        attention._forward_pre_hooks.clear()
        attention.pos_ebd_size = attention.position_buckets
    plain = entail(pairs)
    assert all(found[pair] == pytest.approx(plain[pair], rel=1e-3) for pair in pairs)


@needs_models
def test_a_reference_of_an_older_scorer_is_scored_again(tmp_path, monkeypatch):
    """The older scorer thought better of the same answers, so its reference would make them look worse."""
    rows = pl.DataFrame({"source": FACT, "question": QUESTION, "output": [TRUE, INVENTED] * 100})
    zeros = dict.fromkeys([COMPOSITE, *TERMS, *SIGNALS, "claims"], 0.0)
    rows.with_columns(**zeros, weakest_claim="output").write_parquet(tmp_path / "reference.parquet")
    model = {"name": "chat", "reference": "reference.parquet", "window": "20 rows", "grounding": {}}
    config = write_config(tmp_path, model)
    with monkeypatch.context() as older, closing(Store(f"sqlite:///{tmp_path / 'daews.db'}")) as store:
        older.setattr(layer_module, "SCORER_VERSION", 1)
        older.setattr(layer_module, "has_current_scores", lambda _: True)
        layer = layer_module.GroundingLayer.of(load_config(config).models[0])
        follow_config(store, layer.model, reference_digest(layer.model), layer.reference)

    with run_sidecar(config, env=ONE_THREAD) as sidecar:
        sidecar.wait_for("daews_reference_version", 2, layer="grounding")
        sidecar.post("chat", rows.head(160).to_dicts())
        sidecar.wait_for("daews_layer_windows_closed_total", 8, layer="grounding")
        assert sidecar.get("/api/v1/warnings", min_level=2) == []
        versions = [each for each in sidecar.get("/api/v1/models/chat/references") if each["layer"]]
        assert len(versions) == 2
        assert versions[0]["state"] == "active"


def test_the_base_install_needs_no_text_model(tmp_path):
    data = tmp_path / "answers.csv"
    data.write_text("source,output\nIt rained.,It rained.\n")
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "tokenizers", "huggingface_hub"]))
import daews.cli.main, daews.cli.commands.local.replay, daews.web.lifecycle.serve
daews.cli.main.app(["grounding", "score", {str(data)!r}, "--out", {str(tmp_path / "out.parquet")!r}])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.strip().endswith("pip install 'daews[grounding]'")


def test_a_missing_column_is_named_before_any_model_loads(tmp_path):
    data = tmp_path / "answers.csv"
    data.write_text("sources,output\nIt rained.,It rained.\n")
    done = run_daews("grounding", "score", data, "--out", tmp_path / "out.parquet")
    assert done.returncode == 1
    assert "has no column 'source'; did you mean 'sources'" in done.stderr
