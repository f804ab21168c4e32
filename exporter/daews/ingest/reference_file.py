"""Reads a model's reference, and checks it against the model's config."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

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
from daews.ingest.spool import SpoolFile
from daews.ingest.standard_order import stream_with_standard_ties, with_standard_ties
from daews.ingest.tuning import MISSPELLING_SIMILARITY
from daews.ingest.values.probabilities import misnamed_classes
from daews.isolation import is_isolating, isolated

# Of a larger reference, only a sample stays in memory. It is drawn in runs, so that values follow each other.
_MOST_ROWS, _MOST_VALUES = 1_000_000, 10_000_000
_MOST_HELD_BYTES = 4 << 20  # of a reference in the sidecar's memory, which may hold one for each model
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

    def with_standard_ties(self) -> Self:
        """Returns it with the rows of each instant in the standard order."""
        stream = self.all_batches
        in_order = (lambda: stream_with_standard_ties(stream())) if stream else None
        return replace(self, batch=with_standard_ties(self.batch), all_batches=in_order)


def read_reference(model: Model, config_path: Path | None = None) -> Reference:
    """Reads the model's reference. Error messages begin with `config_path`, if it is given."""
    with naming(model, config_path):
        return _read(model)


@contextmanager
def naming(model: Model, config_path: Path | None) -> Iterator[None]:
    """Begins each line of an InputError with the config and the model."""
    try:
        yield
    except InputError as error:
        where = (f"{config_path}: " if config_path else "") + f"model {model.name}: "
        raise InputError("\n".join(where + line for line in str(error).splitlines())) from None


def read_isolated(model: Model) -> Reference:
    """Reads the model's reference, in the sidecar's child process if this is a sidecar."""
    if not is_isolating():
        return read_reference(model)
    read = isolated(model.name, _read_for_spool, model)
    return read if isinstance(read, Reference) else _SpooledReference(*read)


def _read_for_spool(model: Model) -> Reference | tuple[bytes, bool, list[str]]:
    reference = read_reference(model)
    if reference.batch.estimated_size() <= _MOST_HELD_BYTES:
        return reference
    return pickle.dumps(reference, pickle.HIGHEST_PROTOCOL), reference.timed, reference.notes


class _SpooledReference(Reference):
    """Waits in a temporary file for the child processes, so that the sidecar holds no large reference."""

    _content: Callable[[], bytes]

    def __init__(self, pickled: bytes, timed: bool, notes: list[str]) -> None:
        file = SpoolFile()
        vars(self).update(
            timed=timed, notes=notes, _content=partial(file.read, file.append(pickled), len(pickled))
        )

    def __reduce__(self) -> tuple[Callable[[bytes], Any], tuple[bytes]]:
        return pickle.loads, (self._content(),)

    @property
    def batch(self) -> pl.DataFrame:
        return cast(Reference, pickle.loads(self._content())).batch

    @property
    def all_batches(self) -> Callable[[], Iterable[pl.DataFrame]] | None:
        return cast(Reference, pickle.loads(self._content())).all_batches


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
    if isinstance(model.reference, InMemory) and isinstance(model.reference.frame, Reference):
        return model.reference.frame
    return _reference_of(model.reference, model)


def _reference_of(source: Source, model: Model) -> Reference:
    try:
        opened = OpenSource(source)
    except InputError as error:
        raise InputError(f"reference: {error}") from None
    validated, sample = ReferenceSource(opened, model), empty_sample(model)
    for batch in validated:
        sample.add(batch)
    validated.check_usable()
    reference = validated.reference(sample.rows())
    if sample.is_whole:
        return reference
    return replace(reference, all_batches=partial(ValidatedSource, opened, validated.model))


class ReferenceSource(ValidatedSource):
    """A model's batches of a reference. It refuses a reference that lacks a required column."""

    def __init__(self, opened: OpenSource, model: Model) -> None:
        self._lacking = lacking_columns(opened.first, model)
        _refuse_lacking(self._lacking, opened.first, model, opened.source.name)
        self.timed = model.timestamp is not None and model.timestamp not in self._lacking
        super().__init__(opened, model if self.timed else model.model_copy(update={"timestamp": None}))

    def check_usable(self) -> None:
        if sum(self.rejected.values()) > self.rows:
            raise InputError(f"reference: most rows of {self.source.name} are unusable {self._reasons}")

    def reference(self, rows: pl.DataFrame) -> Reference:
        """Takes the counted rows, or a sample of them."""
        source = self.source.name
        if mistake := misnamed_classes(rows, self.model):
            raise InputError(f"prediction: in {source}, {mistake}")
        notes = [
            f"{source} has no column {name!r}, {_CONSEQUENCES_OF_LACKING[key]}."
            for name, key in self._lacking.items()
        ]
        if self.rejected.total():
            notes.append(f"Rows of {source} were left out {self._reasons}.")
        notes += self.flaw_notes()
        if rows.height < self.rows:
            notes.append(f"Of the {self.rows:,} rows of {source}, a sample of {rows.height:,} is kept.")
        return Reference(rows, self.timed, notes)

    @property
    def _reasons(self) -> str:
        return f"({describe_rejected(self.rejected)}); {next(iter(self.examples), '')}"


def empty_sample(model: Model) -> RowSample:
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
