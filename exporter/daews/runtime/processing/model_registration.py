"""Keeps the store's lineup in step with this replica's config, and claims models accordingly."""

import logging
import socket
import threading
import time
from collections.abc import Mapping

from daews.layers.interface import parent_of
from daews.runtime import clock
from daews.runtime.loaded_config import Edition
from daews.runtime.metrics_cache import Board
from daews.store import audit, model_registry
from daews.store.access.roles import SYSTEM
from daews.store.database import Store, StoreError
from daews.store.leases import open_claims
from daews.store.model_registry import Listing
from daews.telemetry.events import announce

_PATIENCE_SECONDS = 15  # for a replica with newer settings to claim its models, or to come back

log = logging.getLogger(__name__)


class Registrar:
    """The config that was loaded last counts, for as long as a replica runs it."""

    def __init__(self, store: Store, board: Board) -> None:
        self._store, self._board = store, board
        self._lock = threading.Lock()
        self._claims = open_claims(store, {})
        self._wanted: Mapping[str, Listing] = {}
        self._sha256 = ""
        self._leaving: set[str] = set()  # not in this config; they retire once no replica serves them
        self._disputed: dict[str, float] = {}  # since when this replica has closed them by other settings

    def enrol(self, edition: Edition, trigger: str) -> list[str]:
        """Lists and audits a config. Gives the models that it, or a config before it, has removed."""
        with self._lock:
            with self._store.reading() as connection:
                self._board.track([*edition.listings, *model_registry.read_lineup(connection)])
            with self._store.writing() as connection:
                before = model_registry.enrol(connection, edition.listings, clock.now())
                others = {
                    name: before[name]
                    for name in before.keys() & self._board.statuses.keys() - edition.listings.keys()
                }
                leaving = _dropped(others, before, edition)
                changes = _changes(before, edition, leaving)
                if trigger != "start" or (before and any(changes.values())):
                    detail = {"trigger": trigger, "host": socket.gethostname(), **changes}
                    audit.append(connection, SYSTEM, "config.loaded", subject=edition.sha256, detail=detail)
            self._leaving = {*self._leaving, *self._wanted, *leaving} - edition.listings.keys()
            self._wanted, self._sha256, self._disputed = edition.listings, edition.sha256, {}
            self._claims.serve({name: self._board.statuses[name].number for name in edition.listings})
            gone = (name for name, each in others.items() if each.retired or name in self._leaving)
            return sorted(name for name in gone if name == parent_of(name))

    def renew(self) -> None:
        """Call it every second or so."""
        with self._lock:
            before = self._board.closing
            try:
                with self._store.reading() as connection:
                    listed = model_registry.read_lineup(connection)
                outdated = {
                    name
                    for name, wanted in self._wanted.items()
                    if name not in listed or not listed[name].matches(wanted)
                }
                closing = self._board.closing = frozenset(self._claims.renew(outdated))
            except StoreError:
                self._board.closing = frozenset()
                raise
            for name in sorted((closing ^ before) & self._wanted.keys()):
                log.info(
                    "%s: %s closes its windows", name, "another process" if name in before else "this process"
                )
            self._settle(outdated & closing)
            self._retire()

    def release(self) -> None:
        with self._lock:
            self._claims.release()

    def _settle(self, disputed: set[str]) -> None:
        """No replica with the listed settings has come for these, as after a rollout that was undone."""
        now = time.monotonic()
        self._disputed = {name: self._disputed.get(name, now) for name in disputed}
        if due := [name for name, since in self._disputed.items() if now - since >= _PATIENCE_SECONDS]:
            with self._store.writing() as connection:
                model_registry.enrol(connection, {name: self._wanted[name] for name in due}, clock.now())
                detail = {"trigger": "takeover", "host": socket.gethostname(), "changed": sorted(due)}
                audit.append(connection, SYSTEM, "config.loaded", subject=self._sha256, detail=detail)

    def _retire(self) -> None:
        if gone := self._claims.unserved({name: self._board.statuses[name].number for name in self._leaving}):
            with self._store.writing() as connection:
                ended = model_registry.retire(connection, gone, clock.now())
            self._leaving -= gone
            announce(ended)
            log.info("retired, as no longer in the config: %s", ", ".join(sorted(gone)))


def _dropped(others: Mapping[str, Listing], before: Mapping[str, Listing], edition: Edition) -> set[str]:
    """A config follows on from one at its path, or with a model in common. Others only share the store."""
    files = {each.file for each in edition.listings.values()}
    digests = {before[name].sha256 for name in before.keys() & edition.listings.keys()}
    return {
        name
        for name, each in others.items()
        if not each.retired and (each.file in files or each.sha256 in digests)
    }


def _changes(before: Mapping[str, Listing], edition: Edition, leaving: set[str]) -> dict[str, list[str]]:
    added = {name for name in edition.models if name not in before or before[name].retired}
    changed = [
        name for name in edition.models.keys() - added if not before[name].matches(edition.listings[name])
    ]
    removed = [name for name in leaving if name == parent_of(name)]
    return {"added": sorted(added), "changed": sorted(changed), "removed": sorted(removed)}
