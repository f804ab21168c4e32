"""Leases decide which process runs each model's window processor.

A lease only saves the others from doing the same work. What keeps a window from closing twice is the
version check in `checkpoints.commit`, so a process that has lost its lease without knowing does no harm.
"""

import fcntl
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

import sqlalchemy as sa

from daews.store.database import Store, StoreError, store_errors

_SILENCE_LIMIT = "20s"  # PostgreSQL then ends the session of a frozen replica, which frees its locks
_LOCKS = sa.text(
    "SELECT classid::bigint, objid::bigint, pid FROM pg_locks"
    " WHERE locktype = 'advisory' AND granted AND objsubid = 2"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class Leases(Protocol):
    """One process's leases. A process serves the models of its config, and closes those that it leases."""

    def serve(self, numbers: Mapping[str, int]) -> None:
        """Changes which models this process serves, from the next `renew` on."""

    def renew(self, outdated: Collection[str] = ()) -> set[str]:
        """Gives the models whose windows this process should close now. Call it every second or so.

        Another process has loaded newer settings for the `outdated` ones.
        """

    def unserved(self, numbers: Mapping[str, int]) -> set[str]:
        """Gives those of these models that no process serves. Call it after `renew`."""

    def release(self) -> None: ...


def open_leases(store: Store, numbers: Mapping[str, int]) -> Leases:
    """`numbers` holds the store's number for each model that this process serves."""
    return FileLeases(store.file, numbers) if store.file else AdvisoryLeases(store, numbers)


class FileLeases:
    """On SQLite, the first process to lock a model's file keeps the model until it ends."""

    def __init__(self, database: Path, numbers: Mapping[str, int]) -> None:
        self._database = database
        self._numbers = numbers
        self._held: dict[str, IO[str]] = {}

    def serve(self, numbers: Mapping[str, int]) -> None:
        self._numbers = numbers

    def renew(self, outdated: Collection[str] = ()) -> set[str]:
        for name in self._held.keys() - self._numbers.keys():
            self._held.pop(name).close()
        for name in self._numbers.keys() - self._held.keys():
            if lock := self._lock(self._numbers[name]):
                self._held[name] = lock
        return set(self._held)

    def unserved(self, numbers: Mapping[str, int]) -> set[str]:
        free = set()
        for name, number in numbers.items():
            if lock := self._lock(number):
                lock.close()
                free.add(name)
        return free

    def _lock(self, number: int) -> IO[str] | None:
        try:
            lock = Path(f"{self._database}-closing-{number}").open("a")  # noqa: SIM115
        except OSError as error:
            raise StoreError(str(error)) from error
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return None
        return lock

    def release(self) -> None:
        while self._held:
            self._held.popitem()[1].close()


class AdvisoryLeases:
    """On PostgreSQL, a replica holds a shared lock on each model it serves, and an exclusive one on each
    that it closes. All read the same locks, so all work out the same fair assignment.

    A further shared lock says that a replica has the model's newest settings. Such replicas go first, or
    in a rolling update the model would pass between two configs, and be reset each time.
    """

    def __init__(self, store: Store, numbers: Mapping[str, int]) -> None:
        self._store = store
        self.serve(numbers)
        # Locks are database-wide; the store's id keeps these apart from other stores' and programs'.
        self._serving = int(store.id[:7], 16) * 4
        self._closing = self._serving + 1
        self._up_to_date = self._serving + 2
        self._session: sa.Connection | None = None
        self._shared: set[tuple[int, int]] = set()
        self._served: set[int] = set()  # The models that any replica serves.

    def serve(self, numbers: Mapping[str, int]) -> None:
        self._names = {number: name for name, number in numbers.items()}

    def renew(self, outdated: Collection[str] = ()) -> set[str]:
        if self._session is not None:
            with suppress(StoreError):  # A lost session is no outage, if a new one can be had.
                return self._renew(outdated)
        return self._renew(outdated)

    def unserved(self, numbers: Mapping[str, int]) -> set[str]:
        return {name for name, number in numbers.items() if number not in self._served}

    def _renew(self, outdated: Collection[str]) -> set[str]:
        try:
            with store_errors():
                session = self._session or self._open_session()
                self._take_shared_locks(session, outdated)
                return {self._names[number] for number in self._rebalance(session)}
        except StoreError:
            self.release()
            raise

    def release(self) -> None:
        if self._session is not None:
            self._session.invalidate()  # The locks end with the session.
            self._session.close()
            self._session = None

    def _open_session(self) -> sa.Connection:
        session = self._store.connect().execution_options(isolation_level="AUTOCOMMIT")
        self._session = session
        session.exec_driver_sql(f"SET idle_session_timeout = '{_SILENCE_LIMIT}'")
        self._shared = set()
        return session

    def _take_shared_locks(self, session: sa.Connection, outdated: Collection[str]) -> None:
        wanted = {(self._serving, number) for number in self._names}
        wanted |= {(self._up_to_date, number) for number, name in self._names.items() if name not in outdated}
        for key in sorted(wanted - self._shared):
            session.execute(sa.select(sa.func.pg_advisory_lock_shared(*key)))
        for key in self._shared - wanted:
            session.execute(sa.select(sa.func.pg_advisory_unlock_shared(*key)))
        self._shared = wanted

    def _rebalance(self, session: sa.Connection) -> set[int]:
        """Releases and takes exclusive locks to match the fair assignment, and gives the models held."""
        this_replica = session.scalar(sa.select(sa.func.pg_backend_pid()))
        holders: defaultdict[int, dict[int, list[int]]] = defaultdict(dict)
        for space, number, replica in session.execute(_LOCKS):
            holders[space].setdefault(number, []).append(replica)
        self._served = set(holders[self._serving])
        servers = holders[self._serving] | holders[self._up_to_date]
        processors = {number: replicas[0] for number, replicas in holders[self._closing].items()}
        held = {number for number, replica in processors.items() if replica == this_replica}
        due = {number for number, replica in assign(servers, processors).items() if replica == this_replica}
        for number in held - due:
            session.execute(sa.select(sa.func.pg_advisory_unlock(self._closing, number)))
        leased = due & held
        for number in due - held:
            if session.scalar(sa.select(sa.func.pg_try_advisory_lock(self._closing, number))):
                leased.add(number)
        return leased


def assign(servers: Mapping[int, Collection[int]], processors: Mapping[int, int]) -> dict[int, int]:
    """Gives each model to the least loaded replica that serves it; in a tie, to the one that has it."""
    load: Counter[int] = Counter()
    assigned = {}
    for model in sorted(servers, key=lambda model: (len(servers[model]), model)):
        ranked = ((load[replica], replica != processors.get(model), replica) for replica in servers[model])
        assigned[model] = min(ranked)[-1]
        load[assigned[model]] += 1
    return assigned
