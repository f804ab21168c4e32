"""`daews backup` and `daews restore`, within and between SQLite and PostgreSQL."""

import gzip
import itertools
import stat
from contextlib import closing

import polars as pl
import pytest
import sqlalchemy as sa

from daews.store.database import Store
from daews.store.journal import log
from daews.store.leases import open_leases
from daews.store.maintenance import backup
from daews.store.schema import tables
from daews.store.status import register
from support.faults import daews, execute, meanwhile
from support.formats import Stored, assert_holds, shown
from support.sidecar import run_sidecars
from support.stack import eventually


@pytest.fixture
def stored(tmp_path):
    return Stored(tables.REVISION, tmp_path / "stored")


def refusal(*arguments, **options):
    done = daews(*arguments, **options)
    assert (done.exit_code, type(done.exception)) == (1, SystemExit), done.output
    return done.stderr


def contents(url):
    """Without what a restore changes."""
    changed = {"daews_store", "daews_audit", "daews_audit_head"}
    with closing(Store(url)) as store, store.reading() as connection:
        return {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in tables.metadata.tables.items()
            if name not in changed
        }


def test_a_store_moves_to_postgresql_and_back_and_its_sidecar_shows_the_same(stored, postgres, tmp_path):
    url, first, last = (
        postgres.new_database(),
        f"sqlite:///{tmp_path}/first.db",
        f"sqlite:///{tmp_path}/last.db",
    )
    for each in (url, first):
        assert daews(stored.config, "restore", stored.backup, url=each).exit_code == 0
    piped = daews(stored.config, "backup", "-", url=url).stdout_bytes
    assert daews(stored.config, "restore", "-", url=last, input=piped).exit_code == 0
    assert contents(first) == contents(url) == contents(last)
    assert all(daews(stored.config, "audit", "verify", url=each).exit_code == 0 for each in (url, last))
    with closing(Store(url)) as store:
        register(store, ["another"])
        with store.reading() as connection:
            assert "another" in connection.scalars(sa.select(tables.models.c.name)).all()

    with run_sidecars(stored.sidecar(DAEWS_STORE=url)) as (sidecar,):
        found, expected = shown(sidecar), stored.notes["shown"]
        assert found["audit"].pop()["event"] == "store.restored"
        expected["gauges"] = {
            key: each for key, each in expected["gauges"].items() if "daews_audit" not in key
        }
        assert_holds(found, expected)
        assert "stop every replica" in refusal(stored.config, "restore", stored.backup, "--force", url=url)
        assert daews(stored.config, "backup", file := tmp_path / "live.gz", url=url).exit_code == 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not list(tmp_path.glob(".daews-*"))


def test_a_copy_shows_one_moment_while_rows_arrive(store, tmp_path):
    numbers, rows = itertools.count(), pl.DataFrame({"time": [1]})

    def write():
        delivery = log.RequestRows(1, 0, {}, b"%d" % next(numbers))
        log.append(store, "m", [log.WriteBatch(rows, 0, [delivery])], 1 << 30)

    counts = [sa.select(sa.func.sum(tables.models.c.accepted))]
    counts += [sa.select(sa.func.count()).select_from(each) for each in (tables.journal, tables.batch_keys)]
    seen = set()

    def copy_once_more():
        with backup.copied(store, tmp_path) as copy, copy.reading() as connection:
            (count,) = {connection.scalar(each) for each in counts}
        seen.add(count)
        return len(seen) > 3

    with meanwhile(write):
        eventually(copy_once_more, "copies of four different moments")


def test_nothing_is_overwritten_unasked(stored):
    assert "there is no store" in refusal(stored.config, "backup", stored.directory / "new.gz")
    assert daews(stored.config, "restore", stored.backup).exit_code == 0
    assert daews(stored.config, "token", "create", "newer", "--role", "viewer").exit_code == 0
    assert "--force" in refusal(stored.config, "backup", stored.backup)
    assert "the store itself" in refusal(stored.config, "backup", stored.directory / "daews.db", "--force")
    assert "is not empty" in refusal(stored.config, "restore", stored.backup)
    with closing(Store(f"sqlite:///{stored.directory}/daews.db")) as store:
        leases = open_leases(store, {"any": 1})
        leases.renew()
        assert "a sidecar is using" in refusal(stored.config, "restore", stored.backup, "--force")
        leases.release()
    assert "newer" in daews(stored.config, "token", "list").stdout
    assert daews(stored.config, "restore", stored.backup, "--force").exit_code == 0
    assert "newer" not in daews(stored.config, "token", "list").stdout


def test_a_file_that_is_not_a_whole_backup_is_refused_before_the_store_is_touched(stored, tmp_path):
    whole, file = stored.backup.read_bytes(), tmp_path / "file"

    def edited(statement):
        (tmp_path / "daews.db").write_bytes(gzip.decompress(whole))
        execute(tmp_path, statement)
        return gzip.compress((tmp_path / "daews.db").read_bytes(), 1)

    for content, cause in [
        (b"", "not a file that"),
        (b"models: []", "did not write it"),
        (gzip.compress(b"time,x"), "not a file that"),
        (whole[:-1000], "damaged"),
        (whole[:50_000] + bytes([whole[50_000] ^ 1]) + whole[50_001:], "damaged"),
        (edited("UPDATE daews_revision SET version_num = '9999'"), "a newer daews"),
        (edited("UPDATE daews_parts SET content = x'00' WHERE name = 'schedule'"), "shop: schedule"),
        (edited("UPDATE daews_audit SET actor = 'another' WHERE number = 2"), "entry 2 was edited"),
    ]:
        file.write_bytes(content)
        assert cause in refusal(stored.config, "restore", file)
        assert not (stored.directory / "daews.db").exists()
    assert daews(stored.config, "restore", file, "--as-it-is").exit_code == 0

    with (stored.directory / "daews.db").open("r+b") as store:
        store.seek(100_000)
        store.write(bytes(500_000))
    assert "move the file away" in refusal(stored.config, "restore", stored.backup, "--force")
