"""A use of the store ends when the store hangs, and not when it is merely slow."""

import ctypes
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from daews.store.database import Store, StoreError
from daews.store.schema.tables import identity
from support.silent_proxy import silent_proxy
from support.stack import eventually

LIMIT = 2  # seconds


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    for module in ("sqlite_disk", "engines", "postgres"):
        monkeypatch.setattr(f"daews.store.drivers.{module}.HUNG_AFTER_SECONDS", LIMIT)


def write(store):
    with store.writing() as connection:
        connection.execute(identity.update().values(id=identity.c.id))


def test_a_silent_connection_is_given_up_and_replaced(postgres):
    url = postgres.new_database()
    port = sa.make_url(url).port
    with (
        silent_proxy(port) as (proxy, silence),
        closing(Store(url.replace(f":{port}/", f":{proxy}/"))) as store,
    ):
        with pytest.raises(StoreError, match="gone silent"), store.writing() as connection:
            connection.exec_driver_sql("CREATE TABLE blobs (content bytea)")
            silence()
            # More than the sockets hold, so that sending is what hangs.
            connection.execute(
                sa.text("INSERT INTO blobs VALUES (:content)"), [{"content": bytes(8 << 20)}] * 3
            )
        store.check()  # the server is not to blame
        write(store)
        silence()  # now the connection that lies in the pool
        write(store)


def test_a_commit_that_no_standby_confirms_is_given_up(postgres):
    with closing(Store(postgres.new_database())) as store:
        postgres.execute("ALTER SYSTEM SET synchronous_standby_names = 'missing'", "SELECT pg_reload_conf()")
        try:
            with pytest.raises(StoreError, match="no synchronous standby"):
                eventually(lambda: write(store), "the setting to take effect")
        finally:
            postgres.execute("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
        write(store)


def test_a_process_that_is_too_busy_to_listen_does_not_blame_the_server(postgres):
    with closing(Store(postgres.new_database())) as store, ThreadPoolExecutor(1) as pool:
        with store.reading() as connection:
            slow = pool.submit(connection.exec_driver_sql, "SELECT pg_sleep(1.5)")
            time.sleep(1)
            ctypes.PyDLL(None).sleep(LIMIT + 2)  # holds the interpreter's lock
            assert len(slow.result().all()) == 1
        store.check()


def test_a_long_statement_and_the_writer_behind_it_are_waited_for(store):
    with ThreadPoolExecutor(2) as pool, store.writing() as connection:
        connection.execute(identity.update().values(id=identity.c.id))
        waiting = pool.submit(write, store)
        if store.file:
            connection.connection.driver_connection.create_function("pg_sleep", 1, time.sleep)
        slow = pool.submit(connection.exec_driver_sql, f"SELECT pg_sleep({2 * LIMIT})")
        eventually(lambda: store.check() or slow.done(), "the statement")
        assert len(slow.result().all()) == 1
    waiting.result()


def test_writers_do_not_take_turns_to_wait_for_a_locked_file(tmp_path):
    with (
        closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store,
        closing(sqlite3.connect(tmp_path / "daews.db")) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor(8) as pool:
            errors = [each.exception() for each in [pool.submit(write, store) for _ in range(8)]]
        assert {str(error) for error in errors} == {"database is locked"}
        assert sum(error.__cause__ is not None for error in errors) <= 3  # those that asked SQLite
        other.rollback()
        write(store)
