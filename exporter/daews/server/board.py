"""What this replica last read from the store. Scrapes and probes read it, and never wait for the store."""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from itertools import chain

from daews.config.durations import SECOND
from daews.engine.streams import merged, parent_of
from daews.ingest.parsed import Reason
from daews.outcome.labels import REFUSALS
from daews.outcome.stream import OUTCOME
from daews.server.ignored import Ignored
from daews.snapshot import catalog
from daews.snapshot.exposition import render
from daews.snapshot.samples import Sample
from daews.store.database import Store, StoreError
from daews.store.snapshots import read_samples
from daews.store.status import Status, read_statuses

# Every Prometheus reads this format whatever it asked for, so one rendering serves all scrapes.
_ACCEPT = "text/plain;version=0.0.4"
_FAMILY = re.compile(rb"^(# HELP .*\n# TYPE .*\n)", re.MULTILINE)

log = logging.getLogger(__name__)


class Board:
    """Attributes are replaced, never changed in place, so any thread may read them."""

    def __init__(self, store: Store, names: Collection[str]) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._version = version("daews")
        self._published = dict.fromkeys(names, 0)
        self._families: dict[str, list[bytes]] = {}  # by model: a header, its series, the next header...
        self._gauges = b""
        self._troubles: frozenset[str] = frozenset()
        self._own: tuple[object, bytes, str] = (None, b"", "")
        self._samples: dict[str, list[Sample]] = {}
        self.ignored = Ignored()
        self.grounding: tuple[Sample, ...] = ()
        self.statuses: Mapping[str, Status] = read_statuses(store, names)
        self.closing: frozenset[str] = frozenset()  # the models whose windows this replica closes

    @property
    def store_up(self) -> bool:
        return not self._troubles

    def report(self, use: str, error: StoreError | None) -> None:
        """Notes how the latest use of the store went. A full disk, for one, fails only the writes."""
        if (use in self._troubles) == (error is not None):
            return
        with self._lock:
            was_up = self.store_up
            self._troubles = self._troubles | {use} if error else self._troubles - {use}
        if was_up and error:
            log.error("the store %s is unavailable: %s", self._store.name, error)
        elif self.store_up:
            log.info("the store is available again")

    def note(self, status: Status, replaces: Status | None = None) -> None:
        """Keeps the newer reading. One taken after `replaces` always wins, as after a restored backup."""
        with self._lock:
            known = self.statuses[status.name]
            if status != known and (known is replaces or status.changes >= known.changes):
                self.statuses = {**self.statuses, status.name: status}

    def refresh(self) -> None:
        """Reads the counters, and renders the snapshots that have changed."""
        before = self.statuses
        for status in read_statuses(self._store, list(before)).values():
            self.note(status, before[status.name])
        stale = [each for each in self.statuses.values() if each.published != self._published[each.name]]
        if not stale:
            return
        for model in dict.fromkeys(parent_of(status.name) for status in stale):
            text, _ = render(self._read(model), _ACCEPT)
            self._families[model] = _FAMILY.split(text)[1:]
        series = defaultdict(list)
        for pieces in self._families.values():
            for header, lines in zip(pieces[::2], pieces[1::2], strict=True):
                series[header].append(lines)
        self._gauges = b"".join(header + b"".join(lines) for header, lines in series.items())
        self._published |= {status.name: status.published for status in stale}

    def scrape(self) -> tuple[bytes, str]:
        """The body and content type of /metrics."""
        state = (self.statuses, self.closing, self.store_up, self.ignored.counts)
        if (key := (state, self.grounding)) != self._own[0]:
            self._own = (key, *render(self._own_samples(*state), _ACCEPT))
        return self._own[1] + self._gauges, self._own[2]

    def samples(self) -> Iterator[Sample]:
        """The same series for another exporter, which may wait for the store."""
        with suppress(StoreError):
            self._samples = {name: self._read(name) for name in self.statuses if name == parent_of(name)}
        yield from self._own_samples(self.statuses, self.closing, self.store_up, self.ignored.counts)
        for samples in self._samples.values():
            yield from samples

    def _read(self, model: str) -> list[Sample]:
        """The snapshots of a model and its streams."""
        parts = [read_samples(self._store, name) for name in self.statuses if parent_of(name) == model]
        return parts[0] if len(parts) == 1 else merged(chain(*parts))

    def _own_samples(
        self,
        statuses: Mapping[str, Status],
        closing: frozenset[str],
        store_up: bool,
        ignored: Mapping[tuple[str, str], int],
    ) -> Iterator[Sample]:
        yield Sample(catalog.BUILD, (self._version,), 1)
        yield Sample(catalog.STORE_UP, (), store_up)
        yield from (Sample(catalog.IGNORED, labels, events) for labels, events in ignored.items())
        yield from self.grounding
        for name, status in statuses.items():
            if name != parent_of(name):
                continue
            family = [each for each in statuses.values() if parent_of(each.name) == name]
            values = {
                catalog.ROWS_ACCEPTED: status.accepted,
                catalog.ROWS_DUPLICATE: status.duplicates,
                catalog.ROWS_LATE: status.late,
                catalog.ROWS_FUTURE: status.future,
                catalog.JOURNAL_BYTES: sum(each.journal_bytes for each in family),
                catalog.JOURNAL_CORRUPT: sum(each.corrupt for each in family),
                catalog.LAST_CLOSE: (status.last_close_at or status.first_row_at or 0) / SECOND,
                catalog.MODEL_HEALTHY: all(each.healthy for each in family),
                catalog.CLOSER: name in closing,
            }
            yield from (Sample(metric, (name,), value) for metric, value in values.items())
            if inbox := statuses.get(f"{name}/{OUTCOME}"):
                for reason, labels in (dict.fromkeys(REFUSALS, 0) | dict(inbox.rejected)).items():
                    yield Sample(catalog.LABELS_REJECTED, (name, reason), labels)
            if f"{name}/grounding" in statuses:
                yield Sample(catalog.GROUNDING_LOST, (name,), status.lost_answers)
            yield Sample(catalog.STORE_INFO, (name, self._store.id), 1)
            yield Sample(catalog.KSERVE_ORPHANS, (name, "request"), status.orphan_requests)
            yield Sample(catalog.KSERVE_ORPHANS, (name, "response"), status.orphan_responses)
            for reason, rows in ({reason.value: 0 for reason in Reason} | dict(status.rejected)).items():
                yield Sample(catalog.ROWS_REJECTED, (name, reason), rows)
