"""Reads Parquet, CSV and JSON Lines from S3. Polars finds the credentials and makes the requests."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby, takewhile
from operator import itemgetter

import polars as pl

from daews.config.local_files import is_hidden, natural_order
from daews.errors import InputError
from daews.ingest.formats.chunks import CHUNK_BYTES, LINE_FORMATS, parquet_chunks, text_chunks
from daews.ingest.input_table import InputTable

_PARQUET = ".parquet"
_SUFFIXES = (_PARQUET, *(suffix + packing for suffix in LINE_FORMATS for packing in ("", ".gz")))
_PATH, _LINE = "daews:path", "daews:line"
_NO_MATCH = "expanded paths were empty"  # Before Polars 2, a glob without a match is an error.
_LINES_AT_ONCE = 20_000


def read_objects(url: str) -> Iterator[tuple[str, Iterator[InputTable]]]:
    """Yields the URL and the tables of each object. A folder is read in the first format that it holds."""
    named_parts = len(
        list(takewhile(lambda part: not re.search(r"[*?\[]", part), url.rstrip("/").split("/")))
    )
    for suffix, pattern in _patterns(url):
        found = False
        objects = _parquet_objects(pattern) if suffix == _PARQUET else _text_objects(pattern, suffix)
        for path, tables in objects:
            if not is_hidden(path.split("/")[named_parts:]):
                found = True
                yield path, tables
        if found:
            return
    raise InputError(f"{url} holds no rows in a file that ends in {_PARQUET}, .csv or .jsonl; check the path")


def _patterns(url: str) -> list[tuple[str, str]]:
    if stated := [suffix for suffix in _SUFFIXES if url.endswith(suffix)]:
        return [(stated[0], url)]
    below = [(suffix, f"{url.rstrip('/')}/**/*{suffix}") for suffix in _SUFFIXES]
    if url.endswith("*") and not url.endswith("**"):
        return [(suffix, url + suffix) for suffix in _SUFFIXES] + below
    return below


def _parquet_objects(pattern: str) -> Iterator[tuple[str, Iterator[InputTable]]]:
    """Scans each object by itself, so that their columns and types may differ."""
    paths = []
    with _requests(pattern):
        listing = pl.scan_parquet(pattern, schema={}, extra_columns="ignore", include_file_paths=_PATH)
        paths = listing.unique().collect(engine="streaming")[_PATH].to_list()
    for path in sorted(paths, key=natural_order):
        yield path, _parquet_tables(path)


def _parquet_tables(path: str) -> Iterator[InputTable]:
    with _requests(path):
        yield from parquet_chunks(pl.scan_parquet(path, glob=False))


def _text_objects(pattern: str, suffix: str) -> Iterator[tuple[str, Iterator[InputTable]]]:
    kind = LINE_FORMATS[suffix.removesuffix(".gz")]
    for path, blocks in groupby(_blocks_of_lines(pattern), key=itemgetter(0)):
        yield path, text_chunks(map(itemgetter(1), blocks), kind, CHUNK_BYTES)


def _blocks_of_lines(pattern: str) -> Iterator[tuple[str, bytes]]:
    """Polars only fetches the lines, so that they are then read as those of a local file are."""
    with _requests(pattern):
        lines = pl.scan_csv(
            pattern,
            has_header=False,
            separator="\x00",
            quote_char=None,
            schema={_LINE: pl.String},
            include_file_paths=_PATH,
        )
        for batch in lines.collect_batches(chunk_size=_LINES_AT_ONCE):
            blocks = batch.group_by(_PATH, maintain_order=True).agg(
                pl.col(_LINE).fill_null("").str.join("\n")
            )
            for path, text in blocks.iter_rows():
                yield path, text.encode() + b"\n"


@contextmanager
def _requests(url: str) -> Iterator[None]:
    """Turns a failure into an InputError. A server's answer may quote the access key, so most is left out."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        if _NO_MATCH in str(error):
            return
        cause = str(error).partition("\n")[0]
        if status := re.search(r"status code: (\d+ [A-Za-z ]+)", cause):
            code = re.search(r"<Code>(\w+)</Code>", str(error))
            cause = f"S3 answered {status[1]}" + (f" ({code[1]})" if code else "")
        cause = re.sub(r"://[^/\s]*@", "://", cause)[:300]
        raise InputError(f"{url}: cannot be read: {cause}; check the path and the AWS_* variables") from None
