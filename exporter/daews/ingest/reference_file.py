"""Reads a model's reference file, and checks it against the model's config."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from daews.config.nearest import nearest
from daews.config.schema import LIKELIEST_CLASS, Model
from daews.errors import InputError
from daews.ingest.batch import Flaw, flaw_column
from daews.ingest.columns import lacking_columns, named_columns, no_such_column
from daews.ingest.formats.files import read_rows
from daews.ingest.input_table import InputTable, describe_rejected
from daews.ingest.tuning import MISSPELLING_SIMILARITY
from daews.ingest.validation import validate_rows
from daews.ingest.values.probabilities import misnamed_classes

_CONSEQUENCES_OF_LACKING = {
    "timestamp": "so the variation between windows is unknown and calibration is provisional",
    "id": "so its usual share of duplicates is unknown",
    "label": "so performance is not estimated, and label and concept drift are not scored",
    "version": "so its predictions are taken to be those of the first release that is seen",
    "device": "so its rows are not told apart by device",
}
_FLAW_MESSAGES = {
    Flaw.TYPE: "are of the wrong type; check the feature's `type` and `missing`",
    Flaw.RANGE: "are outside `min` and `max`",
}
_FLAW_MESSAGES_OF_PROBABILITIES = {
    Flaw.TYPE: "do not have one number for each of `classes`",
    Flaw.RANGE: "are not from 0 to 1, or do not sum to 1",
}


@dataclass(frozen=True)
class Reference:
    batch: pl.DataFrame
    timed: bool  # Without timestamps, the column `time` holds each row's position, in seconds.
    notes: list[str]  # Sentences for the user about what the rows lack.


def read_reference(model: Model, config_path: Path | None = None) -> Reference:
    """Reads the model's reference file. Error messages begin with `config_path`, if it is given."""
    try:
        return _read(model)
    except InputError as error:
        where = (f"{config_path}: " if config_path else "") + f"model {model.name}: "
        raise InputError("\n".join(where + line for line in str(error).splitlines())) from None


def reference_digest(model: Model) -> str:
    """Returns a hash of the reference file's bytes, which is empty if the model has no reference."""
    if model.reference is None:
        return ""
    try:
        with model.reference.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"model {model.name}: reference: {model.reference}: {error.strerror}") from None


def _read(model: Model) -> Reference:
    path = model.reference
    if path is None:
        raise InputError("reference: no file is named; add one")
    try:
        parsed = read_rows(path)
    except InputError as error:
        raise InputError(f"reference: {error}") from None
    return reference_from(parsed, model, path.name)


def reference_from(parsed: InputTable, model: Model, source: str) -> Reference:
    """Makes a reference of a table. Messages call the table `source`."""
    lacking = lacking_columns(parsed, model)
    _refuse_lacking(lacking, parsed, model, source)
    timed = model.timestamp is not None and model.timestamp not in lacking
    validated = validate_rows(parsed, model if timed else model.model_copy(update={"timestamp": None}), None)
    rejected_rows = sum(validated.rejected.values())
    reasons = f"({describe_rejected(validated.rejected)}); {next(iter(validated.examples), '')}"
    if rejected_rows > validated.batch.height:
        raise InputError(f"reference: most rows of {source} are unusable {reasons}")
    if mistake := misnamed_classes(validated.batch, model):
        raise InputError(f"prediction: in {source}, {mistake}")
    notes = [
        f"{source} has no column {name!r}, {_CONSEQUENCES_OF_LACKING[key]}." for name, key in lacking.items()
    ]
    if rejected_rows:
        notes.append(f"Rows of {source} were left out {reasons}.")
    return Reference(validated.batch, timed, [*notes, *flaw_notes(validated.batch, model, source)])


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


def flaw_notes(batch: pl.DataFrame, model: Model, source: str) -> Iterator[str]:
    """Yields a sentence for each column whose values suggest a mistake in the config."""
    class_columns = model.prediction.class_columns if model.prediction else ()
    for name in class_columns[:1]:  # All classes of a row have the same flaw.
        for flaw, text in _FLAW_MESSAGES_OF_PROBABILITIES.items():
            if count := (batch[flaw_column(name)] == flaw.value).sum():
                yield f"The probabilities of {count:,} of {batch.height:,} rows in {source} {text}."
    for name in model.columns:
        if name in class_columns or name == LIKELIEST_CLASS:
            continue
        flaws = batch[flaw_column(name)]
        for flaw, text in _FLAW_MESSAGES.items():
            if count := (flaws == flaw.value).sum():
                yield f"{count:,} of {len(flaws):,} values of {name!r} in {source} {text}."
        if flaws.min() != Flaw.NONE:
            yield f"{name!r} has no usable value in {source}, so its drift cannot be scored."
