"""`daews audit verify` against logs that were tampered with, on both kinds of store."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.review.audit_verification import verify_store
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.schema.review_tables import audit as log
from daews.store.schema.review_tables import audit_head
from support.reviews import HOSTILE
from support.sidecar import write_config

TAMPERING = [
    *(f"UPDATE daews_audit SET {name} = 'x' WHERE number = 3" for name in (*audit.HASHED[1:], "hash")),
    *(
        f"DELETE FROM daews_audit WHERE {which}"
        for which in ("number = 1", "number = 3", "number = 5", "1=1")
    ),
    "UPDATE daews_audit SET number = 9 WHERE number = 2; UPDATE daews_audit SET number = 2 WHERE number = 3;"
    " UPDATE daews_audit SET number = 3 WHERE number = 9",
    "DELETE FROM daews_audit_head",
]


def add(store, reason=HOSTILE):
    with store.writing() as connection:
        return audit.append(connection, SYSTEM, "test", detail={"reason": reason})


@pytest.fixture
def run(store, url, tmp_path, monkeypatch):
    monkeypatch.delenv("DAEWS_STORE", raising=False)
    config = write_config(tmp_path, {"name": "m", "features": {"x": "numeric"}}, store=url)
    for _ in range(5):
        add(store)
    return lambda *words: CliRunner().invoke(app, ["audit", *map(str, words), "--config", str(config)])


def test_an_edited_deleted_or_reordered_entry_fails(store, run):
    rows, head = list(audit.stored_rows(store)), verify_store(store)
    for statements in TAMPERING:
        with store.writing() as connection:
            for statement in statements.split(";"):
                connection.exec_driver_sql(statement)
        result = run("verify")
        assert (result.exit_code, "not whole" in result.output) == (1, True), statements
        with store.writing() as connection:
            for table, content in ((log, rows), (audit_head, [head._asdict()])):
                connection.execute(table.delete())
                connection.execute(table.insert(), content)
    assert run("verify").exit_code == 0


def test_an_exported_head_shows_a_tail_that_was_cut_or_written_anew(store, run):
    head, fourth = verify_store(store), list(audit.stored_rows(store))[3]
    with store.writing() as connection:
        connection.execute(log.delete().where(log.c.number == 5))
        connection.execute(audit_head.update().values(number=4, hash=fourth["hash"]))
    assert run("verify").exit_code == 0
    assert "once reached 5" in run("verify", "--head", head).output
    add(store, "another")
    assert "rewritten" in run("verify", "--head", head).output


def test_an_export_is_plain_text_and_verifies_by_itself(store, run, tmp_path):
    lines = run("export").output.splitlines()
    assert len(lines) == 5
    assert all(line.isascii() and line.isprintable() for line in lines)
    file = tmp_path / "audit.jsonl"
    for kept, code in ((lines, 0), (lines[:-1], 1), (lines[::-1], 1), ([*lines, "{}"], 1)):
        file.write_text("\n".join(kept))
        assert run("verify", "--file", file, "--head", verify_store(store)).exit_code == code


def test_writers_at_once_make_one_chain_and_a_failed_change_leaves_no_entry(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, [store] * 20))
    with pytest.raises(ZeroDivisionError), store.writing() as connection:
        audit.append(connection, SYSTEM, "undone")
        raise ZeroDivisionError
    assert verify_store(store).number == 20


def test_a_missing_store_is_not_called_whole(tmp_path, monkeypatch):
    monkeypatch.delenv("DAEWS_STORE", raising=False)
    config = write_config(tmp_path, {"name": "m", "features": {"x": "numeric"}})
    result = CliRunner().invoke(app, ["audit", "verify", "--config", str(config)])
    assert (result.exit_code, "no store" in result.output) == (1, True)
