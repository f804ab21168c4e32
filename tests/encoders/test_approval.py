"""From reviewed warnings to fine-tuned encoders in force, as a team would go."""

from contextlib import closing

import polars as pl
import pytest

from daews.encoders.weights import Weights, shipped
from daews.store.database import Store
from support.people import PEOPLE, audited, posts, types
from support.reviews import store_episode
from support.sidecar import run_daews, run_sidecar, write_config
from support.streams import Stream, changed, during, run, warnings_of

pytest.importorskip("torch", reason="training needs the extra `train`")

STREAM = Stream(rows=40)
MODEL = {"name": "m", "timestamp": "t", "reference": "reference.parquet", "encoders": "inform"}
MODEL["features"] = dict.fromkeys(("f0", "f1", "f2"), "numeric")


def test_encoders_learn_from_reviews_and_serve_only_once_approved(tmp_path):
    # In this plant f0 drifts, and a wider spread of f1 is harmless.
    reference, live = STREAM.split(150, 400)
    for start in range(20, 400, 80):
        live = changed(live, during(start, start + 20), f0=pl.col("f0") + 1)
        live = changed(live, during(start + 40, start + 60), f1=pl.col("f1") * 2)
    reference.write_parquet(tmp_path / "reference.parquet")
    live.write_parquet(data := tmp_path / "live.parquet")
    config, out = write_config(tmp_path, MODEL), tmp_path / "tuned.onnx"
    warnings = warnings_of(run(STREAM.model(), reference, live))
    train = ("train", data, "--config", config, "--out", out, "--steps", "150", "--generated", "0")

    with run_sidecar(config, env=PEOPLE) as sidecar:
        with closing(Store(f"sqlite:///{tmp_path / 'daews.db'}")) as store:
            for each in warnings:
                store_episode(store, each.model_copy(update={"resolved_at": None}))
                decision = "confirm" if each.features[0] == "f0" else "dismiss"
                assert posts(sidecar, "reviewer", f"warnings/{each.id}/reviews", decision=decision).is_success
                store_episode(store, each)
        done = run_daews(*train)
        assert done.returncode == 0, done.stderr
        tuned = Weights(out.read_bytes())
        assert tuned.card.measured["brier"] < tuned.card.measured["brier_shipped"] / 2
        assert b"site-packages" not in tuned.content
        assert tuned.digest in run_daews("encoders", "propose", out, "--config", config).stdout

        def probability_after(first, end):
            sidecar.post("m", live.filter(during(first, end)).to_dicts())
            sidecar.wait_for("daews_windows_closed_total", end - 1)
            return sidecar.value("daews_warning_probability")

        path = f"models/m/encoders/{tuned.digest}/approval"
        assert posts(sidecar, "reviewer", path).status_code == 403
        assert posts(sidecar, "approver", "models/m/encoders/other/approval").status_code == 404
        assert probability_after(0, 72) > 0.75
        approved = types(sidecar, "approver", "encoders", "approve", "m", tuned.digest, "--reason", "better")
        assert f"{tuned.digest}  in force" in approved.stdout
        assert probability_after(72, 75) < 0.5
        assert posts(sidecar, "approver", "models/m/encoders/shipped/approval").json()[0]["in_force"] is False
        assert probability_after(75, 78) > 0.75
        assert [event for event, _ in audited(sidecar, "encoders.")] == ["proposed", "approved", "approved"]
    assert tuned.digest != shipped().digest
