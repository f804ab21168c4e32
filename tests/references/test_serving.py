"""Versions of references, through real sidecars."""

import polars as pl

from support.postgres import run_postgres
from support.sidecar import Sidecar, run_daews, run_sidecar, run_sidecars, write_config
from support.stack import eventually
from support.traffic import hourly_model, hourly_rows

ROLES = ("viewer", "reviewer", "approver")
TOKENS = {"DAEWS_TOKENS": ",".join(f"a-{role}:{role}:{role * 4}" for role in ROLES)}
KEY = {"DAEWS_SENSITIVE_KEY": "a key for this test alone"}
PATH = "/api/v1/models/plant/references"
WHY = {"reason": "the new kiln"}


def post(sidecar, role, path, body=WHY):
    return sidecar.http.post(path, json=body, headers={"Authorization": f"Bearer {role * 4}"})


def send(sidecar, first, end, shift=0.0):
    """The last hour stays open."""
    sidecar.post("plant", hourly_rows(range(first, end), shift=shift))
    sidecar.wait_for("daews_windows_closed_total", end - 1)


def reaches(sidecar, number, state):
    def found():
        answer = sidecar.http.get(f"{PATH}/{number}").json()
        return answer.get("state") == state and answer

    return eventually(found, f"version {number} to be {state}")


def warnings(sidecar):
    return sidecar.get("/api/v1/warnings", state="open", min_level=2)


def test_an_accepted_regime_is_scored_on_every_replica_and_can_be_rolled_back(tmp_path):
    config = write_config(tmp_path, hourly_model(tmp_path))
    with run_postgres() as postgres:
        env = TOKENS | {"DAEWS_STORE": postgres.new_database()}
        with run_sidecars(Sidecar(config, env=env), Sidecar(config, env=env)) as replicas:
            eventually(lambda: sum(each.value("daews_closer") for each in replicas) == 1, "one closer")
            other, processor = sorted(replicas, key=lambda each: each.value("daews_closer"))
            send(other, 0, 5)
            send(other, 5, 11, shift=8)
            (warning,) = warnings(other)
            assert warning["record"]["reference_version"] == 1

            review = {"decision": "accept", **WHY}
            assert post(other, "reviewer", f"/api/v1/warnings/{warning['id']}/reviews", review).is_success
            eventually(lambda: other.get(f"{PATH}/2")["checks"], "the first checks")
            early = post(other, "approver", f"{PATH}/2/approval")
            assert early.status_code == 409
            assert "of the 10 windows" in early.json()["detail"]

            send(other, 11, 20, shift=8)
            proposal = reaches(other, 2, "proposed")
            assert [check["passed"] for check in proposal["checks"]] == [True] * 3
            assert (proposal["differences"][0]["cohort"], proposal["differences"][0]["feature"]) == (
                "site=north",
                "x",
            )
            assert post(other, "reviewer", f"{PATH}/2/approval").status_code == 403
            assert other.http.post(f"{PATH}/2/approval", json=WHY).status_code == 401
            assert warnings(other)

            processor.kill()
            assert post(other, "approver", f"{PATH}/2/approval").json()["approved_by"] == "a-approver"
            other.wait_for("daews_reference_version", 2)
            send(other, 20, 36, shift=8)
            assert not warnings(other)
            assert other.value("daews_level", layer="observable") == 0
            assert other.value("daews_reference_anchor_distance", cohort="site=north", feature="x") > 0.9

            send(other, 36, 44, shift=9)  # far beyond the first reference's range, and still seen
            (further,) = warnings(other)
            assert (further["cohorts"][0], further["record"]["reference_version"]) == ("site=north", 2)

            assert post(other, "approver", f"{PATH}/1/rollback").json()["restores"] == 1
            other.wait_for("daews_reference_version", 3)
            send(other, 44, 54)
            assert not warnings(other)
            events = [each["event"] for each in reversed(other.get("/api/v1/audit"))]
            assert [each.removeprefix("reference.") for each in events if each.startswith("reference.")] == [
                *("loaded", "requested", "refused", "proposed", "approved", "rolled_back"),
            ]


def test_a_model_without_a_file_learns_a_reference_and_a_file_can_follow(tmp_path):
    model = hourly_model(tmp_path) | {"sensitive": ["id", "unit", "mode"]}
    file = model.pop("reference")
    config = write_config(tmp_path, model)
    assert "no store yet" in run_daews("check", "--config", config, env=KEY).stdout
    assert not list(tmp_path.glob("daews.db*"))

    with run_sidecar(config, env=TOKENS | KEY) as sidecar:

        def cli(role, *arguments):
            return run_daews(
                "reference", *arguments, "--url", f"http://{sidecar.address}", env={"DAEWS_TOKEN": role * 4}
            )

        send(sidecar, 0, 75)
        sidecar.wait_for("daews_references_awaiting_approval", 1)
        assert sidecar.value("daews_window_score", layer="observable") is None
        assert "active" in cli("approver", "approve", "plant", "1", "--reason", "looks right").stdout
        sidecar.kill()
        sidecar.start()
        send(sidecar, 75, 85, shift=2)
        assert warnings(sidecar)[0]["cohorts"][0] == "site=north"

        proposed = cli("approver", "propose", "plant", "--file", file, "--reason", "longer")
        assert proposed.stdout.count("pass") == 3, proposed.stderr
        assert "another person" in post(sidecar, "approver", f"{PATH}/2/approval").json()["detail"]
        assert sidecar.get(f"{PATH}/1/comparison", against=2)[0]["distance"] < 0.1
        shown = sidecar.http.get("/metrics").text + str(sidecar.get("/api/v1/warnings"))

        sidecar.kill()
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("daews.db*"))
        assert b"north" in stored
        for secret in ("unit-1", "manual", "row-90"):
            assert secret not in shown
            assert secret.encode() not in stored

        pl.read_parquet(file).write_parquet(tmp_path / "new.parquet")
        write_config(tmp_path, model | {"reference": "new.parquet"})
        told = run_daews("check", "--config", config, env=KEY).stdout
        assert "new.parquet becomes a proposal" in " ".join(told.split())
        sidecar.start()
        states = [(each["source"], each["state"]) for each in sidecar.get(PATH)]
        assert states == [("config", "proposed"), ("file", "proposed"), ("live", "active")]
