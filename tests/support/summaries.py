"""What a job does to post a window's summary, without Spark."""

import polars as pl

from daews.ingest.batch import TIME
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows
from daews.monitor.summary_format import FetchedSpec, encode_summary
from daews.windows.grid import WINDOW


def summary_of(fetched: FetchedSpec, rows: list[dict] | pl.DataFrame) -> bytes:
    validated = validate_rows(InputTable(pl.DataFrame(rows)), fetched.spec.model, None)
    batch = validated.batch.with_columns(pl.lit(0, pl.Int64).alias(WINDOW))
    part = fetched.spec.summarise(1, [batch])
    return encode_summary(fetched, part, batch[TIME].min(), batch[TIME].max(), validated.rejected)
