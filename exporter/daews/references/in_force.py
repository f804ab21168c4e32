"""What people have decided about a model, as its closers see it and put it on their monitors."""

import time
from collections.abc import Iterable
from dataclasses import replace

from daews.config.schema import Model
from daews.ingest.reference_file import read_reference, reference_digest
from daews.layers.interface import parent_of
from daews.layers.outcome.layer import OutcomeLayer
from daews.monitor.fitting.approved_reference import widened
from daews.monitor.monitor import Monitor
from daews.references import compatibility, files, storage
from daews.references.versions import ReferenceVersion
from daews.store import audit, checkpoints
from daews.store.database import Store
from daews.store.pauses import StoredPause, read_pauses

_POLL_SECONDS = 0.5


class ReferenceInForce:
    """Every decision is audited, so nothing is read again until the log has grown."""

    def __init__(self, store: Store, model: Model) -> None:
        """`model` may be a stream's."""
        self._store, self._name = store, parent_of(model.name)
        self._polled_at = 0.0
        self.entry = -1  # of the audit log
        self.versions: list[ReferenceVersion] = []  # in force or pending, of all layers
        self.pauses: list[StoredPause] = []
        self.for_outcomes: ReferenceVersion | None = None

    @property
    def main(self) -> ReferenceVersion | None:
        """The version in force for the model's own columns."""
        return next((each for each in self.versions if each.state == "active" and not each.layer), None)

    def poll(self) -> bool:
        """Says whether it was time to look."""
        if time.monotonic() - self._polled_at < _POLL_SECONDS:
            return False
        with self._store.reading() as connection:
            grown = audit.read_head(connection).number != self.entry
        if grown:
            self.read()
        self._polled_at = time.monotonic()
        return True

    def read(self) -> None:
        with self._store.reading() as connection:
            entry = audit.read_head(connection).number
            self.versions = storage.read_versions(connection, self._name, ("active", *storage.PENDING))
            self.pauses = read_pauses(connection, self._name)
            number = self.main.outcomes_from if self.main else None
            self.for_outcomes = storage.read_version(connection, self._name, number) if number else None
        self.entry = entry

    def apply(self, monitor: Monitor) -> bool:
        """Puts the pauses and the recalibration in force. Says whether that changed the monitor."""
        layer = monitor.model.name.partition("/")[2].partition("/")[0]
        before = monitor.baseline
        monitor.baseline = widened(before, self.main.widened if self.main else {}, layer)
        paused = monitor.pause(each.as_pause() for each in self.pauses if not each.cancelled)
        return paused or monitor.baseline is not before


class OutcomeReference:
    """The outcome layer as it learns from the last approved file, whatever the config's holds by now."""

    def __init__(self, store: Store, stream: OutcomeLayer, digest: str) -> None:
        self._store, self._plain, self._digest = store, stream, digest
        self._on_disk = digest if files.is_on_disk(stream.parent, digest) else None
        self._key: str | None = None  # of the stored rows in use
        self.stream = stream

    def follow(self, decisions: ReferenceInForce) -> bool:
        """Says whether `stream` is another."""
        parent, version = self._plain.parent, decisions.for_outcomes
        approved = None
        if version and version.key != self._on_disk and compatibility.is_of_use(version, parent):
            approved = files.approved(
                self._store, version, parent, self._digest, lambda: read_reference(parent)
            )
        key = approved.key if approved else None
        if key == self._key:
            return False
        self._key, self.stream = key, replace(self._plain, approved=approved) if approved else self._plain
        return True


class OutcomeReferenceFollower:
    """For the outcome layer's closer, which has no versions of its own."""

    def __init__(self, store: Store, stream: OutcomeLayer, digest: str | None = None) -> None:
        """`digest` is of the config's reference file as it was loaded; left out, as it is now."""
        digest = reference_digest(stream.parent) if digest is None else digest
        self._decisions, self._outcomes = (
            ReferenceInForce(store, stream.model),
            OutcomeReference(store, stream, digest),
        )
        self._decisions.read()
        self._outcomes.follow(self._decisions)
        self.stream = self._outcomes.stream

    def follow(self, monitors: Iterable[Monitor]) -> bool:
        """Says whether the monitors changed. Raises SupersededError once another file is approved."""
        self._decisions.poll()
        if self._outcomes.follow(self._decisions):
            raise checkpoints.SupersededError
        return sum(map(self._decisions.apply, monitors)) > 0
