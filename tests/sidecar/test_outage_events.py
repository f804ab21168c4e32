"""While rows stay away, an incident is open, whatever is done to the store or by whom it is read.

These run the closer on a real store, with a clock that the test sets.
"""

import io
from contextlib import closing

import pytest

from daews.config.durations import HOUR, MINUTE, SECOND
from daews.ingest.input_table import InputTable
from daews.references.service import InForceForm, ReferenceService
from daews.runtime import clock
from daews.runtime.processing.window_processor import WindowProcessor
from daews.store.access.roles import Actor, Role
from daews.store.database import Store
from daews.store.episodes import open_episodes
from daews.store.journal import log
from daews.store.maintenance import backup, repair
from daews.store.status import read_statuses, register
from support.faults import execute
from support.outages import SILENT_SITE, STREAM, live_hour, plant, telling_of, without
from support.streams import START, batch

REFERENCE, LIVE = plant(96, 40)
OUTAGE = 12  # the hour in which it begins
PROPOSER, APPROVER = Actor("proposer", Role.REVIEWER), Actor("approver", Role.APPROVER)
REASON = InForceForm(reason="a new model")


class Served:
    def __init__(self, directory, outage):
        self.directory, self.rows, self.hour = directory, without(LIVE, outage, OUTAGE), 0
        REFERENCE.write_parquet(directory / "reference.parquet")
        self.model = STREAM.model(reference=directory / "reference.parquet", device="unit", encoders="off")
        self.store = Store(f"sqlite:///{directory}/daews.db")
        register(self.store, ["m"])
        self.references = ReferenceService(self.store, {"m": self.model})
        self.now = (START + 96 * 3600) * SECOND

    def start(self):
        self.processor = WindowProcessor(self.store, self.model)
        self.processor.start()

    def run_until(self, hour):
        while self.hour < hour:
            self.hour += 1
            end = (START + (96 + self.hour) * 3600) * SECOND
            self.now = end
            rows = batch(self.model, self.rows.filter(live_hour == self.hour - 1))
            if rows.height:
                delivery = log.RequestRows(rows.height, 0, {})
                log.append(self.store, "m", [log.WriteBatch(rows, end - MINUTE, [delivery])], 1 << 30)
            for self.now in (end, end + HOUR // 2):
                last_entry = read_statuses(self.store, ["m"])["m"].last_entry
                while self.processor.advance(last_entry, self.now, []):
                    pass

    def open_episodes(self):
        with self.store.reading() as connection:
            return open_episodes(connection, "m")


def approval(served):
    rows = InputTable(
        REFERENCE.filter(site=SILENT_SITE).vstack(REFERENCE.filter(live_hour >= -80)).unique("id").sort("t")
    )
    version = served.references.propose_file(PROPOSER, "m", rows, "new.parquet", REASON)
    served.references.approve(APPROVER, "m", version.version, REASON)
    served.start()


def rollback(served):
    approval(served)
    served.references.roll_back(APPROVER, "m", 1, REASON)
    served.start()


def restore(served):
    """The backup is four hours old."""
    with backup.copied(served.store, served.directory) as copy:
        backup.pack(copy, packed := io.BytesIO())
    served.run_until(served.hour + 4)
    with backup.unpacked(io.BytesIO(packed.getvalue()), served.directory) as copy:
        backup.restore(copy, served.store, APPROVER, replace=True)
    served.start()


def takeover(served):
    """Another process begins from the store alone, three hours later, as after a restart."""
    served.hour, served.now = served.hour + 3, served.now + 3 * HOUR
    served.start()


def repairing(pattern):
    def event(served):
        execute(served.directory, "UPDATE daews_parts SET content = x'00' WHERE name LIKE ?", pattern)
        for damage in repair.find_damage(served.store):
            repair.repair(served.store, damage, APPROVER, served.now)
        served.start()

    return event


EVENTS = {"approval": approval, "rollback": rollback, "restore": restore, "takeover": takeover} | {
    f"repair of {part}": repairing(part)
    for part in ("monitor/state", "monitor/baseline", "monitor/arrivals", "schedule", "%")
}


# Two hours in, the journal is empty and the incident has yet to be raised.
CASES = [("total", OUTAGE + 2), ("total", OUTAGE + 6), ("site", OUTAGE + 6), ("device", OUTAGE + 6)]


@pytest.mark.parametrize(
    ("event", "outage", "hour"),
    # With every part lost, nothing is left that knows the devices.
    [(event, *case) for event in EVENTS for case in CASES if (event, case[0]) != ("repair of %", "device")],
)
def test_an_outage_is_told_after(event, outage, hour, tmp_path, monkeypatch):
    everything_is_lost = event == "repair of %"
    served = Served(tmp_path, outage)
    monkeypatch.setattr(clock, "now", lambda: served.now)
    with closing(served.store):
        served.start()
        served.run_until(hour)
        opened = telling_of(outage, served.open_episodes())
        assert bool(opened) == (hour > OUTAGE + 2)

        EVENTS[event](served)
        if not everything_is_lost:
            assert {each.id for each in opened} <= {each.id for each in served.open_episodes()}
        served.run_until(served.hour + 12)
        assert telling_of(outage, served.open_episodes())
        assert "cohort_mix" not in [each.diagnosis for each in served.open_episodes() if each.level >= 2]
