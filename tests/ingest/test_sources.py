"""The same rows give the same result wherever they lie, and however they are cut into chunks."""

import gzip
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from daews.config.load import load_config
from daews.config.schema import Model
from daews.config.sources import InMemory, Query, parse_source
from daews.errors import InputError
from daews.ingest import reference_file, spool
from daews.ingest.formats.chunks import file_chunks
from daews.ingest.reference_file import read_reference, reference_digest
from daews.ingest.row_sample import RowSample
from daews.ingest.sources import reading
from daews.ingest.sources.reading import OpenSource
from daews.ingest.sources.validated import ValidatedSource
from daews.monitor.fitting import from_reference
from daews.web.lifecycle.config_files import ConfigFiles
from daews.windows.grid import LONGEST_GAP, WINDOW, Grid, cut, without_strays
from daews.windows.schedules import recorded
from daews.windows.schedules.recorded import ReplayWindows
from support.postgres import run_postgres
from support.sidecar import write_config
from support.streams import Stream, batch

STREAM = Stream(features=1, cohorts=2, rows=10)
ROWS = STREAM.draw(12).select("t", "site", pl.col("f0").cast(pl.Float64).round(3))
MODEL = STREAM.model(id=None)
PASSWORD = "open-sesame-17"


def batch_of(source, model=MODEL):
    return pl.concat(ValidatedSource(OpenSource(parse_source(source)), model))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "source", ["parts", "parts/*", "parts/part-*", "**/part-*", ["parts/part-?.*", "parts/part-*"]]
)
def test_a_folder_a_glob_and_a_list_give_the_rows_in_order(here, source):
    (here / "parts/_temporary").mkdir(parents=True)
    for number, part in enumerate(ROWS.iter_slices(20)):
        path = here / f"parts/part-{number}"
        if number % 3 == 0:
            part.write_parquet(f"{path}.parquet")
        elif number % 3 == 1:
            Path(f"{path}.csv.gz").write_bytes(gzip.compress(part.write_csv().encode()))
        else:
            part.write_ndjson(f"{path}.jsonl")
    ROWS.write_parquet("parts/_temporary/part-0.parquet")
    Path("parts/_SUCCESS").touch()
    Path("parts/part-12.csv").write_text("t,site,f0\n")
    assert_frame_equal(batch_of(source), batch(MODEL, ROWS))


def test_a_partition_gives_its_column(here):
    rows = ROWS.with_columns(pl.col("site").replace({"s0": "a/b c", "s1": None}))
    rows.write_parquet("lake", partition_by="site")
    for file in Path("lake").rglob("*.parquet"):
        pl.read_parquet(file, hive_partitioning=False, glob=False).drop("site", strict=False).write_parquet(
            file
        )
    assert_frame_equal(batch_of("lake"), batch(MODEL, rows), check_row_order=False)


def test_a_file_whose_name_looks_like_a_glob_is_read(here):
    ROWS.write_parquet("rows[1].parquet")
    assert batch_of("rows[1].parquet").height == ROWS.height


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("*.parquet", "no file matches"),
        ("empty", "holds no Parquet"),
        (["rows.csv", "row.csv"], "did you mean 'rows.csv'"),
        (["rows.csv", "empty/.cut.parquet"], r"\.cut\.parquet: not valid Parquet"),
    ],
)
def test_an_unusable_path_is_named(here, source, message):
    Path("empty").mkdir()
    Path("empty/.cut.parquet").write_bytes(b"PAR1 cut")
    ROWS.write_csv("rows.csv")
    with pytest.raises(InputError, match=message):
        batch_of(source)


def test_one_files_dates_show_how_to_read_the_others(here):
    for day in (3, 4, 13):
        Path(f"day-{day}.csv").write_text(f"t,site,f0\n{day:02}/04/2026 10:00,s0,1.5\n")
    times = batch_of("day-*.csv")["time"].cast(pl.Datetime("us", "UTC"))
    assert times.to_list() == [datetime(2026, 4, day, 10, tzinfo=UTC) for day in (3, 4, 13)]


def test_a_bad_row_is_named_by_its_file_and_its_place_there(here, monkeypatch):
    monkeypatch.setattr(reading, "file_chunks", partial(file_chunks, size=500))
    ROWS.write_csv("a.csv")
    Path("b.csv").write_text(ROWS.write_csv() + "soon,s0,1\n")
    validated = ValidatedSource(OpenSource(Path("*.csv")), MODEL)
    assert len(list(validated)) > 10
    assert validated.rejected == {"bad_timestamp": 1}
    assert validated.examples[0].startswith(f"b.csv: row {ROWS.height + 1}: 'soon'")


def test_rows_without_timestamps_are_numbered_across_files(here):
    model = STREAM.model(id=None, timestamp=None, window="50 rows")
    for number, part in enumerate(ROWS.iter_slices(70)):
        part.write_parquet(f"{number}.parquet")
    assert_frame_equal(batch_of(".", model), batch(model, ROWS))


@pytest.mark.parametrize(
    "settings",
    [
        {"window": "1h"},
        {"window": "1d", "timezone": "America/New_York"},
        {"window": "170 rows"},
        {"window": "batch"},
        {"window": "batch", "timestamp": None},
    ],
)
@pytest.mark.parametrize("in_runs", [False, True])
def test_shuffled_rows_come_back_from_disk_in_the_windows_of_the_whole(monkeypatch, settings, in_runs):
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 20_000)
    monkeypatch.setattr(spool, "_BLOCK_BYTES", 6_000)
    monkeypatch.setattr(recorded, "READ_BYTES", 30_000)
    model, rng = STREAM.model(**settings), np.random.default_rng(0)
    hours = rng.integers(0, 9, 2000) * 24 + 20 + rng.random(2000) * (9 if in_runs else 24)
    hours[:2] = -90_000, 90_000  # A wrong clock has dated these.
    whole = batch(model, STREAM.draw(100).with_columns(t=1_772_409_600 + hours * 3600))

    replayed = ReplayWindows.of_stream(whole.iter_slices(150), model)
    slices = list(replayed.slices(lambda: 50))

    kept, early, future = without_strays(whole, model)
    rows, windows = cut(kept, model.window, Grid.of(model), LONGEST_GAP)
    assert replayed.spool._file
    assert replayed.strays == early + future
    assert (replayed.windows.starts.tolist(), replayed.windows.ends.tolist()) == (
        windows.starts.tolist(),
        windows.ends.tolist(),
    )
    numbered = [each.rows.with_columns(pl.col(WINDOW) + each.end - len(each.windows)) for each in slices]
    assert_frame_equal(pl.concat(numbered), rows)
    assert all(each.rows.estimated_size() < 40_000 or len(each.windows) == 1 for each in slices)


def test_a_sample_is_bounded_and_does_not_depend_on_the_chunks():
    rows, drawn = pl.DataFrame({"n": range(50_000)}), []
    for size in (700, 50_000):
        sample = RowSample(4000, 10)
        for part in rows.iter_slices(size):
            sample.add(part)
        drawn.append(sample.rows()["n"])
    assert drawn[0].equals(drawn[1])
    assert 2000 < len(drawn[0]) < 4400
    assert drawn[0].mean() == pytest.approx(25_000, rel=0.1)


@pytest.mark.parametrize("window", ["1d", "batch"])
def test_a_large_reference_keeps_a_sample_but_is_calibrated_on_all_its_rows(monkeypatch, window):
    stream = Stream(features=1, rows=2000)
    nightly = stream.draw(24).with_columns(pl.col("t") + pl.col("w") * 23 * 3600)
    model = stream.model(reference=InMemory("rows", nightly), window=window)
    monkeypatch.setattr(reference_file, "_MOST_ROWS", 13_000)
    reference = read_reference(model)
    monkeypatch.setattr(from_reference, "fit", fit := Mock(wraps=from_reference.fit))
    from_reference.learn_baseline(model, reference)
    assert reference.batch.height < 15_000
    assert fit.call_args.args[3].summary.rows[:, 0].tolist() == [2000] * 24


def sqlite_with(rows, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table scores (t, site, f0)")
        database.executemany("insert into scores values (?, ?, ?)", rows)
    return f"sqlite:///{path}"


def test_sqlite_is_read_and_never_written(here):
    url = sqlite_with([*ROWS.rows(), (ROWS["t"][0], "s0", "n/a")], "a b.db")
    read = batch_of(Query("select * from scores where site like '%s%' and ':x' = ':x'", url))
    assert_frame_equal(read[:-1], batch(MODEL, ROWS))
    assert read["flaw:f0"][-1]
    with pytest.raises(InputError, match="readonly"):
        batch_of(Query("drop table scores", url))
    with pytest.raises(InputError, match="unable to open"):
        batch_of(Query("select 1", "sqlite:///missing.db"))
    assert not Path("missing.db").exists()


def test_postgresql_is_read_with_its_types_and_never_written():
    with run_postgres() as server:
        url = server.new_database()
        query = """select timestamptz '2026-01-05 01:00+01' + n * interval '1 s' as t, n % 2 as site,
            (n / 4.0)::numeric(9, 2) as f0, gen_random_uuid() as id from generate_series(0, 199999) n"""
        batches = list(ValidatedSource(OpenSource(Query(query, url)), STREAM.model()))
        assert [each.height for each in batches] == [125_000, 75_000]
        second = batches[0].row(1, named=True)
        assert (second["time"], second["cohort:site"], second["value:f0"]) == (
            1_767_571_201 * 10**6,
            "1",
            0.25,
        )
        assert batches[1]["id"].n_unique() == 75_000
        mode = batch_of(Query("select 0 as t, current_setting('transaction_read_only') as site", url))
        assert mode["cohort:site"].item() == "on"
        with pytest.raises(InputError, match='"scores" does not exist'):
            batch_of(Query("select * from scores", url))


@pytest.mark.parametrize(
    "source",
    [
        Query("select 1", f"postgresql://me:{PASSWORD}@127.0.0.1:1/db"),
        Query("select 1", f"postgresql://me:x@{PASSWORD}@127.0.0.1:1/db"),
        Query("select 1", f"postgresql://me:x@127.0.0.1:{PASSWORD}/db"),
        Query("select 1", f"postgresql://127.0.0.1:1/db?password={PASSWORD}"),
        Query("select 1", f"sqlite://me:{PASSWORD}@127.0.0.1/db"),
        Query("select 1", f"nosuch://me:{PASSWORD}@127.0.0.1:1/db"),
        Query("select 1", PASSWORD),
        f"postgresql://me:{PASSWORD}@127.0.0.1:1/db",
        f"s3://key:{PASSWORD}@bucket/rows.parquet",
        f"s3://key:{PASSWORD}/x@bucket/rows.parquet",
        {"query": "select 1", "url": f"postgresql://me:{PASSWORD}@127.0.0.1:1/db"},
        {"query": "select 1", "url_env": f"postgresql://me:{PASSWORD}@127.0.0.1:1/db"},
    ],
)
def test_no_error_shows_a_password(source):
    with pytest.raises((InputError, ValueError)) as raised:
        batch_of(source)
    assert PASSWORD not in f"{raised.value} {source if isinstance(source, Query) else ''!r}"
    assert raised.value.__suppress_context__ or not raised.value.__context__


def test_a_querys_hash_follows_its_rows_and_neither_their_order_nor_the_url(here, monkeypatch):
    def digest(rows, name):
        monkeypatch.setenv("WAREHOUSE", sqlite_with(rows, name))
        reference = {"query": "select * from scores", "url_env": "WAREHOUSE"}
        return reference_digest(Model(name="m", features={"f0": "numeric"}, reference=reference))

    rows = ROWS.rows()
    assert digest(rows, "a.db") == digest(rows[::-1], "b.db") != digest(rows[1:], "c.db")


def test_a_new_file_in_a_references_folder_is_noticed(tmp_path):
    (tmp_path / "past").mkdir()
    ROWS.write_parquet(tmp_path / "past/1.parquet")
    path = write_config(tmp_path, {"name": "m", "features": {"f0": "numeric"}, "reference": "past"})
    files, interrupt = ConfigFiles(path), threading.Event()
    interrupt.set()
    before = reference_digest(files.load().models[0])
    assert not files.wait_for_change(interrupt)
    ROWS.write_parquet(tmp_path / "past/2.parquet")
    assert files.wait_for_change(interrupt)
    (model,) = load_config(path).models
    assert reference_digest(model) != before
    assert read_reference(model).batch.height == 2 * ROWS.height
