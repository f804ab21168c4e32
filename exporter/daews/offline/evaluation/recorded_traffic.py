"""Reads a user's traffic and reference as typed tables, which can be cut by time, joined and changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import cohort_column
from daews.ingest.columns import model_columns
from daews.ingest.input_table import InputTable, describe_rejected
from daews.ingest.nested import parents_of
from daews.ingest.reference_file import reference_from
from daews.ingest.sources.reading import read_whole
from daews.ingest.traffic_file import Traffic
from daews.ingest.values.categories import normalise_categories
from daews.ingest.values.embeddings import read_vectors
from daews.ingest.values.numbers import read_numbers
from daews.ingest.values.timestamps import UNREAD, read_times
from daews.offline.scenarios.events import micros


@dataclass(frozen=True)
class RecordedTraffic:
    model: Model
    reference: pl.DataFrame | None
    rows: pl.DataFrame  # in order of time, and all later than the reference
    cohorts: list[str]
    notes: list[str]

    @classmethod
    def read(cls, model: Model, parsed: InputTable, path: Path) -> Self:
        if not model.timestamp:
            raise InputError(
                f"model {model.name} has no `timestamp`, so its rows cannot be set against events"
            )
        traffic = Traffic.of_table(parsed, path.name, model)
        (batch,) = traffic
        notes = traffic.notes
        if traffic.rejected:
            notes.append(f"Rows of {path.name} were left out ({describe_rejected(traffic.rejected)}).")
        cohorts = [
            f"{name}={value}"
            for name in model.cohorts
            for value in batch[cohort_column(name)].unique().sort()
        ]
        rows, reference = _typed(parsed, model), None
        if model.reference:
            given = read_whole(model.reference)
            reference_from(given, model, model.reference.name)  # so that its errors name the user's file
            reference = _typed(given, model)
        if reference is not None and model.timestamp in reference.columns:
            last = reference[-1, model.timestamp]
            later = rows.filter(pl.col(model.timestamp) > last)
            if later.is_empty():
                raise InputError(
                    f"the reference runs until {last:%F %R} UTC, past the end of {path.name}, so it knows "
                    "the future; use an earlier one, or remove `reference` to learn from the data's start"
                )
            if left := len(rows) - len(later):
                notes.append(f"{left:,} rows are no later than the reference's last, and were left out.")
            rows = later
        return cls(model, reference, rows, cohorts, notes)

    @property
    def span(self) -> tuple[int, int]:
        """The first row's time, and a time just after the last row's, in microseconds."""
        times = self.rows[str(self.model.timestamp)]
        return micros(times[0]), micros(times[-1]) + 1


def _typed(parsed: InputTable, model: Model) -> pl.DataFrame:
    """Returns a typed table that ingest reads as it would read the file.

    Rows without a readable time are dropped.
    """
    columns, mark = model_columns(parsed, model), parsed.decimal_mark
    scores = {each.name for each in model.grounding.scores.values()} if model.grounding else set()
    texts = set(model.texts)
    texts.update(model.grounding.text.columns.values() if model.grounding and model.grounding.text else ())
    for name, column in columns.items():
        feature = model.ingested.get(name)
        if name == model.timestamp:
            times = pl.Series(
                read_times(column, model.timezone, model.timestamp_format, parsed.is_csv).micros
            )
            columns[name] = times.replace(UNREAD, None).cast(pl.Datetime("us", "UTC"))
        elif name in model.cohorts or name in model.hidden or name in texts:
            columns[name] = (
                column if name in texts or not mark else normalise_categories(column, mark, keep_zero=True)
            )
        elif feature and feature.type == "numeric":
            markers = [each for each in feature.missing if isinstance(each, str)]
            columns[name] = pl.Series(read_numbers(column, mark, markers), nan_to_null=True)
        elif feature and feature.type == "embedding":
            columns[name] = read_vectors(column)[0]
        elif mark:
            columns[name] = normalise_categories(
                column, mark, keep_zero=name in scores or name == model.version
            )
    # A field now has a column of its own. Its object would give back a value that a scenario removes.
    conversation = model.grounding and model.grounding.conversation
    unread = frozenset(name for name in (*texts, conversation) if name and name not in columns)
    parents = parents_of(frozenset(columns)) - parents_of(unread) - columns.keys()
    table = parsed.table.with_columns(column.alias(name) for name, column in columns.items())
    table = table.drop(pl.selectors.by_name(parents, require_all=False))
    if model.timestamp not in columns:
        return table
    return table.drop_nulls(model.timestamp).sort(model.timestamp, maintain_order=True)
