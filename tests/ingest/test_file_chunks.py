"""A file that is sent in pieces has the rows of the whole."""

import gzip

import polars as pl
import pytest

from daews.ingest.formats.chunks import file_chunks
from daews.ingest.formats.files import read_table

ROWS = pl.DataFrame({"n": range(3000)}).with_columns(
    x=pl.col("n") / 8, note=pl.lit('two\nlines; and a "quote"')
)
WRITERS = {
    "rows.parquet": ROWS.write_parquet,
    "rows.jsonl": ROWS.write_ndjson,
    "rows.csv.gz": lambda path: path.write_bytes(gzip.compress(ROWS.write_csv().encode())),
    "titled.csv": lambda path: path.write_text(
        "\ufeffNightly scores\r\n\r\n"
        + ROWS.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_pieces_add_up_to_the_file(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    pieces, whole = list(file_chunks(path, 20_000)), read_table(path)
    assert len(pieces) > 3
    assert whole.table.height == ROWS.height
    assert pl.concat(each.table for each in pieces).equals(whole.table)
    assert {each.decimal_mark for each in pieces} == {whole.decimal_mark}
