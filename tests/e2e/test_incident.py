"""Rows into the real sidecar, and notifications out of real Prometheus and Alertmanager."""

import re
from datetime import UTC, datetime

from daews.stack.local import run_stack
from daews.stack.programs import get_json
from support.sidecar import run_sidecar, write_config
from support.stack import assert_passes, eventually, run_tool
from support.traffic import HOUR_ZERO, hourly_model, hourly_rows

SPIKE, DRIFT, CROSSING = 8, range(24, 32), 56  # hours
SHIFTS = {SPIKE: 3, **dict.fromkeys(DRIFT, 1.5), CROSSING: 8}


class Plant:
    """Sends last year's rows in order, so that the test, and not the clock, closes each window."""

    def __init__(self, sidecar, stack):
        self.sidecar, self.stack, self.hours_sent = sidecar, stack, 0

    def close(self, hour):
        """Closes the windows up to this hour's, and waits until the rules have read it."""
        for each in range(self.hours_sent, hour + 2):
            self.sidecar.post("plant", hourly_rows(range(each, each + 1), shift=SHIFTS.get(each, 0)))
        self.hours_sent = hour + 2
        read = f"model:daews_windows_closed:newest == {hour + 1}"
        eventually(lambda: self.stack.query(read), f"Prometheus to read hour {hour}")

    def sent(self, receiver):
        return [each for each in self.stack.notifications if each.receiver == receiver]

    def wait_for(self, receiver, count):
        eventually(lambda: len(self.sent(receiver)) >= count, f"notification {count} at {receiver}")
        return self.sent(receiver)[count - 1]

    def active(self, name):
        alerts = get_json(f"{self.stack.alertmanager_url}/api/v2/alerts")
        return [
            (each["fingerprint"], each["startsAt"]) for each in alerts if each["labels"]["alertname"] == name
        ]


def a_spike_of_one_window_is_seen_and_not_sent(plant):
    plant.close(SPIKE - 1)
    plant.close(SPIKE)
    assert plant.stack.query('daews_window_score{cohort="site=north", layer="observable", lag="0"} > 0.5')
    for hour in range(SPIKE + 1, SPIKE + 6):  # one by one, so that no level can pass between two scrapes
        plant.close(hour)
    plant.close(DRIFT.start - 1)
    assert not plant.stack.query("max_over_time(cohort_layer:daews_level:max[1h]) >= 2")
    assert not plant.sidecar.get("/api/v1/warnings", min_level=2)
    assert not plant.stack.notifications


def a_lasting_shift_is_sent_with_all_the_facts(plant):
    plant.close(DRIFT.start + 5)
    firing = plant.wait_for("daews-emerging-drift", 1)
    assert firing.status == "firing"
    assert firing.labels.items() >= {"model": "plant", "cohort": "site=north", "severity": "warning"}.items()
    words = firing.annotations
    assert "model plant, cohort site=north" in words["summary"]
    size = re.search(r"x: up by ([\d.]+)", words["description"])
    assert size and 1.1 < float(size[1]) < 1.9, words["description"]
    since = datetime.strptime(words["since"], "%Y-%m-%d %H:%M:%S %z UTC")
    assert abs(since - datetime.fromtimestamp(HOUR_ZERO + 3600 * DRIFT.start, UTC)).total_seconds() <= 3600
    assert words["diagnosis"] == "covariate"
    assert "Find out what changed" in words["next_step"]
    assert words["dashboard_url"] == "/d/daews-cohort?var-model=plant&var-cohort=site%3Dnorth&var-job=daews"


def promtool_accepts_the_scrape(plant):
    scrape = plant.sidecar.http.get("/metrics").text
    assert "daews_episode_info{" in scrape
    assert_passes(run_tool("promtool", "check", "metrics", stdin=scrape))


def a_restart_resolves_nothing(plant):
    (before,) = plant.active("DaewsEmergingDrift")
    plant.sidecar.kill()
    # This takes several of Alertmanager's intervals, so a false "resolved" would have been sent by then.
    assert plant.wait_for("daews-monitor", 1).labels["alertname"] == "DaewsSidecarDown"
    plant.sidecar.start()
    plant.close(DRIFT.stop - 1)
    eventually(lambda: not plant.active("DaewsSidecarDown"), "the sidecar to be found again")
    assert plant.active("DaewsEmergingDrift") == [before]
    assert len(plant.sent("daews-emerging-drift")) == 1


def the_end_of_the_shift_is_sent(plant):
    plant.close(CROSSING - 1)
    resolved = plant.wait_for("daews-emerging-drift", 2)
    assert resolved.labels == plant.sent("daews-emerging-drift")[0].labels


def a_crossed_boundary_is_sent_in_its_first_window(plant):
    plant.close(CROSSING)
    page = plant.wait_for("daews-critical-drift", 1)
    assert plant.sidecar.value("daews_windows_closed_total") == CROSSING + 1
    assert page.labels.items() >= {"cohort": "site=north", "severity": "critical"}.items()
    assert re.search(r"x: .*mean is [78][\d.]*, above the boundary of 5", page.annotations["description"])
    plant.close(CROSSING + 25)
    plant.wait_for("daews-critical-drift", 2)


def test_each_incident_is_sent_once_and_resolved_once(tmp_path):
    boundary = {"quantity": "feature_mean", "feature": "x", "above": 5}
    config = write_config(tmp_path, hourly_model(tmp_path) | {"boundaries": [boundary]})
    with run_sidecar(config) as sidecar, run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack:
        plant = Plant(sidecar, stack)
        a_spike_of_one_window_is_seen_and_not_sent(plant)
        a_lasting_shift_is_sent_with_all_the_facts(plant)
        promtool_accepts_the_scrape(plant)
        a_restart_resolves_nothing(plant)
        the_end_of_the_shift_is_sent(plant)
        a_crossed_boundary_is_sent_in_its_first_window(plant)

    assert {each.labels["alertname"] for each in plant.sent("daews-monitor")} == {"DaewsSidecarDown"}
    assert [
        (each.receiver, each.status, len(each.body["alerts"]))
        for each in stack.notifications
        if each.receiver != "daews-monitor"
    ] == [
        ("daews-emerging-drift", "firing", 1),
        ("daews-emerging-drift", "resolved", 1),
        ("daews-critical-drift", "firing", 1),
        ("daews-critical-drift", "resolved", 1),
    ]
