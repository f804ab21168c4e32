"""Accept, rollback and pause on PostgreSQL, and what Alertmanager sends about each."""

from datetime import UTC, datetime

from daews.stack.local import run_stack
from support.people import PEOPLE, notified, posts, versions
from support.postgres import run_postgres
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import HOUR_ZERO, hourly_model, hourly_rows

DRIFT, AWAITING = "DaewsEmergingDrift", "DaewsReferenceAwaitingApproval"
REFERENCES = "models/plant/references"


class Plant:
    def __init__(self, sidecar, stack):
        self.sidecar, self.stack, self.hour = sidecar, stack, 0

    def send(self, hours, shift):
        """Waits until the rules have read all but the last hour, which stays open."""
        self.sidecar.post("plant", hourly_rows(range(self.hour, self.hour + hours), shift=shift))
        self.hour += hours
        read = f"model:daews_windows_closed:newest == {self.hour - 1}"
        eventually(lambda: self.stack.query(read), f"Prometheus to read hour {self.hour}")

    def decide(self, role, path, **body):
        posts(self.sidecar, role, path, **body).raise_for_status()

    def told(self, alert, status, number=1):
        sent = eventually(lambda: notified(self.stack, alert, status)[number - 1 :], f"{alert} {status}")
        return sent[0]

    def assert_is_quiet(self):
        assert not self.sidecar.get("/api/v1/warnings", state="open", min_level=2)
        assert not self.stack.query("cohort:daews_level:max >= 2")


def an_accepted_change_ends_only_when_its_reference_is_approved(plant):
    plant.send(5, shift=0)
    plant.send(8, shift=3)
    firing = plant.told(DRIFT, "firing")
    assert (firing.labels["cohort"], "x: up by" in firing.annotations["description"]) == ("site=north", True)

    plant.decide("reviewer", f"warnings/{firing.labels['episode']}/reviews", decision="accept")
    plant.send(10, shift=3)
    assert "model plant" in plant.told(AWAITING, "firing").annotations["summary"].lower()
    assert not notified(plant.stack, DRIFT, "resolved")

    plant.decide("approver", f"{REFERENCES}/2/approval")
    ended = plant.told(DRIFT, "resolved")
    assert ended.labels == firing.labels
    assert "not as recovered" in ended.annotations["description"]
    plant.told(AWAITING, "resolved")
    plant.send(10, shift=3)
    plant.assert_is_quiet()


def a_rollback_brings_the_warning_back(plant):
    plant.decide("approver", f"{REFERENCES}/1/rollback")
    plant.sidecar.wait_for("daews_reference_version", 3)
    plant.send(8, shift=3)
    again = plant.told(DRIFT, "firing", 2)
    assert (again.labels["cohort"], "x: up by" in again.annotations["description"]) == ("site=north", True)
    assert again.labels["episode"] != plant.told(DRIFT, "firing").labels["episode"]


def a_pause_ends_it_and_keeps_quiet_until_it_is_over(plant):
    span = {
        "from": datetime.fromtimestamp(HOUR_ZERO + 3600 * (plant.hour - 10), UTC).isoformat(),
        "for": "20h",
    }
    plant.decide("reviewer", "models/plant/pauses", cohorts=["site=north"], **span)
    ended = plant.told(DRIFT, "resolved", 2)
    assert ended.annotations["description"].startswith("Ended as paused, not as recovered.")
    plant.send(10, shift=3)
    plant.assert_is_quiet()
    plant.send(8, shift=3)
    assert plant.told(DRIFT, "firing", 3).labels["cohort"] == "site=north"


def test_each_decision_is_told_once_and_as_what_it_is(tmp_path):
    with run_postgres() as postgres:
        config = write_config(tmp_path, hourly_model(tmp_path), store=postgres.new_database())
        with (
            run_sidecar(config, env=PEOPLE) as sidecar,
            run_stack(tmp_path / "stack", [sidecar.address], 100, "250ms") as stack,
        ):
            plant = Plant(sidecar, stack)
            an_accepted_change_ends_only_when_its_reference_is_approved(plant)
            a_rollback_brings_the_warning_back(plant)
            a_pause_ends_it_and_keeps_quiet_until_it_is_over(plant)
            assert [state for _, state in versions(sidecar, "plant")] == ["retired", "retired", "active"]

    sent = {}
    for each in stack.notifications:
        sent.setdefault(each.labels["alertname"], []).append(each.status)
    assert sent == {
        DRIFT: ["firing", "resolved", "firing", "resolved", "firing"],
        AWAITING: ["firing", "resolved"],
    }
