"""Keeps a monitor on the reference and the pauses in force, and makes proposals from its windows."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256

import polars as pl

from daews.config.schema import Model
from daews.episodes.episode import Episode, instant
from daews.ingest.batch import TIME
from daews.ingest.reference_file import read_isolated
from daews.layers.interface import Layer, parent_of
from daews.layers.monitor import ColumnMonitor
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot
from daews.metrics.status import BudgetStatus
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor, kept_windows
from daews.references import compatibility, files, lifecycle, proposals, storage
from daews.references.approved_history import with_approved_history
from daews.references.budget_monitor import BudgetMonitor
from daews.references.in_force import ManagedMonitor, ReferenceInForce
from daews.references.proposals import Candidate
from daews.references.versions import ReferenceVersion
from daews.review import paused_windows, pauses
from daews.store import audit, checkpoints
from daews.store.access.roles import SYSTEM
from daews.store.database import Store
from daews.store.episodes import micros

_PROPOSAL_TIME_FACTOR = 10  # making proposals takes at most one part in this many of the time

log = logging.getLogger(__name__)


class ReferenceManager(ManagedMonitor):
    """For a model's own columns, and for a layer with rows of its own. Each has its reference versions."""

    def __init__(
        self, store: Store, model: Model, layer: Layer | None, digest: str, *, had_rows: bool
    ) -> None:
        """Opens the monitor, and writes nothing. Raises InputError if a new reference file is unusable.

        With a `layer`, `model` is that layer's. `digest` is of the reference file as the config was loaded.
        """
        self._store, self._model, self._digest = store, model, digest
        self._parent, self._layer = parent_of(model.name), layer
        self._layer_name = layer.name if layer else None
        self._read = cache(layer.reference if layer else partial(read_isolated, model))
        # Sampled rows are only of use while they are read and cut into windows in the same way.
        self._sample_key = sha256(
            f"{compatibility.reading_digest(model)} {model.window}".encode()
        ).hexdigest()[:16]
        self.in_force = ReferenceInForce(store, model)
        self._budget_monitor = None if layer else BudgetMonitor(store, model, self.in_force)
        self._published: list[Sample] = []
        self._next_proposal_at = 0.0
        self._windows_at_last_try: dict[int, int] = {}  # by version, the windows closed at the last attempt
        self._open()
        if had_rows and not self._monitor.windows:  # a repair could save nothing
            self._monitor.expect_reference_volume()

    def _open(self) -> None:
        self.in_force.read()
        with self._store.reading() as connection:
            versions = lifecycle.of_layer(connection, self._parent, self._layer_name)
        step, active = files.next_step(versions, self._model, self._digest), lifecycle.active_among(versions)
        if step == "propose" and files.is_on_disk(self._model, self._digest):
            self._read()
        if step in ("load", "retire"):
            active = None
        unnumbered = ApprovedReference(self._digest, self._read) if self._digest else None
        parts = checkpoints.read_monitor(self._store, self._model.name)
        monitor = Monitor.open(self._model, parts, approved=self._approved(active) if active else unnumbered)
        monitor.version = active.version if active else None
        self._monitor, self.monitor = monitor, ColumnMonitor(monitor, self._layer)

    def start(self) -> None:
        """Brings the store up to the config: its reference file, and its pauses."""
        files.follow_config(self._store, self._model, self._digest, self._read)
        if not self._layer:
            pauses.sync_config_pauses(self._store, self._model)
        self.in_force.read()
        self._read.cache_clear()
        monitor, active = self._monitor, self._active
        if monitor.version is None and active and active.key == self._digest:
            monitor.version = active.version
        if monitor.version != (active.version if active else None):
            raise checkpoints.SupersededError
        self._apply(monitor)

    def follow_decisions(self) -> bool:
        polled = self.in_force.poll()
        if (self._active.version if self._active else None) != self._monitor.version:
            self._open()
            self._read.cache_clear()
            if self._monitor.version is None:
                raise checkpoints.SupersededError  # by a replica with another config
            log.info("%s: reference version %s is in force", self._model.name, self._monitor.version)
            self._apply(self._monitor)
            return True
        changed = self._apply(self._monitor)  # every time, as a provisional baseline is fitted again unasked
        if not polled:
            return changed
        if not self._layer and pauses.unlogged_expired(self.in_force.pauses):
            pauses.log_expiry(self._store, self._parent)
        if (began := time.monotonic()) >= self._next_proposal_at:
            self._propose(self._monitor)
            self._next_proposal_at = began + _PROPOSAL_TIME_FACTOR * (time.monotonic() - began)
        return changed or list(self._samples()) != self._published

    def take_parts(self) -> Mapping[str, bytes]:
        sample = storage.sample_parts(
            self._monitor.take_sample(), kept_windows(self._model), self._sample_key
        )
        return sample | (self._budget_monitor.parts() if self._budget_monitor else {})

    def with_reference_gauges(self, snapshot: Snapshot) -> Snapshot:
        self._published = list(self._samples())
        active = self._active
        reference_time = micros(active.dated) if active and active.dated else None
        budget = None
        if self._budget_monitor:
            use = self._budget_monitor.account(self._monitor)
            budget = BudgetStatus(int(use.dismissed), float(use.allowed), bool(use.exceeded))
        status = snapshot.status.with_reference(reference_time, budget)
        return replace(snapshot, samples=(*snapshot.samples, *self._published), status=status)

    @property
    def _active(self) -> ReferenceVersion | None:
        return lifecycle.active_among(
            each for each in self.in_force.versions if each.layer == self._layer_name
        )

    @property
    def _pending(self) -> list[ReferenceVersion]:
        return [
            each
            for each in self.in_force.versions
            if each.layer == self._layer_name and each.state != "active"
        ]

    def _approved(self, version: ReferenceVersion) -> ApprovedReference:
        return files.approved(self._store, version, self._model, self._digest, self._read)

    def _apply(self, monitor: Monitor) -> bool:
        if self._budget_monitor:
            self._budget_monitor.follow(monitor)
        return self.in_force.apply(monitor)

    def _propose(self, monitor: Monitor) -> None:
        if self._needs_live_reference() and not self._pending:
            self._request_live_reference(monitor)
        for version in self._pending:
            if version.warning and not _open_episode(monitor, version):
                self._withdraw(version, "its warning has ended")
            elif version.state == "gathering" and self._has_new_windows(version.version, monitor):
                self._gather(monitor, version)
            elif version.state == "proposed" and self._paused_since(version):
                self._withdraw(version, "some of its windows have been paused since")
        if self._budget_monitor and (active := self._active):
            self._budget_monitor.propose(monitor, self._approved(active), self._sample)
            self._read.cache_clear()

    def _needs_live_reference(self) -> bool:
        """Without a file, only live traffic can give a reference to a new column."""
        active = self._active
        return not active or bool(not self._digest and compatibility.unscored(active, self._model))

    def _request_live_reference(self, monitor: Monitor) -> None:
        wanted = proposals.windows_to_learn(self._model)
        if monitor.windows < wanted or not self._has_new_windows(0, monitor):
            return
        if proposals.lacking(self._model, self._sample(), wanted):
            return
        lacking = "no reference for some columns" if self._active else "no reference"
        reason = f"The model has {lacking}, so daews learned one from live traffic."
        with self._store.writing() as connection:
            audit.lock(connection)
            withdrawn = lifecycle.of_layer(connection, self._parent, self._layer_name, "withdrawn")
            if not (
                self._active and any(each.withdrawn_by and each.reason == reason for each in withdrawn[:1])
            ):
                draft = lifecycle.draft(self._parent, "live", SYSTEM, reason, layer=self._layer_name)
                lifecycle.request(connection, SYSTEM, draft)
        self.in_force.read()

    def _has_new_windows(self, number: int, monitor: Monitor) -> bool:
        before, self._windows_at_last_try[number] = self._windows_at_last_try.get(number), monitor.windows
        return before != monitor.windows

    def _paused_since(self, version: ReferenceVersion) -> bool:
        if version.live_span is None:
            return False
        first, last = version.live_span
        newer = (each for each in self.in_force.pauses if each.id > version.entry and not each.cancelled)
        return any(each.start <= last and each.until > first for each in newer)

    def _sample(self, *, by_cohort: bool = False) -> pl.DataFrame:
        sample = storage.read_sample(self._store, self._model.name, self._sample_key)
        return paused_windows.unpaused_rows(
            sample, paused_windows.pause_spans(self.in_force.pauses), self._model, by_cohort=by_cohort
        )

    def _gather(self, monitor: Monitor, version: ReferenceVersion) -> None:
        active = self._active
        current = (active, files.rows_of(self._store, active, self._model)) if active else None
        open_episode = _open_episode(monitor, version) if current else None
        sample = self._sample(by_cohort=open_episode is not None and "all" not in open_episode.cohorts[:1])
        try:
            if current and open_episode:
                candidate = proposals.from_accepted_episode(monitor, open_episode, sample, current[1])
            else:
                wanted = version.latest or proposals.windows_to_learn(self._model)
                sample = proposals.latest(sample, version.latest) if version.latest else sample
                candidate = proposals.from_live(
                    monitor, sample, current[1].batch if current else None, wanted
                )
                if active and not version.latest:
                    candidate = with_approved_history(self._store, monitor, active, candidate)
        except Exception:  # a proposal must never stop the scoring
            log.exception("%s: version %d could not be made", self._model.name, version.version)
            candidate = Candidate(None, [proposals.FAILED])
        proposal, rows = lifecycle.with_candidate(self._store, self._model, version, candidate, current), None
        if candidate.reference and all(each.passed for each in candidate.checks):
            times = proposals.latest(sample, candidate.windows or 1)[TIME].to_numpy()
            span = instant(times.min()), instant(times.max())
            proposal = proposal.model_copy(
                update={"state": "proposed", "live_span": span, "entry": self.in_force.entry}
            )
            rows = storage.packed(candidate.reference.batch)
        with self._store.writing() as connection:
            if lifecycle.is_unchanged(connection, version):
                storage.change_version(connection, proposal, rows)
                if rows:
                    lifecycle.log(connection, SYSTEM, "proposed", proposal, proposal.reason, rows)
                    log.info(
                        "%s: reference version %d awaits approval; see `daews reference list`",
                        self._model.name,
                        proposal.version,
                    )
        self.in_force.read()

    def _withdraw(self, version: ReferenceVersion, reason: str) -> None:
        with self._store.writing() as connection:
            if lifecycle.is_unchanged(connection, version):
                lifecycle.withdraw(connection, SYSTEM, version, reason)
        self.in_force.read()

    def _samples(self) -> Iterator[Sample]:
        labels, active = (self._parent, self._layer_name or "observable"), self._active
        yield Sample(catalog.REFERENCE_VERSION, labels, active.version if active else 0)
        yield Sample(
            catalog.REFERENCE_AWAITING, labels, sum(each.state == "proposed" for each in self._pending)
        )
        if active and active.dated:
            yield Sample(catalog.REFERENCE_TIME, labels, active.dated.timestamp())
        prefix = f"{self._layer_name}:" if self._layer else ""
        for each in active.from_anchor if active else ():
            yield Sample(
                catalog.ANCHOR_DISTANCE, (self._parent, each.cohort, prefix + each.feature), each.distance
            )
        if self._budget_monitor:
            yield from self._budget_monitor.account(self._monitor).samples(self._parent)


def _open_episode(monitor: Monitor, version: ReferenceVersion) -> Episode | None:
    """The episode whose acceptance proposed the version, for as long as it is open."""
    return next((episode for episode in monitor.open_episodes() if episode.id == version.warning), None)
