"""libpq's URL with several hosts."""

import socket
from contextlib import closing

import pytest
import sqlalchemy as sa

from daews.errors import InputError
from daews.stack.programs import free_address
from daews.store.database import Store
from daews.store.drivers import engines
from support.postgres import PASSWORD, run_postgres


def port_used(url):
    with closing(Store(url)) as store, store.reading() as connection:
        assert PASSWORD not in store.name
        return connection.scalar(sa.text("SELECT inet_server_port()"))


def test_dead_hosts_are_passed_over(postgres):
    url = postgres.new_database()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        dead = f"{free_address()},127.0.0.1:{mute.getsockname()[1]}"
        assert port_used(url.replace("@", f"@{dead},") + "?connect_timeout=2") == sa.make_url(url).port


def test_the_host_that_takes_writes_is_chosen_unless_the_url_says_otherwise(postgres):
    writable = sa.make_url(postgres.new_database())
    with run_postgres() as other:
        other.execute(
            f"CREATE DATABASE {writable.database}",
            f"ALTER DATABASE {writable.database} SET default_transaction_read_only = on",
        )
        hosts = f"{other.address},{postgres.address}"
        url = f"postgresql://daews:{PASSWORD}@{hosts}/{writable.database}"
        assert port_used(url) == port_used(f"{url}?target_session_attrs=read-write") == writable.port
        with pytest.raises(InputError, match="read-only transaction"):
            Store(f"{url}?target_session_attrs=any")


def test_hosts_and_ports_are_read_as_libpq_reads_them():
    url = engines.parse_url("postgres://u:a,b%40c@one,[::1]:5433,three:5434/db?sslmode=require")
    assert (url.password, url.database) == ("a,b@c", "db")
    assert url.query == {"host": "one,::1,three", "port": "5432,5433,5434", "sslmode": "require"}
    assert engines.parse_url("postgres://u:a,b@one/db").host == "one"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("postgresql://u:hunter2@{0},{1}/db", "(port: .*refused.*){2}"),
        ("postgresql://u@{0},{1}/db?password=hunter2", "cannot open the store postgresql://u@.*127.0.0.1"),
        ("postgresql://u:hunter2@{0},{1}/db?target_session_attrs=best", "invalid target_session_attrs"),
        ("postgresql://u:x@hunter2@{0},{1}/db", "write an @ in the password as %40"),
        ("postgresql://u:hunter2,{0}/db", "cannot be read"),
        ("postgresql://u:hunter2@{0},/db", "cannot be read"),
    ],
)
def test_a_failure_is_explained_without_the_password(template, cause):
    with pytest.raises(InputError, match=cause) as caught:
        Store(template.format(free_address(), free_address()))
    assert "hunter2" not in str(caught.value)
