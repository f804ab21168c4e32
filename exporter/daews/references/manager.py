"""Keeps a closer's monitor on the reference and the pauses in force, and makes proposals from its windows."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256

import polars as pl

from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.ingest.batch import TIME
from daews.ingest.reference_file import Reference, reference_digest
from daews.layers.outcome.layer import OutcomeLayer
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor, kept_windows
from daews.references import compatibility, files, lifecycle, proposals, storage
from daews.references.budget_monitor import BudgetMonitor
from daews.references.in_force import OutcomeReference, ReferenceInForce
from daews.references.proposals import Candidate
from daews.references.versions import ReferenceVersion
from daews.review import paused_windows, pauses
from daews.store import audit, checkpoints
from daews.store.access.roles import SYSTEM
from daews.store.database import Store

_REST = 10  # making proposals takes at most one part in this many of the time

log = logging.getLogger(__name__)


class ReferenceManager:
    """`model` may be a stream's. `read` gives its rows of the config's reference file."""

    def __init__(
        self, store: Store, model: Model, read: Callable[[Model], Reference], digest: str | None = None
    ) -> None:
        """`digest` is of that file as the config was loaded; left out, as it is now."""
        self._store, self._model, self._read = store, model, cache(partial(read, model))
        self._parent, _, layer = model.name.partition("/")
        self._layer, self._digest = layer or None, reference_digest(model) if digest is None else digest
        self._mark = sha256(f"{compatibility.reading_of(model)} {model.window}".encode()).hexdigest()[:16]
        self._decisions = ReferenceInForce(store, model)
        self._books = None if layer else BudgetMonitor(store, model, self._decisions)
        self._outcomes: OutcomeReference | None = None
        self._monitor: Monitor | None = None
        self._published: list[Sample] = []
        self._rest_until = 0.0
        self._tried: dict[int, int] = {}  # by version, the windows closed at the last attempt

    def open(self) -> Monitor:
        """Only reads. Raises InputError if the config has a new file that is unusable."""
        self._decisions.read()
        with self._store.reading() as connection:
            versions = lifecycle.of_layer(connection, self._parent, self._layer)
        step, active = files.next_step(versions, self._model, self._digest), lifecycle.active_among(versions)
        if step == "propose" and files.is_on_disk(self._model, self._digest):
            self._read()
        if step in ("load", "retire"):
            active = None
        unnumbered = ApprovedReference(self._digest, self._read) if self._digest else None
        parts = checkpoints.read_monitor(self._store, self._model.name)
        monitor = Monitor.open(self._model, parts, approved=self._approved(active) if active else unnumbered)
        monitor.version, self._monitor = active.version if active else None, monitor
        return monitor

    def start(self, monitor: Monitor) -> None:
        """Brings the store up to the config: its reference file, and its pauses."""
        files.follow_config(self._store, self._model, self._digest, self._read)
        if not self._layer:
            pauses.follow_config(self._store, self._model)
        self._decisions.read()
        self._read.cache_clear()
        active = self._active
        if monitor.version is None and active and active.key == self._digest:
            monitor.version = active.version
        if monitor.version != (active.version if active else None):
            raise checkpoints.SupersededError
        self._apply(monitor)

    def follow(self, monitor: Monitor) -> Monitor | None:
        """Gives the monitor to publish if a decision has changed it. Everything before must be committed."""
        polled = self._decisions.poll()
        if (self._active.version if self._active else None) != monitor.version:
            monitor = self.open()
            self._read.cache_clear()
            if monitor.version is None:
                raise checkpoints.SupersededError  # by a replica with another config
            log.info("%s: reference version %s is in force", self._model.name, monitor.version)
            self._apply(monitor)
            return monitor
        changed = self._apply(monitor)  # every time, as a provisional baseline is fitted again unasked
        if not polled:
            return monitor if changed else None
        if not self._layer and pauses.have_expired(self._decisions.pauses):
            pauses.log_expiry(self._store, self._parent)
        if (began := time.monotonic()) >= self._rest_until:
            self._propose(monitor)
            self._rest_until = began + _REST * (time.monotonic() - began)
        return monitor if changed or list(self._samples()) != self._published else None

    def outcomes(self, stream: OutcomeLayer) -> OutcomeLayer:
        """The model's outcome layer, as it learns from the file in force."""
        self._outcomes = self._outcomes or OutcomeReference(self._store, stream, self._digest)
        self._outcomes.follow(self._decisions)
        return self._outcomes.stream

    def parts(self, monitor: Monitor) -> Mapping[str, bytes]:
        sample = storage.sample_parts(monitor.take_sample(), kept_windows(self._model), self._mark)
        return sample | (self._books.parts() if self._books else {})

    def shown(self, snapshot: Snapshot) -> Snapshot:
        self._published = list(self._samples())
        return replace(snapshot, samples=(*snapshot.samples, *self._published))

    @property
    def _active(self) -> ReferenceVersion | None:
        return lifecycle.active_among(each for each in self._decisions.versions if each.layer == self._layer)

    @property
    def _pending(self) -> list[ReferenceVersion]:
        return [
            each for each in self._decisions.versions if each.layer == self._layer and each.state != "active"
        ]

    def _approved(self, version: ReferenceVersion) -> ApprovedReference:
        return files.approved(self._store, version, self._model, self._digest, self._read)

    def _apply(self, monitor: Monitor) -> bool:
        if self._books:
            self._books.follow(monitor)
        return self._decisions.apply(monitor)

    def _propose(self, monitor: Monitor) -> None:
        if self._lacks_one() and not self._pending:
            self._learn(monitor)
        for version in self._pending:
            if version.warning and not monitor.open_drift(version.warning):
                self._withdraw(version, "its warning has ended")
            elif version.state == "gathering" and self._is_due(version.version, monitor):
                self._gather(monitor, version)
            elif version.state == "proposed" and self._paused_since(version):
                self._withdraw(version, "some of its windows have been paused since")
        if self._books and (active := self._active):
            self._books.propose(monitor, self._approved(active), self._sample)
            self._read.cache_clear()

    def _lacks_one(self) -> bool:
        """Without a file, only live traffic can give a reference to a new column."""
        active = self._active
        return not active or bool(not self._digest and compatibility.unscored(active, self._model))

    def _learn(self, monitor: Monitor) -> None:
        wanted = proposals.windows_to_learn(self._model)
        if monitor.windows < wanted or not self._is_due(0, monitor):
            return
        if proposals.lacking(self._model, self._sample(), wanted):
            return
        lacking = "no reference for some columns" if self._active else "no reference"
        reason = f"The model has {lacking}, so daews learned one from live traffic."
        with self._store.writing() as connection:
            audit.lock(connection)
            withdrawn = lifecycle.of_layer(connection, self._parent, self._layer, "withdrawn")
            if not (
                self._active and any(each.withdrawn_by and each.reason == reason for each in withdrawn[:1])
            ):
                asked = lifecycle.draft(self._parent, "live", SYSTEM, reason, layer=self._layer)
                lifecycle.request(connection, SYSTEM, asked)
        self._decisions.read()

    def _is_due(self, number: int, monitor: Monitor) -> bool:
        before, self._tried[number] = self._tried.get(number), monitor.windows
        return before != monitor.windows

    def _paused_since(self, version: ReferenceVersion) -> bool:
        if version.live_span is None:
            return False
        first, last = version.live_span
        newer = (each for each in self._decisions.pauses if each.id > version.entry and not each.cancelled)
        return any(each.start <= last and each.until > first for each in newer)

    def _sample(self, *, by_cohort: bool = False) -> pl.DataFrame:
        kept = storage.read_sample(self._store, self._model.name, self._mark)
        return paused_windows.sample(
            kept, paused_windows.spans(self._decisions.pauses), self._model, by_cohort=by_cohort
        )

    def _gather(self, monitor: Monitor, version: ReferenceVersion) -> None:
        active = self._active
        current = (active, files.rows_of(self._store, active, self._model)) if active else None
        opened = monitor.open_drift(version.warning) if current else None
        kept = self._sample(by_cohort=opened is not None and "all" not in opened.episode.cohorts[:1])
        try:
            if current and opened:
                candidate = proposals.accepting(monitor, opened, kept, current[1])
            else:
                wanted = version.latest or proposals.windows_to_learn(self._model)
                kept = proposals.latest(kept, version.latest) if version.latest else kept
                candidate = proposals.from_live(monitor, kept, current[1].batch if current else None, wanted)
        except Exception:  # a proposal must never stop the scoring
            log.exception("%s: version %d could not be made", self._model.name, version.version)
            candidate = Candidate(None, [proposals.FAILED])
        made, rows = lifecycle.filled(self._store, self._model, version, candidate, current), None
        if candidate.reference and all(each.passed for each in candidate.checks):
            times = proposals.latest(kept, candidate.windows or 1)[TIME].to_numpy()
            span = instant(times.min()), instant(times.max())
            made = made.model_copy(
                update={"state": "proposed", "live_span": span, "entry": self._decisions.entry}
            )
            rows = storage.packed(candidate.reference.batch)
        with self._store.writing() as connection:
            if lifecycle.is_unchanged(connection, version):
                storage.change_version(connection, made, rows)
                if rows:
                    lifecycle.log(connection, SYSTEM, "proposed", made, made.reason, rows)
                    log.info(
                        "%s: reference version %d awaits approval; see `daews reference list`",
                        self._model.name,
                        made.version,
                    )
        self._decisions.read()

    def _withdraw(self, version: ReferenceVersion, reason: str) -> None:
        with self._store.writing() as connection:
            if lifecycle.is_unchanged(connection, version):
                lifecycle.withdraw(connection, SYSTEM, version, reason)
        self._decisions.read()

    def _samples(self) -> Iterator[Sample]:
        labels, active = (self._parent, self._layer or "observable"), self._active
        yield Sample(catalog.REFERENCE_VERSION, labels, active.version if active else 0)
        yield Sample(
            catalog.REFERENCE_AWAITING, labels, sum(each.state == "proposed" for each in self._pending)
        )
        if active and active.dated:
            yield Sample(catalog.REFERENCE_TIME, labels, active.dated.timestamp())
        prefix = f"{self._layer}:" if self._layer else ""
        for each in active.from_anchor if active else ():
            yield Sample(
                catalog.ANCHOR_DISTANCE, (self._parent, each.cohort, prefix + each.feature), each.distance
            )
        if self._books and self._monitor:
            yield from self._books.account(self._monitor).samples(self._parent)
