"""Prepares a file of past traffic for a replay: it chooses the models, and makes each one's batch."""

from collections.abc import Sequence
from pathlib import Path

from daews.config.nearest import listing, suggest
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.columns import lacking_columns, model_columns, no_such_column
from daews.ingest.input_table import InputTable, describe_rejected
from daews.ingest.reference_file import flaw_notes
from daews.ingest.validation import ValidatedRows, validate_rows

_OPTIONAL_KEYS = ("id", "device", "label", "version")


def models_for(
    parsed: InputTable, path: Path, models: Sequence[Model], name: str | None
) -> tuple[list[Model], list[str]]:
    """Returns the models to replay, and a sentence about each model that is skipped."""
    if name is not None:
        named = [model for model in models if model.name == name]
        if not named:
            raise InputError(
                f"--model: no model is named {name!r}; {suggest(name, (m.name for m in models))}"
            )
        return named, []
    if len(models) == 1:
        return list(models), []
    suited, skipped = [], []
    for model in models:
        lacking = lacking_columns(parsed, model)
        required = [column for column, key in lacking.items() if key not in _OPTIONAL_KEYS]
        if required:
            skipped.append(f"Skipped {model.name}: {path.name} lacks {listing(required, 5)}.")
        else:
            suited.append(model)
    if not suited:
        raise InputError("\n".join([f"{path} suits no model; name one with --model", *skipped]))
    return suited, skipped


def read_traffic(parsed: InputTable, path: Path, model: Model) -> tuple[ValidatedRows, list[str]]:
    """Returns the model's batch and notes on it. A missing feature does not stop the others."""
    lacking = lacking_columns(parsed, model)
    lacks_all_columns = model.columns.keys().isdisjoint(model_columns(parsed, model)) and not model.grounding
    for name, key in lacking.items():
        if key in ("timestamp", "cohorts") or (lacks_all_columns and key in ("features", "prediction")):
            raise InputError(f"model {model.name}: {key}: {path} {no_such_column(name, parsed)}")
    validated = validate_rows(parsed, model, None)
    if validated.batch.is_empty():
        raise InputError(
            f"{path}: no row is usable ({describe_rejected(validated.rejected)}); {validated.examples[-1]}"
        )
    notes = [f"{key}: {path.name} {no_such_column(name, parsed)}" for name, key in lacking.items()]
    if model.timestamp is None and model.window.micros:
        notes.append(
            "The model names no timestamp, so each row counts as one second; prefer `window: N rows`."
        )
    return validated, [*notes, *flaw_notes(validated.batch, model, path.name)]
