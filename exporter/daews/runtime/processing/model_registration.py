"""Keeps the store's model registry in step with this replica's config, and holds the models' leases."""

import logging
import socket
import threading
import time
from collections.abc import Mapping

from daews.layers.interface import parent_of
from daews.runtime import clock
from daews.runtime.loaded_config import LoadedConfig
from daews.runtime.metrics_cache import MetricsCache
from daews.store import audit, model_registry
from daews.store.access.roles import SYSTEM
from daews.store.database import Store, StoreError
from daews.store.leases import open_leases
from daews.store.model_registry import RegisteredModel
from daews.telemetry.events import emit_warning_events

_TAKEOVER_SECONDS = 15  # for a replica with newer settings to take the leases, or to come back

log = logging.getLogger(__name__)


class ModelRegistration:
    """The config that was loaded last counts, for as long as a replica runs it."""

    def __init__(self, store: Store, metrics_cache: MetricsCache) -> None:
        self._store, self._metrics_cache = store, metrics_cache
        self._lock = threading.Lock()
        self._leases = open_leases(store, {})
        self._wanted: Mapping[str, RegisteredModel] = {}
        self._sha256 = ""
        self._leaving: set[str] = set()  # not in this config; they retire once no replica serves them
        self._outdated_since: dict[str, float] = {}  # for leased models whose registered settings differ

    def register(self, loaded_config: LoadedConfig, trigger: str) -> list[str]:
        """Registers and audits a config. Returns the models that it, or a config before it, has removed."""
        with self._lock:
            with self._store.reading() as connection:
                self._metrics_cache.track(
                    [*loaded_config.listings, *model_registry.read_registry(connection)]
                )
            with self._store.writing() as connection:
                before = model_registry.register_models(connection, loaded_config.listings, clock.now())
                others = {
                    name: before[name]
                    for name in before.keys()
                    & self._metrics_cache.statuses.keys() - loaded_config.listings.keys()
                }
                leaving = _removed_by(others, before, loaded_config)
                changes = _changes(before, loaded_config, leaving)
                if trigger != "start" or (before and any(changes.values())):
                    detail = {"trigger": trigger, "host": socket.gethostname(), **changes}
                    audit.append(
                        connection, SYSTEM, "config.loaded", subject=loaded_config.sha256, detail=detail
                    )
            self._leaving = {*self._leaving, *self._wanted, *leaving} - loaded_config.listings.keys()
            self._wanted, self._sha256, self._outdated_since = (
                loaded_config.listings,
                loaded_config.sha256,
                {},
            )
            self._leases.serve(
                {name: self._metrics_cache.statuses[name].number for name in loaded_config.listings}
            )
            gone = (name for name, entry in others.items() if entry.retired or name in self._leaving)
            return sorted(name for name in gone if name == parent_of(name))

    def renew(self) -> None:
        """Renews the leases, and retires removed models. Call it about once a second."""
        with self._lock:
            before = self._metrics_cache.closing
            try:
                with self._store.reading() as connection:
                    listed = model_registry.read_registry(connection)
                outdated = {
                    name
                    for name, wanted in self._wanted.items()
                    if name not in listed or not listed[name].matches(wanted)
                }
                closing = self._metrics_cache.closing = frozenset(self._leases.renew(outdated))
            except StoreError:
                self._metrics_cache.closing = frozenset()
                raise
            for name in sorted((closing ^ before) & self._wanted.keys()):
                log.info(
                    "%s: %s closes its windows", name, "another process" if name in before else "this process"
                )
            self._take_over(outdated & closing)
            self._retire()

    def release(self) -> None:
        with self._lock:
            self._leases.release()

    def _take_over(self, outdated: set[str]) -> None:
        """Registers this replica's settings if none with the registered ones comes, as after a rollback."""
        now = time.monotonic()
        self._outdated_since = {name: self._outdated_since.get(name, now) for name in outdated}
        if due := [name for name, since in self._outdated_since.items() if now - since >= _TAKEOVER_SECONDS]:
            with self._store.writing() as connection:
                model_registry.register_models(
                    connection, {name: self._wanted[name] for name in due}, clock.now()
                )
                detail = {"trigger": "takeover", "host": socket.gethostname(), "changed": sorted(due)}
                audit.append(connection, SYSTEM, "config.loaded", subject=self._sha256, detail=detail)

    def _retire(self) -> None:
        """Retires the removed models that no replica serves any longer."""
        if gone := self._leases.unserved(
            {name: self._metrics_cache.statuses[name].number for name in self._leaving}
        ):
            with self._store.writing() as connection:
                ended = model_registry.retire(connection, gone, clock.now())
            self._leaving -= gone
            emit_warning_events(ended)
            log.info("retired, as no longer in the config: %s", ", ".join(sorted(gone)))


def _removed_by(
    others: Mapping[str, RegisteredModel], before: Mapping[str, RegisteredModel], loaded_config: LoadedConfig
) -> set[str]:
    """The registered models that this config has removed.

    A config succeeds one at its own path, or one with a model in common. Other configs only share the store.
    """
    files = {entry.file for entry in loaded_config.listings.values()}
    digests = {before[name].sha256 for name in before.keys() & loaded_config.listings.keys()}
    return {
        name
        for name, entry in others.items()
        if not entry.retired and (entry.file in files or entry.sha256 in digests)
    }


def _changes(
    before: Mapping[str, RegisteredModel], loaded_config: LoadedConfig, leaving: set[str]
) -> dict[str, list[str]]:
    added = {name for name in loaded_config.models if name not in before or before[name].retired}
    changed = [
        name
        for name in loaded_config.models.keys() - added
        if not before[name].matches(loaded_config.listings[name])
    ]
    removed = [name for name in leaving if name == parent_of(name)]
    return {"added": sorted(added), "changed": sorted(changed), "removed": sorted(removed)}
