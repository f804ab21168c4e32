"""Reviews of warnings that settle, fire again or are gross breaks, through a real sidecar."""

import polars as pl
import pytest

from support.people import PEOPLE, posts, types
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.streams import Stream, changed, during

STREAM = Stream(features=2, cohorts=6)
REFERENCE, LIVE = STREAM.split(200, 80)
F0, W = pl.col("f0"), pl.col("w")


@pytest.fixture
def sidecar(tmp_path):
    REFERENCE.write_parquet(tmp_path / "reference.parquet")
    model = {
        "name": "plant",
        "reference": str(tmp_path / "reference.parquet"),
        "timestamp": "t",
        "window": "1h",
        "cohorts": ["site"],
        "features": {"f0": "numeric", "f1": "numeric"},
    }
    with run_sidecar(write_config(tmp_path, model), env=PEOPLE) as running:
        yield running


def send(sidecar, live, first, end):
    """The last window stays open."""
    sidecar.post("plant", live.filter(first <= W, end > W).to_dicts())
    sidecar.wait_for("daews_windows_closed_total", end - 1)


def firing(sidecar):
    warnings = sidecar.get("/api/v1/warnings", state="open")
    return [each for each in warnings if each["firing"] and each["firing"][-1][1] is None]


def review(sidecar, id, decision):
    return posts(sidecar, "reviewer", f"warnings/{id}/reviews", decision=decision)


def isolate(sidecar, id):
    return posts(sidecar, "approver", f"warnings/{id}/actions", action="isolate").raise_for_status().json()


def page_of(sidecar, id):
    return sidecar.http.get(f"/warnings/{id}").raise_for_status().text


def test_a_data_issue_does_not_hide_that_the_fault_has_spread(sidecar):
    live = changed(LIVE, during(3, 99, "s0"), f0=pl.when(pl.col("id") // 6 % 10 >= 7).then(F0))
    for site in ("s1", "s2"):
        live = changed(live, during(9, 99, site), f0=pl.lit(None))
    send(sidecar, live, 0, 7)
    (warning,) = firing(sidecar)
    id = warning["id"]
    review(sidecar, id, "data_issue").raise_for_status()
    assert isolate(sidecar, id)["cohorts"] == ["site=s0"]
    send(sidecar, live, 7, 9)
    sidecar.wait_for("daews_episode_dismissed", 1, episode=id)

    send(sidecar, live, 9, 16)
    (again,) = firing(sidecar)
    sites = ["site=s0", "site=s1", "site=s2"]
    assert (again["id"], len(again["firing"]), sorted(again["cohorts"])) == (id, 2, sites)
    eventually(lambda: sidecar.value("daews_episode_dismissed") is None, "the data issue to lapse")
    assert "because it has spread" in page_of(sidecar, id)
    assert "firing again because it has spread" in types(sidecar, "viewer", "warning", "list").stdout
    assert sorted(isolate(sidecar, id)["cohorts"]) == sites
    assert isolate(sidecar, id)["id"] == isolate(sidecar, id)["id"]


def test_confirming_a_settled_warning_fires_it_for_good(sidecar):
    live = changed(LIVE, during(3, 99, "s0"), f0=F0 + 1.5)
    send(sidecar, live, 0, 45)
    (warning,) = sidecar.get("/api/v1/warnings", min_level=2)
    id = warning["id"]
    assert not firing(sidecar)
    assert "It settled on" in page_of(sidecar, id)
    history = [each["detail"] for each in sidecar.get("/api/v1/audit", subject=id)]
    assert sum("notification" in each for each in history) == sum("settled" in each for each in history) == 1
    assert len(history) <= 4

    review(sidecar, id, "confirm").raise_for_status()
    (confirmed,) = eventually(lambda: firing(sidecar), "the confirmed warning to fire")
    assert (confirmed["level"], len(confirmed["firing"])) == (3, 2)
    send(sidecar, live, 45, 80)
    assert [each["firing"] for each in firing(sidecar)] == [confirmed["firing"]]
    assert sidecar.value("daews_episode_settled", episode=id) is None


def test_a_unit_that_was_changed_on_purpose_can_be_accepted(sidecar):
    live = changed(LIVE, during(5, 99), f0=100 * F0)
    send(sidecar, live, 0, 20)
    (warning,) = firing(sidecar)
    id = warning["id"]
    assert (warning["diagnosis"], warning["record"]) == ("schema", None)
    assert "changed on purpose" in page_of(sidecar, id)
    assert review(sidecar, id, "confirm").status_code == 409
    review(sidecar, id, "accept").raise_for_status()
    path = "models/plant/references/2"
    eventually(lambda: sidecar.get(f"/api/v1/{path}")["state"] == "proposed", "the proposal")
    posts(sidecar, "approver", f"{path}/approval").raise_for_status()
    sidecar.wait_for("daews_episode_ended", 1, episode=id, resolution="reset")
    send(sidecar, live, 20, 50)
    assert not sidecar.get("/api/v1/warnings", state="open", min_level=2)
