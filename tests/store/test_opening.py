"""Opening a store, its schema, and who closes which model."""

import stat
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st

from daews.errors import InputError
from daews.stack.programs import free_address
from daews.store import audit
from daews.store.database import Store, run_migrations
from daews.store.drivers import engines
from daews.store.leases import assign, open_leases
from daews.store.schema import tables
from support.postgres import PASSWORD


@pytest.mark.parametrize("migrated", [False, True])
def test_a_new_store_and_the_migrations_give_the_tables_that_the_code_uses(url, migrated):
    if migrated:
        engine = engines.create_engine(engines.parse_url(url))
        with engine.begin() as connection:
            run_migrations(connection)
        engine.dispose()
    with closing(Store(url, upgrade=not migrated)) as store, store.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "daews_revision"})
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []
        assert (len(store.id), audit.lock(connection)) == (16, audit.EMPTY)


def test_processes_that_open_a_new_store_together_agree_on_its_id(url):
    script = "import sys; from daews.store.database import Store; print(Store(sys.argv[1]).id)"
    started = [
        subprocess.Popen([sys.executable, "-c", script, url], stdout=subprocess.PIPE) for _ in range(3)
    ]
    ids = {process.communicate()[0].decode().strip() for process in started}
    with closing(Store(url)) as store:
        assert ids == {store.id}


def test_a_newer_format_is_refused(store, url):
    with store.writing() as connection:
        connection.exec_driver_sql("UPDATE daews_revision SET version_num = '9999'")
    with pytest.raises(InputError, match="a newer daews wrote it"):
        Store(url)


def test_a_new_file_is_private_and_a_foreign_one_is_left_alone(tmp_path):
    Store(f"sqlite:///{tmp_path}/new/daews.db").close()
    assert stat.S_IMODE((tmp_path / "new/daews.db").stat().st_mode) == 0o600
    (tmp_path / "rows.csv").write_text("a,b\n" * 100)
    with pytest.raises(InputError, match=r"rows\.csv: file is not a database"):
        Store(f"sqlite:///{tmp_path}/rows.csv")
    assert (tmp_path / "rows.csv").read_text() == "a,b\n" * 100


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("postgresql://u:hunter2@{}/db", "cannot open the store postgresql://u:***@127.0.0.1"),
        ("postgres://u@{}/db?password=hunter2", "cannot open the store"),
        ("postgresql://u:x@hunter2@{}/db", "write an @ in the password as %40"),
        ("postgresql://u:hunter2/db", "cannot be read"),
        ("mysql://u:hunter2@{}/db", "SQLite or PostgreSQL"),
        ("password=hunter2", "cannot be read"),
        ("sqlite://", "needs a file"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(template, cause):
    with pytest.raises(InputError) as caught:
        Store(template.format(free_address()))
    assert cause in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_wrong_password_is_named_as_the_cause(postgres):
    with pytest.raises(InputError, match="password authentication failed") as caught:
        Store(postgres.new_database().replace(PASSWORD, "hunter2"))
    assert "hunter2" not in str(caught.value)


def test_each_model_has_one_processor_and_gets_another_when_that_one_goes(store):
    numbers = {"a": 1, "b": 2, "c": 3, "d": 4}
    with ExitStack() as stack:
        first, second = (open_leases(store, numbers) for _ in range(2))
        stack.callback(first.release)
        stack.callback(second.release)
        assert first.renew() == set(numbers)
        assert second.renew() == set()
        held = first.renew(), second.renew()
        assert sorted([*held[0], *held[1]]) == sorted(numbers)
        assert len(held[0]) == (4 if store.file else 2)
        first.release()
        assert any(second.renew() == set(numbers) for _ in range(10_000))


def test_a_lost_session_is_replaced_without_reporting_an_outage(postgres):
    with closing(Store(postgres.new_database())) as store:
        leases = open_leases(store, {"a": 1})
        assert leases.renew() == {"a"}
        with store.reading() as connection:
            ended = connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND application_name = 'daews'"
                " AND pid <> pg_backend_pid()"
            )
            assert True in ended.scalars().all()
        assert leases.renew() == {"a"}
        leases.release()


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.integers(0, 20), st.sets(st.integers(0, 4), min_size=1)), st.integers(1, 5))
def test_the_assignment_is_even_and_once_applied_stays(servers, replicas):
    assigned = assign(servers, {})
    assert all(assigned[model] in serving for model, serving in servers.items())
    assert assign(servers, assigned) == assigned
    load = Counter(assign(dict.fromkeys(servers, range(replicas)), assigned).values())
    assert max(load.values(), default=0) == -(-len(servers) // replicas)
