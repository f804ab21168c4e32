"""The reference version, recalibration and pauses in force, and how a window processor follows them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from daews.config.schema import Model
from daews.ingest.reference_file import read_isolated
from daews.layers.interface import Layer, parent_of
from daews.layers.monitor import LayerMonitor
from daews.metrics.samples import Snapshot
from daews.monitor.fitting.widening import with_scale_factors
from daews.monitor.monitor import Monitor
from daews.references import compatibility, files, storage
from daews.references.versions import ReferenceVersion
from daews.review.history import confirmed_ids
from daews.store import audit, checkpoints
from daews.store.database import Store
from daews.store.pauses import StoredPause, read_pauses

_POLL_SECONDS = 0.5


class ReferenceInForce:
    """What people have decided about a model. It is only read again once the audit log has grown."""

    def __init__(self, store: Store, model: Model) -> None:
        """`model` may be a layer's."""
        self._store, self._name = store, parent_of(model.name)
        self._polled_at = 0.0
        self.entry = -1  # the newest entry of the audit log when the decisions were read
        self.versions: list[ReferenceVersion] = []  # in force or pending, of all layers
        self.pauses: list[StoredPause] = []
        self.confirmed: frozenset[str] = frozenset()  # the ids of open warnings
        self.labelled: ReferenceVersion | None = None  # the version for layers that need labels

    @property
    def main(self) -> ReferenceVersion | None:
        """The version in force for the model's own columns."""
        return next((each for each in self.versions if each.state == "active" and not each.layer), None)

    def poll(self) -> bool:
        """Reads any new decisions, unless it has just looked. Says whether it looked."""
        if time.monotonic() - self._polled_at < _POLL_SECONDS:
            return False
        with self._store.reading() as connection:
            has_grown = audit.read_head(connection).number != self.entry
        if has_grown:
            self.read()
        self._polled_at = time.monotonic()
        return True

    def read(self) -> None:
        with self._store.reading() as connection:
            entry = audit.read_head(connection).number
            self.versions = storage.read_versions(connection, self._name, ("active", *storage.PENDING))
            self.pauses = read_pauses(connection, self._name)
            self.confirmed = confirmed_ids(connection, self._name)
            number = self.main.outcomes_from if self.main else None
            self.labelled = storage.read_version(connection, self._name, number) if number else None
        self.entry = entry

    def apply(self, monitor: Monitor) -> bool:
        """Puts pauses, confirmations and the recalibration in force. Says whether the monitor changed."""
        layer = monitor.model.name.partition("/")[2].partition("/")[0]
        before = monitor.baseline
        monitor.baseline = with_scale_factors(before, self.main.widened if self.main else {}, layer)
        paused = monitor.pause(pause.as_pause() for pause in self.pauses if not pause.cancelled)
        fired = monitor.confirm(self.confirmed)
        return paused or fired or monitor.baseline is not before


class ManagedMonitor(ABC):
    """A window processor's monitor, which is kept on the reference and the pauses in force."""

    monitor: LayerMonitor  # `follow_decisions` may replace it
    in_force: ReferenceInForce

    @abstractmethod
    def start(self) -> None:
        """Makes the first changes to the store and the monitor, once the replica holds the lease."""

    @abstractmethod
    def follow_decisions(self) -> bool:
        """Says whether there is something new to publish. Everything before must have been committed."""

    def with_reference_gauges(self, snapshot: Snapshot) -> Snapshot:
        return snapshot

    def take_parts(self) -> Mapping[str, bytes]:
        """The parts to store beside the monitor's checkpoint."""
        return {}


class LayerReference:
    """Keeps a layer on its parent's approved reference, whatever the config's file holds by now."""

    def __init__(self, store: Store, layer: Layer, digest: str) -> None:
        self._store, self._as_configured, self._digest = store, layer, digest
        self._digest_on_disk = digest if files.is_on_disk(layer.parent, digest) else None
        self._key: str | None = None  # of the stored rows in use; None while the config's file is used
        self.layer = layer

    def follow(self, in_force: ReferenceInForce) -> bool:
        """Says whether `layer` now learns from other rows."""
        parent = self.layer.parent
        version = in_force.labelled if self.layer.needs_labels else in_force.main
        approved = None
        if version and version.key != self._digest_on_disk and compatibility.covers_a_column(version, parent):
            approved = files.approved(
                self._store, version, parent, self._digest, lambda: read_isolated(parent)
            )
        key = approved.key if approved else None
        if key == self._key:
            return False
        self._key = key
        self.layer = replace(self._as_configured, approved=approved) if approved else self._as_configured
        return True


class ParentReferenceFollower(ManagedMonitor):
    """For a layer that is computed from its model's rows, and so has no reference versions of its own."""

    def __init__(self, store: Store, layer: Layer, digest: str) -> None:
        self.in_force = ReferenceInForce(store, layer.model)
        self.in_force.read()
        self._reference = LayerReference(store, layer, digest)
        self._reference.follow(self.in_force)
        stored_tables = checkpoints.read_parts(store, layer.model.name, checkpoints.FRAMES)
        tables = {name: pl.read_ipc_stream(stored) for name, stored in stored_tables.items()}
        parts = checkpoints.read_monitor(store, layer.model.name)
        self.monitor = self._reference.layer.open_monitor(parts, tables)

    def start(self) -> None:
        self.follow_decisions()

    def follow_decisions(self) -> bool:
        """Raises SupersededError once another reference is approved, so that the monitor is opened anew."""
        self.in_force.poll()
        if self._reference.follow(self.in_force):
            raise checkpoints.SupersededError
        changed = [self.in_force.apply(monitor) for monitor in self.monitor.monitors]
        return any(changed)
