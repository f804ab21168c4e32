"""Someone merges another reference file. Nothing changes until a named person approves it."""

import polars as pl

from support.outcomes import HOUR, labelled_model, traffic
from support.people import PEOPLE, audited, posts, types, versions
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually

REFERENCES = "models/shop/references"


def in_the_new_world(rows):
    """`hidden` has moved, and every label is the other one."""
    return rows.with_columns(pl.col("hidden") + 2, y=1 - pl.col("y"))


def test_a_changed_file_waits_for_an_approver_and_a_ci_job_can_only_propose(tmp_path):
    model, file = labelled_model(tmp_path, "binary"), tmp_path / "reference.parquet"
    config, original = write_config(tmp_path, model), pl.read_parquet(file)
    live = in_the_new_world(traffic("binary", 30, seed=1))

    with run_sidecar(config, env=PEOPLE) as sidecar:

        def send(first, end):
            sidecar.post("shop", live.filter(HOUR.is_between(first, end, closed="left")).to_dicts())
            sidecar.wait_for("daews_layer_windows_closed_total", end - 1, layer="outcome")

        def warnings():
            found = sidecar.get("/api/v1/warnings", state="open", min_level=2)
            return {each["id"]: each["layers"][0] for each in found}

        send(0, 9)
        raised = warnings()
        assert set(raised.values()) == {"observable", "outcome"}

        # The quickest way to silence them is to overwrite the file. The old one is gone.
        sidecar.kill()
        in_the_new_world(original).write_parquet(file)
        told = " ".join(run_daews("check", "--config", config).stdout.split())
        assert (
            "becomes a proposal. Until a named person approves it, reference version 1 stays in force" in told
        )
        assert "reset" not in told
        sidecar.start()
        assert versions(sidecar, "shop") == [("config", "active"), ("config", "proposed")]
        assert sidecar.value("daews_references_awaiting_approval") == 1
        send(9, 13)
        assert warnings().items() >= raised.items()

        # Changing the columns as well is no way around it: those that are left keep the old reference.
        write_config(tmp_path, model | {"features": model["features"] | {"luck": "numeric"}})
        eventually(lambda: len(versions(sidecar, "shop")) == 3, "the reload")
        assert versions(sidecar, "shop")[1:] == [("config", "withdrawn"), ("config", "proposed")]
        send(13, 20)
        assert set(warnings().values()) == {"observable", "outcome"}
        assert sidecar.value("daews_feature_unscored", cohort="all", feature="luck") == 1

        assert posts(sidecar, "approver", f"{REFERENCES}/3/approval").json()["approved_by"] == "the-approver"
        eventually(lambda: not warnings(), "both layers to take the new file")
        assert {sidecar.get(f"/api/v1/warnings/{id}")["resolution"] for id in raised} == {"reset"}
        send(20, 30)
        assert not warnings()
        assert sidecar.value("daews_feature_score", cohort="all", feature="luck") is not None

        # A CI job proposes the next one, twice as its runner is retried, and can do nothing else.
        original.write_parquet(built := tmp_path / "built.parquet")
        for _ in range(2):
            done = types(
                sidecar, "proposer", "reference", "propose", "shop", "--file", built, "--reason", "v8"
            )
            assert (done.returncode, done.stdout[:19]) == (0, "version 4  proposed"), done.stderr
        for path in (f"{REFERENCES}/4/approval", f"{REFERENCES}/1/rollback", "models/shop/pauses"):
            assert posts(sidecar, "proposer", path).status_code == 403
        original.with_columns(x=pl.when(pl.col("luck") < 0.5).then("x")).write_parquet(built)
        done = types(sidecar, "proposer", "reference", "propose", "shop", "--file", built, "--reason", "v9")
        assert done.returncode == 1 and "FAIL  quality" in done.stdout
        assert versions(sidecar, "shop")[2:] == [
            ("config", "active"),
            ("file", "withdrawn"),
            ("file", "proposed"),
        ]

        # A file that was turned down is not proposed again at every start.
        original.write_parquet(file)
        eventually(lambda: len(versions(sidecar, "shop")) == 6, "the reload")
        assert posts(sidecar, "reviewer", f"{REFERENCES}/6/withdrawal").is_success
        sidecar.kill()
        sidecar.start()
        assert versions(sidecar, "shop")[5:] == [("config", "withdrawn")]
        assert sidecar.value("daews_reference_version") == 3
        in_force = [each for each in audited(sidecar, "reference.") if each[0] in ("loaded", "approved")]
        assert in_force == [("loaded", "daews"), ("approved", "the-approver")]
