"""Early looks bring a break's news forward, and change nothing else. The test sets the clock."""

from contextlib import closing

import numpy as np
import polars as pl
import pytest

from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.runtime import clock
from daews.runtime.processing.early_looks import EarlyLooks
from daews.runtime.processing.window_processor import WindowProcessor
from daews.store.database import Store
from daews.store.episodes import open_episodes
from daews.store.journal import log
from daews.store.status import read_statuses, register
from support.streams import batch
from support.traffic import HOUR_ZERO

HOUR, STEP = 3600, 60  # seconds
BREAK_AT = HOUR + 600


def readings(start, end, rate=1):
    seconds = np.arange(start * rate, end * rate) / rate
    north = np.arange(len(seconds)) % 3 == 0
    pressure = np.random.default_rng(abs(start)).normal(60, 3, len(seconds))
    return pl.DataFrame(
        {
            "t": HOUR_ZERO + seconds,
            "site": np.where(north, "north", "south"),
            "pressure": pressure * np.where(north & (seconds >= BREAK_AT), 100, 1),
        }
    )


class Served:
    def __init__(self, directory, monkeypatch):
        directory.mkdir()
        readings(-12 * HOUR, 0).write_parquet(reference := directory / "reference.parquet")
        keys = {"timestamp": "t", "window": "1h", "cohorts": ["site"], "encoders": "off"}
        self.model = Model(name="m", reference=reference, features={"pressure": "numeric"}, **keys)
        self.store, self.second = Store(f"sqlite:///{directory}/daews.db"), 0
        monkeypatch.setattr(clock, "now", lambda: (HOUR_ZERO + self.second) * SECOND)
        register(self.store, ["m"])
        self.start()

    def start(self):
        """Whatever the last processor had not committed is lost, as with `kill -9`."""
        self.processor = WindowProcessor(self.store, self.model)
        self.processor.start()

    def post(self, rows):
        sent = log.WriteBatch(batch(self.model, rows), clock.now(), [log.RequestRows(rows.height, 0, {})])
        log.append(self.store, "m", [sent], 1 << 30)

    def advance(self):
        last_entry = read_statuses(self.store, ["m"])["m"].last_entry
        while self.processor.advance(last_entry, clock.now(), []):
            pass

    def run_until(self, end, north_is_ahead=0):
        for start in range(self.second, end, STEP):
            self.second = start + STEP
            self.post(readings(start, start + STEP).filter(site="south"))
            self.post(readings(start + north_is_ahead, start + north_is_ahead + STEP).filter(site="north"))
            self.advance()

    def breaks(self):
        with self.store.reading() as connection:
            episodes = open_episodes(connection, "m")
        kept = {"id", "raised_at", "since", "firing", "summary", "cohorts"}
        return [each.model_dump(include=kept) for each in episodes if "change of unit" in each.summary]


@pytest.fixture
def served(tmp_path, monkeypatch):
    with closing((served := Served(tmp_path / "served", monkeypatch)).store):
        yield served


@pytest.fixture(scope="module")
def at_closing(tmp_path_factory):
    """The break as the closing of its window alone finds it."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(EarlyLooks, "is_due", lambda *_: False)
        served = Served(tmp_path_factory.mktemp("looks") / "closing", monkeypatch)
        with closing(served.store):
            served.run_until(2 * HOUR)
            assert not served.breaks()
            served.run_until(2 * HOUR + 600)
            (found,) = served.breaks()
    return [found]


def test_a_break_is_stored_within_minutes_and_restarts_change_nothing(served, at_closing):
    served.run_until(BREAK_AT + STEP)
    assert not served.breaks()
    served.start()
    served.run_until(BREAK_AT + 3 * STEP)
    assert served.breaks() == at_closing
    served.start()
    served.run_until(2 * HOUR + 600)
    assert served.breaks() == at_closing


def test_a_break_at_a_windows_start_does_not_wait_for_the_grace_of_the_one_before(served, monkeypatch):
    monkeypatch.setitem(globals(), "BREAK_AT", 2 * HOUR)
    served.run_until(2 * HOUR + 3 * STEP)
    (early,) = served.breaks()
    served.run_until(3 * HOUR + 600)
    assert served.breaks() == [early]


@pytest.mark.parametrize("ahead", [-4 * STEP, 4 * STEP])
def test_rows_out_of_order_give_the_same_break(served, at_closing, ahead):
    served.run_until(2 * HOUR + 600, north_is_ahead=ahead)
    assert served.breaks() == at_closing


def test_under_heavy_traffic_a_look_reads_few_of_the_rows(served, monkeypatch):
    served.run_until(600)
    read, batches = [], log.batches

    def counted(*arguments):
        found = batches(*arguments)
        read.extend(map(len, found.values()))
        return found

    monkeypatch.setattr(log, "batches", counted)
    for second in range(600, 630):
        served.second = second + 1
        served.post(readings(second, second + 1, rate=10_000))
    served.second += 10
    for _ in range(3):
        served.second += 1
        served.advance()
    assert 0 < sum(read) <= 30_000
