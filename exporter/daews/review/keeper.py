"""Keeps a closer's monitor on the reference in force, and makes proposals from its windows."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256

import polars as pl
import sqlalchemy as sa

from daews.config.schema import Model
from daews.engine import candidates
from daews.engine.candidates import Candidate
from daews.engine.monitor import Monitor, kept_windows
from daews.engine.versions import Approved, Version
from daews.ingest.reference import Reference, reference_digest
from daews.review import succession
from daews.snapshot import catalog
from daews.snapshot.samples import Sample, Snapshot
from daews.store import audit, progress, references
from daews.store.database import Store
from daews.store.roles import SYSTEM
from daews.summaries.windows import WINDOW

_POLL_SECONDS = 0.5
_REST = 10  # making proposals takes at most one part in this many of the time

log = logging.getLogger(__name__)


def still_holds(version: Version | None, model: Model, file_digest: str) -> bool:
    """Whether the config leaves the version in force."""
    return bool(
        version and (version.reading, version.file_digest) == (succession.reading_of(model), file_digest)
    )


def key_of(version: Version) -> str:
    """The config's file is fitted before it has a number, so its digest stands for it."""
    return version.file_digest if version.source == "config" else f"v{version.version}"


class Keeper:
    """`model` may be a stream's. `read` gives its rows of the config's reference file."""

    def __init__(self, store: Store, model: Model, read: Callable[[Model], Reference]) -> None:
        self._store, self._model, self._read = store, model, cache(partial(read, model))
        self._parent, _, layer = model.name.partition("/")
        self._layer, self._digest = layer or None, reference_digest(model)
        self._mark = sha256(f"{succession.reading_of(model)} {model.window}".encode()).hexdigest()[:16]
        self._active: Version | None = None
        self._pending: list[Version] = []
        self._polled_at = self._rest_until = 0.0
        self._tried: dict[int, int] = {}  # by version, the windows closed at the last attempt

    def open(self) -> Monitor:
        """Only reads."""
        self._look()
        parts = progress.read_monitor(self._store, self._model.name)
        active, approved = self._active, None
        if active and still_holds(active, self._model, self._digest):
            read = self._read if active.source == "config" else partial(self._rows, active)
            approved = Approved(key_of(active), read, active.moves)
        elif self._digest:
            approved = Approved(self._digest, self._read)
        monitor = Monitor.open(self._model, parts, approved=approved)
        monitor.version = (
            active.version if active and still_holds(active, self._model, self._digest) else None
        )
        return monitor

    def start(self, monitor: Monitor) -> None:
        """Makes a new or changed reference file a version of its own."""
        stale = [
            each for each in self._pending if each.reading not in ("", succession.reading_of(self._model))
        ]
        if monitor.version is None and (self._digest or self._active or stale):
            reference = candidates.bounded(self._read()) if self._digest else None
            rows = references.packed(reference.batch) if reference else None
            with self._store.writing() as connection:
                audit.lock(connection)
                if succession.in_force(connection, self._parent, self._layer) != self._active:
                    raise progress.SupersededError
                monitor.version = self._follow_config(connection, reference, rows)
            self._look()
        self._read.cache_clear()

    def follow(self, monitor: Monitor) -> Monitor | None:
        """Gives the monitor to publish if a version has changed. Everything before must be committed."""
        if time.monotonic() - self._polled_at < _POLL_SECONDS:
            return None
        shown = list(self._samples())
        self._look()
        if (self._active.version if self._active else None) != monitor.version:
            if not still_holds(self._active, self._model, self._digest):
                raise progress.SupersededError  # by a replica with another config
            monitor = self.open()
            self._read.cache_clear()
            log.info("%s: reference version %s is in force", self._model.name, monitor.version)
            return monitor
        if (began := time.monotonic()) >= self._rest_until:
            self._propose(monitor)
            self._rest_until = began + _REST * (time.monotonic() - began)
        return monitor if list(self._samples()) != shown else None

    def parts(self, monitor: Monitor) -> Mapping[str, bytes]:
        return references.sample_parts(monitor.take_sample(), kept_windows(self._model), self._mark)

    def shown(self, snapshot: Snapshot) -> Snapshot:
        return replace(snapshot, samples=(*snapshot.samples, *self._samples()))

    def _look(self) -> None:
        with self._store.reading() as connection:
            found = succession.of_layer(connection, self._parent, self._layer, "active", *references.PENDING)
        self._active = next((each for each in found if each.state == "active"), None)
        self._pending, self._polled_at = [each for each in found if each.state != "active"], time.monotonic()

    def _rows(self, version: Version) -> Reference:
        reference = references.read_rows(self._store, version)
        assert reference, "a version in force keeps its rows"
        return reference

    def _follow_config(
        self, connection: sa.Connection, reference: Reference | None, rows: bytes | None
    ) -> int | None:
        if reference is None:
            reason = "the config's columns changed, or its reference file was removed"
            for each in succession.of_layer(connection, self._parent, self._layer, *references.PENDING):
                succession.withdraw(connection, SYSTEM, each, reason)
            if self._active:
                references.change_version(connection, self._active.model_copy(update={"state": "retired"}))
                succession.log(connection, SYSTEM, "retired", self._active, reason)
            return None
        reason = "The config's reference file" + (", or how it is read, changed." if self._active else ".")
        version = succession.draft(
            self._parent,
            "config",
            SYSTEM,
            reason,
            layer=self._layer,
            based_on=self._active and self._active.version,
            rows=reference.batch.height,
            timed=reference.timed,
            notes=reference.notes,
            file_digest=self._digest,
            reading=succession.reading_of(self._model),
        )
        version = references.add_version(connection, version, rows)
        return succession.activate(connection, SYSTEM, "loaded", version, reason).version

    def _propose(self, monitor: Monitor) -> None:
        wanted = candidates.windows_to_learn(self._model)
        if not (self._active or self._pending) and monitor.windows >= wanted and self._is_due(0, monitor):
            kept = self._sample()
            if not kept.is_empty() and kept[WINDOW].n_unique() >= wanted:
                reason = "The model has no reference, so daews learned one from live traffic."
                with self._store.writing() as connection:
                    asked = succession.draft(self._parent, "live", SYSTEM, reason, layer=self._layer)
                    self._pending = [succession.request(connection, SYSTEM, asked)]
        for version in self._pending:
            if version.warning and not monitor.open_drift(version.warning):
                self._update(version, None, None)
            elif version.state == "gathering" and self._is_due(version.version, monitor):
                self._gather(monitor, version)

    def _is_due(self, number: int, monitor: Monitor) -> bool:
        before, self._tried[number] = self._tried.get(number), monitor.windows
        return before != monitor.windows

    def _sample(self) -> pl.DataFrame:
        return references.read_sample(self._store, self._model.name, self._mark)

    def _gather(self, monitor: Monitor, version: Version) -> None:
        current = (self._active, self._rows(self._active)) if self._active else None
        kept = self._sample()
        try:
            if current and (opened := monitor.open_drift(version.warning)):
                candidate = candidates.accepting(monitor, opened, kept, current[1])
            else:
                wanted = version.latest or candidates.windows_to_learn(self._model)
                kept = candidates.latest(kept, version.latest) if version.latest else kept
                candidate = candidates.from_live(monitor, kept, current[1].batch if current else None, wanted)
        except Exception:  # a proposal must never stop the scoring
            log.exception("%s: version %d could not be made", self._model.name, version.version)
            candidate = Candidate(None, [candidates.FAILED])
        made = succession.filled(self._store, self._model, version, candidate, current)
        ready = candidate.reference if all(each.passed for each in candidate.checks) else None
        self._update(version, made, references.packed(ready.batch) if ready else None)

    def _update(self, version: Version, made: Version | None, rows: bytes | None) -> None:
        """Without `made`, withdraws it. Does nothing if someone has changed it meanwhile."""
        with self._store.writing() as connection:
            audit.lock(connection)
            if references.read_version(connection, self._parent, version.version) != version:
                return
            if made is None:
                succession.withdraw(connection, SYSTEM, version, "its warning has ended")
            else:
                made = made.model_copy(update={"state": "proposed"}) if rows else made
                references.change_version(connection, made, rows)
                if rows:
                    succession.log(connection, SYSTEM, "proposed", made, made.reason, rows)
                    log.info(
                        "%s: reference version %d awaits approval; see `daews reference list`",
                        self._model.name,
                        made.version,
                    )
        self._look()

    def _samples(self) -> Iterator[Sample]:
        labels, active = (self._parent, self._layer or "observable"), self._active
        yield Sample(catalog.REFERENCE_VERSION, labels, active.version if active else 0)
        yield Sample(
            catalog.REFERENCE_AWAITING, labels, sum(each.state == "proposed" for each in self._pending)
        )
        prefix = f"{self._layer}:" if self._layer else ""
        for each in active.from_anchor if active else ():
            yield Sample(
                catalog.ANCHOR_DISTANCE, (self._parent, each.cohort, prefix + each.feature), each.distance
            )
