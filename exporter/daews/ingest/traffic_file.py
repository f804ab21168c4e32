"""A file of past traffic: the models that it suits, and its rows for one of them."""

from collections.abc import Sequence
from pathlib import Path

from daews.config.nearest import listing, suggest
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.columns import lacking_columns, no_such_column
from daews.ingest.parsed import Parsed, describe_rejected
from daews.ingest.reference_file import flaw_notes
from daews.ingest.validation import Conformed, conform


def models_for(
    parsed: Parsed, path: Path, models: Sequence[Model], name: str | None
) -> tuple[list[Model], list[str]]:
    """The models to replay, and a sentence for each that is skipped."""
    if name is not None:
        named = [model for model in models if model.name == name]
        if not named:
            raise InputError(
                f"--model: no model is named {name!r}; {suggest(name, (m.name for m in models))}"
            )
        return named, []
    if len(models) == 1:
        return list(models), []
    needs = {
        model.name: [
            column
            for column, key in lacking_columns(parsed, model).items()
            if key not in ("id", "device", "label", "version")
        ]
        for model in models
    }
    skipped = [
        f"Skipped {each}: {path.name} lacks {listing(needs[each], 5)}." for each in needs if needs[each]
    ]
    if len(skipped) == len(models):
        raise InputError("\n".join([f"{path} suits no model; name one with --model", *skipped]))
    return [model for model in models if not needs[model.name]], skipped


def read_stream(parsed: Parsed, path: Path, model: Model) -> tuple[Conformed, list[str]]:
    """The rows and notes on them. One lacking feature does not stop the others."""
    lacking = lacking_columns(parsed, model)
    is_blind = model.columns.keys() <= lacking.keys()
    for name, key in lacking.items():
        if key in ("timestamp", "cohorts") or (is_blind and name in model.columns):
            raise InputError(f"model {model.name}: {key}: {path} {no_such_column(name, parsed)}")
    conformed = conform(parsed, model, None)
    if conformed.batch.is_empty():
        raise InputError(
            f"{path}: no row is usable ({describe_rejected(conformed.rejected)}); {conformed.examples[-1]}"
        )
    notes = [f"{key}: {path.name} {no_such_column(name, parsed)}" for name, key in lacking.items()]
    if model.timestamp is None and model.window.micros:
        notes.append(
            "The model names no timestamp, so each row counts as one second; prefer `window: N rows`."
        )
    return conformed, [*notes, *flaw_notes(conformed.batch, model, path.name)]
