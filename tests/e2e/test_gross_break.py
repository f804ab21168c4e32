"""A change of unit reaches a receiver within five minutes, although windows last an hour."""

import numpy as np
import polars as pl
import yaml

from daews.config.durations import SECOND, parse_duration
from daews.stack.bundle import ROUTES, RULE_FILES
from daews.stack.local import run_stack
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import HOUR_ZERO

RATE, HOUR = 10, 3600
DRIFT_FROM, BREAK_AT = 2 * HOUR, 8 * HOUR + 2417  # seconds since HOUR_ZERO
SCRAPE_SECONDS = 30
SENT_AFTER_BREAK = 150  # seconds of rows


def readings(start, end, zero=HOUR_ZERO, break_at=BREAK_AT):
    seconds = np.arange(start * RATE, end * RATE) / RATE
    random = np.random.default_rng(abs(start))
    pressure = random.normal(60, 3, len(seconds)) + 4 * (seconds >= DRIFT_FROM)
    return pl.DataFrame(
        {
            "time": zero + seconds,
            "site": random.choice(["north", "south"], len(seconds)),
            "pressure": pressure * np.where(seconds >= break_at, 100, 1),
            "flow": random.normal(size=len(seconds)),
        }
    )


def plant_config(directory, zero=HOUR_ZERO):
    readings(-48 * HOUR, 0, zero).write_parquet(directory / "reference.parquet")
    model = {"name": "plant", "reference": "reference.parquet", "timestamp": "time", "window": "1h"}
    features = {"pressure": "numeric", "flow": "numeric"}
    return write_config(directory, model | {"cohorts": ["site"], "features": features})


def send(sidecar, rows):
    headers = {"Content-Type": "application/x-ndjson"}
    for part in rows.iter_slices(HOUR * RATE):
        answer = sidecar.http.post("/api/v1/models/plant/rows", content=part.write_ndjson(), headers=headers)
        answer.raise_for_status()


def sent_to(stack, receiver):
    return [each for each in stack.notifications if each.receiver == receiver]


def shipped_delay(alert, receiver):
    """The most seconds that the shipped timers put between a scrape and this alert's first notification."""

    def group_waits(route, inherited):
        wait = route.get("group_wait", inherited)
        if route.get("receiver") == receiver:
            yield parse_duration(wait)
        for child in route.get("routes", ()):
            yield from group_waits(child, wait)

    (in_rules,) = [
        # A rule may read what another records, one evaluation later.
        2 * parse_duration(group["interval"]) + parse_duration(rule.get("for", "0s"))
        for path in RULE_FILES
        for group in yaml.safe_load(path.read_bytes())["groups"]
        for rule in group["rules"]
        if rule.get("alert") == alert
    ]
    return (in_rules + max(group_waits(yaml.safe_load(ROUTES.read_bytes())["route"], "30s"))) / SECOND


def test_a_change_of_unit_is_sent_within_five_minutes_while_a_warning_is_open(tmp_path):
    with (
        run_sidecar(plant_config(tmp_path)) as sidecar,
        run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack,
    ):
        send(sidecar, readings(0, BREAK_AT))
        sidecar.wait_for("daews_windows_closed_total", 8)
        warning = eventually(lambda: sent_to(stack, "daews-emerging-drift"), "the warning")[0]
        assert "pressure" in warning.annotations["description"]
        assert not sent_to(stack, "daews-data-quality")

        # The rows are old, so event time stands still after the last of them.
        send(sidecar, readings(BREAK_AT, BREAK_AT + SENT_AFTER_BREAK))
        (incident,) = eventually(lambda: sent_to(stack, "daews-data-quality"), "the incident")
        assert sidecar.value("daews_windows_closed_total") == 8

    assert (incident.status, incident.labels["cohort"]) == ("firing", "all")
    assert "pressure" in incident.annotations["description"]
    assert "x100, like a change of unit" in incident.annotations["description"]
    timers = SCRAPE_SECONDS + shipped_delay(incident.labels["alertname"], incident.receiver)
    assert SENT_AFTER_BREAK + timers <= 300
