"""`daews init` on several files and on a query."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.load import load_config
from daews.config.sources import Query
from daews.config_inference.reference_key import reference_key
from daews.ingest.reference_file import read_reference
from support.guessing import ROWS, table


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DAEWS_DATABASE_URL", raising=False)
    Path("logs").mkdir()
    for number, part in enumerate(table().iter_slices(ROWS // 2)):
        part.write_parquet(f"logs/part-{number}.parquet")
    with closing(sqlite3.connect("logs.db")) as database, database:
        database.execute("create table logs (timestamp text, x real)")
        database.executemany("insert into logs values (?, ?)", table().cast({"timestamp": pl.String}).rows())


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (["logs"], "logs"),
        (["logs/*.parquet"], "logs"),
        (["logs/part-0.parquet", "logs/part-1.parquet"], "part-0"),
        (["--query", "select *\nfrom logs -- it's: all", "--database", "sqlite:///logs.db"], "model"),
    ],
)
def test_the_config_names_the_source_so_that_it_is_read_again(data, name):
    result = CliRunner().invoke(app, ["init", *data, "--out", "conf/daews.yaml"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    model = load_config(Path("conf/daews.yaml")).models[0]
    assert (model.name, model.timestamp, read_reference(model).batch.height) == (name, "timestamp", ROWS)


def test_a_password_never_enters_the_config():
    key = reference_key(Query("select 1", "postgresql://ann:secret@localhost/logs"), Path("daews.yaml"))
    assert key == {"query": "select 1", "url_env": "DAEWS_DATABASE_URL"}
