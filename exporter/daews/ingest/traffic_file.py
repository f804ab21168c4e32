"""Prepares past traffic for a replay: it chooses the models, and makes each one's batches."""

from collections.abc import Iterator, Sequence

import polars as pl

from daews.config.nearest import listing, suggest
from daews.config.schema import Model
from daews.config.sources import InMemory, Source
from daews.errors import InputError
from daews.ingest.columns import lacking_columns, model_columns, no_such_column
from daews.ingest.input_table import InputTable, describe_rejected
from daews.ingest.sources.reading import OpenSource
from daews.ingest.sources.validated import ValidatedSource

_OPTIONAL_KEYS = ("id", "device", "label", "version")


def models_for(
    parsed: InputTable, source: Source, models: Sequence[Model], name: str | None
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
            skipped.append(f"Skipped {model.name}: {source.name} lacks {listing(required, 5)}.")
        else:
            suited.append(model)
    if not suited:
        raise InputError("\n".join([f"{source} suits no model; name one with --model", *skipped]))
    return suited, skipped


class Traffic(ValidatedSource):
    """A model's batches of past traffic, with notes on them. A missing feature does not stop the others."""

    def __init__(self, opened: OpenSource, model: Model) -> None:
        super().__init__(opened, model)
        source, first = opened.source, opened.first
        lacking = lacking_columns(first, model)
        lacks_all_columns = (
            model.columns.keys().isdisjoint(model_columns(first, model)) and not model.grounding
        )
        for name, key in lacking.items():
            if key in ("timestamp", "cohorts") or (lacks_all_columns and key in ("features", "prediction")):
                raise InputError(f"model {model.name}: {key}: {source} {no_such_column(name, first)}")
        self._notes = [f"{key}: {source.name} {no_such_column(name, first)}" for name, key in lacking.items()]
        if model.timestamp is None and model.window.micros:
            self._notes.append(
                "The model names no timestamp, so each row counts as one second; prefer `window: N rows`."
            )

    @classmethod
    def of_table(cls, parsed: InputTable, name: str, model: Model) -> "Traffic":
        return cls(OpenSource(InMemory(name, parsed)), model)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        yield from super().__iter__()
        if not self.rows:
            rejected = describe_rejected(self.rejected)
            raise InputError(f"{self.source}: no row is usable ({rejected}); {self.examples[-1]}")

    @property
    def notes(self) -> list[str]:
        """Sentences for the user, which are complete once the batches have been read."""
        return [*self._notes, *self.flaw_notes()]
