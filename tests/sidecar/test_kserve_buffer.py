"""Events that wait in memory for a parser."""

import asyncio
import threading
from contextlib import closing

from daews.config.durations import MINUTE
from daews.config.schema import Model
from daews.ingest.protocols.kserve import REQUEST, RESPONSE, EventReader
from daews.runtime import clock
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.kserve_buffer import RawEvent
from daews.runtime.writing.kserve_pairing import KServePairing
from daews.store.database import Store
from daews.store.journal import kserve_pairs
from daews.store.status import read_statuses, register
from support.stack import eventually

MODEL = Model(
    name="m",
    features={"x": "numeric"},
    prediction={"column": "p", "task": "binary"},
    timestamp="at",
    kserve={"pair_within": "1s"},
)


class StalledReader(EventReader):
    def __init__(self) -> None:
        super().__init__(MODEL)
        self.resume = threading.Event()

    def read(self, kind, body, headers):
        assert kind == REQUEST or self.resume.wait(60)
        return super().read(kind, body, headers)


def test_a_response_that_waits_for_the_parser_keeps_its_request_waiting_and_its_window_open(tmp_path):
    reader, arrived_at = StalledReader(), clock.now() - MINUTE
    headers = {"ce-id": "1", "ce-time": "2026-01-05T00:00:00Z"}

    async def until(probe, what):
        await asyncio.to_thread(eventually, probe, what)

    async def story(store, metrics_cache, journal_writer):
        pairing = KServePairing(store, {"m": MODEL}, metrics_cache, journal_writer, 1 << 30)
        pairing.add(RawEvent(MODEL, reader, REQUEST, headers, b'{"instances": [[1]]}', arrived_at))
        assert journal_writer.settled_until("m", clock.now()) == arrived_at
        await until(lambda: kserve_pairs.oldest(store, ["m"]), "the request to be stored")
        pairing.add(RawEvent(MODEL, reader, RESPONSE, headers, b'{"predictions": [0.5]}', arrived_at + 1))
        running = asyncio.create_task(pairing.run())
        await asyncio.sleep(2)  # twice `pair_within`
        assert journal_writer.settled_until("m", clock.now()) == arrived_at
        reader.resume.set()
        await until(
            lambda: journal_writer.settled_until("m", clock.now()) > arrived_at + 1, "the window's release"
        )
        running.cancel()

    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:
        register(store, ["m"])
        metrics_cache = MetricsCache(store)
        metrics_cache.track(["m"])
        metrics_cache.closing = frozenset({"m"})
        with closing(JournalWriter(store, metrics_cache, 1 << 30)) as journal_writer:
            try:
                asyncio.run(story(store, metrics_cache, journal_writer))
            finally:
                reader.resume.set()
        status = read_statuses(store, ["m"])["m"]
    assert (status.accepted, status.orphan_requests) == (1, 0)
