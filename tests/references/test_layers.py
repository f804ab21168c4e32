"""What people decide about a model holds for its outcome and grounding layers too."""

from datetime import UTC, datetime

import polars as pl

from support.outcomes import HOUR, START, labelled_model, traffic
from support.people import PEOPLE, posts
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

LAYERS = {"observable", "outcome", "grounding"}


def test_a_pause_and_an_approval_reach_every_layer(tmp_path):
    model = labelled_model(
        tmp_path,
        "binary",
        grounding={"scores": {"unsupported_claims": {"name": "luck", "higher_is": "worse"}}},
    )
    file = tmp_path / "reference.parquet"
    # The input and the labels change in different sites, or the input's warning would carry the harm.
    site, y = pl.col("site"), pl.col("y")
    odd = traffic("binary", 9, seed=1).with_columns(
        pl.col("hidden") + 2 * (site == "north"),
        pl.col("luck").sqrt(),
        y=pl.when(site == "south").then(1 - y).otherwise(y),
    )

    with run_sidecar(write_config(tmp_path, model), env=PEOPLE) as sidecar:

        def layers(**filters):
            return {each["layers"][0] for each in sidecar.get("/api/v1/warnings", min_level=2, **filters)}

        sidecar.post("shop", odd.filter(HOUR < 9).to_dicts())
        eventually(lambda: layers(state="open") == LAYERS, "a warning of each layer")
        day = {"from": datetime.fromtimestamp(START, UTC).isoformat(), "for": "1d"}
        assert posts(sidecar, "reviewer", "models/shop/pauses", **day).is_success
        eventually(lambda: layers(resolution="paused") == LAYERS, "each to end as paused")
        assert not layers(state="open")

        sidecar.kill()
        pl.read_parquet(file).tail(80_000).write_parquet(file)
        sidecar.start()
        waiting = [
            each for each in sidecar.get("/api/v1/models/shop/references") if each["state"] == "proposed"
        ]
        assert {each["layer"] for each in waiting} == {None, "grounding"}
        assert posts(
            sidecar, "approver", f"models/shop/references/{waiting[0]['version']}/approval"
        ).is_success
        for each in waiting:
            sidecar.wait_for("daews_reference_version", each["version"], layer=each["layer"] or "observable")
