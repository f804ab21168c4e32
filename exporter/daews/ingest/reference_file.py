"""Reads a model's reference, and checks it against the model's config."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from daews.config.nearest import nearest
from daews.config.schema import Model
from daews.config.sources import InMemory, Source
from daews.errors import InputError
from daews.ingest.columns import lacking_columns, named_columns, no_such_column
from daews.ingest.input_table import InputTable, describe_rejected
from daews.ingest.row_sample import RowSample
from daews.ingest.sources.reading import OpenSource, source_digest
from daews.ingest.sources.validated import ValidatedSource
from daews.ingest.tuning import MISSPELLING_SIMILARITY
from daews.ingest.values.probabilities import misnamed_classes

# Of a larger reference, only a sample stays in memory. It is drawn in runs, so that values follow each other.
_MOST_ROWS, _MOST_VALUES = 1_000_000, 10_000_000
_RUN_ROWS, _FEWEST_RUNS = 100, 200

_CONSEQUENCES_OF_LACKING = {
    "timestamp": "so the variation between windows is unknown and calibration is provisional",
    "id": "so its usual share of duplicates is unknown",
    "label": "so performance is not estimated, and label and concept drift are not scored",
    "version": "so its predictions are taken to be those of the first release that is seen",
    "device": "so its rows are not told apart by device",
}


@dataclass(frozen=True)
class Reference:
    batch: pl.DataFrame
    timed: bool  # Without timestamps, the column `time` holds each row's position, in seconds.
    notes: list[str]  # Sentences for the user about what the rows lack.
    # If `batch` is only a sample of a large reference, this streams all of its rows again.
    all_batches: Callable[[], Iterable[pl.DataFrame]] | None = None


def read_reference(model: Model, config_path: Path | None = None) -> Reference:
    """Reads the model's reference. Error messages begin with `config_path`, if it is given."""
    try:
        return _read(model)
    except InputError as error:
        where = (f"{config_path}: " if config_path else "") + f"model {model.name}: "
        raise InputError("\n".join(where + line for line in str(error).splitlines())) from None


def reference_digest(model: Model) -> str:
    """Returns a hash of the reference's content, which is empty if the model has no reference."""
    try:
        return source_digest(model.reference) if model.reference else ""
    except InputError as error:
        raise InputError(f"model {model.name}: reference: {error}") from None


def reference_from(parsed: InputTable, model: Model, source: str) -> Reference:
    """Makes a reference of a table. Messages call the table `source`."""
    return _reference_of(InMemory(source, parsed), model)


def _read(model: Model) -> Reference:
    if model.reference is None:
        raise InputError("reference: no file is named; add one")
    return _reference_of(model.reference, model)


def _reference_of(source: Source, model: Model) -> Reference:
    try:
        opened = OpenSource(source)
    except InputError as error:
        raise InputError(f"reference: {error}") from None
    lacking = lacking_columns(opened.first, model)
    _refuse_lacking(lacking, opened.first, model, source.name)
    timed = model.timestamp is not None and model.timestamp not in lacking
    validated = ValidatedSource(opened, model if timed else model.model_copy(update={"timestamp": None}))
    sample = _empty_sample(model)
    for batch in validated:
        sample.add(batch)
    rejected_rows = sum(validated.rejected.values())
    reasons = f"({describe_rejected(validated.rejected)}); {next(iter(validated.examples), '')}"
    if rejected_rows > validated.rows:
        raise InputError(f"reference: most rows of {source.name} are unusable {reasons}")
    rows = sample.rows()
    if mistake := misnamed_classes(rows, model):
        raise InputError(f"prediction: in {source.name}, {mistake}")
    notes = [
        f"{source.name} has no column {name!r}, {_CONSEQUENCES_OF_LACKING[key]}."
        for name, key in lacking.items()
    ]
    if rejected_rows:
        notes.append(f"Rows of {source.name} were left out {reasons}.")
    notes += validated.flaw_notes()
    if sample.is_whole:
        return Reference(rows, timed, notes)
    notes.append(f"Of the {validated.rows:,} rows of {source.name}, a sample of {rows.height:,} is kept.")
    return Reference(rows, timed, notes, partial(ValidatedSource, opened, validated.model))


def _empty_sample(model: Model) -> RowSample:
    """A window of a number of rows is kept whole or not at all."""
    most_values = _MOST_VALUES // len(model.ingested)
    most_rows = max(min(most_values, _MOST_ROWS), _FEWEST_RUNS * model.window.rows)
    return RowSample(most_rows, model.window.rows or _RUN_ROWS)


def _refuse_lacking(lacking: dict[str, str], parsed: InputTable, model: Model, source: str) -> None:
    """Raises InputError if a required column is missing, or an optional one seems to be misspelt."""
    named = named_columns(model)
    unused = [name for name in parsed.table.columns if name not in named]
    errors = [
        f"{key}: {source} {no_such_column(name, parsed)}"
        for name, key in lacking.items()
        if key not in _CONSEQUENCES_OF_LACKING or nearest(name, unused, likeness=MISSPELLING_SIMILARITY)
    ]
    if errors:
        raise InputError("\n".join(errors[:10]))
