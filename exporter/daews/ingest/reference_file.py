"""A model's reference file, read and checked against its config."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from daews.config.nearest import nearest
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import Flaw, flaw_column
from daews.ingest.columns import lacking_columns, named_columns, no_such_column
from daews.ingest.formats.files import read_rows
from daews.ingest.parsed import Parsed, describe_rejected
from daews.ingest.validation import conform

_WITHOUT = {
    "timestamp": "so the variation between windows is unknown and calibration is provisional",
    "id": "so its usual share of duplicates is unknown",
    "label": "so performance is not estimated, and label and concept drift are not scored",
    "version": "so its predictions are taken to be those of the first release that is seen",
    "device": "so its rows are not told apart by device",
}
_FLAWS = {
    Flaw.TYPE: "are of the wrong type; check the feature's `type` and `missing`",
    Flaw.RANGE: "are outside `min` and `max`",
}


@dataclass(frozen=True)
class Reference:
    batch: pl.DataFrame
    timed: bool  # if not, `time` is each row's position in seconds
    notes: list[str]


def read_reference(model: Model, config_path: Path | None = None) -> Reference:
    """Errors begin with `config_path`, if it is given."""
    try:
        return _read(model)
    except InputError as error:
        where = (f"{config_path}: " if config_path else "") + f"model {model.name}: "
        raise InputError("\n".join(where + line for line in str(error).splitlines())) from None


def reference_digest(model: Model) -> str:
    """A hash of the reference file's bytes; empty for a model without one."""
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


def reference_from(parsed: Parsed, model: Model, source: str) -> Reference:
    """`source` names the rows in messages."""
    lacking = lacking_columns(parsed, model)
    _refuse_lacking(lacking, parsed, model, source)
    timed = model.timestamp is not None and model.timestamp not in lacking
    conformed = conform(parsed, model if timed else model.model_copy(update={"timestamp": None}), None)
    refused = sum(conformed.rejected.values())
    why = f"({describe_rejected(conformed.rejected)}); {next(iter(conformed.examples), '')}"
    if refused > conformed.batch.height:
        raise InputError(f"reference: most rows of {source} are unusable {why}")
    notes = [f"{source} has no column {name!r}, {_WITHOUT[key]}." for name, key in lacking.items()]
    if refused:
        notes.append(f"Rows of {source} were left out {why}.")
    return Reference(conformed.batch, timed, [*notes, *flaw_notes(conformed.batch, model, source)])


def _refuse_lacking(lacking: dict[str, str], parsed: Parsed, model: Model, source: str) -> None:
    """A training set may lack a timestamp, id or device; but beside a like name, it is a typing error."""
    named = named_columns(model)
    unused = [name for name in parsed.table.columns if name not in named]
    errors = [
        f"{key}: {source} {no_such_column(name, parsed)}"
        for name, key in lacking.items()
        if key not in _WITHOUT or nearest(name, unused, likeness=0.82)
    ]
    if errors:
        raise InputError("\n".join(errors[:10]))


def flaw_notes(batch: pl.DataFrame, model: Model, source: str) -> Iterator[str]:
    """A sentence for each column whose values suggest a mistake in the config."""
    for name in model.columns:
        flaws = batch[flaw_column(name)]
        for flaw, text in _FLAWS.items():
            if count := (flaws == flaw.value).sum():
                yield f"{count:,} of {len(flaws):,} values of {name!r} in {source} {text}."
        if flaws.min() != Flaw.NONE:
            yield f"{name!r} has no usable value in {source}, so its drift cannot be scored."
