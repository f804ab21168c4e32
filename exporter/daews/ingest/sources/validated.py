"""Validates a source a chunk at a time, with the result that validating it as a whole would give."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from daews.config.durations import SECOND
from daews.config.schema import LIKELIEST_CLASS, Model
from daews.ingest.batch import TIME, Flaw, flaw_column
from daews.ingest.columns import find_columns
from daews.ingest.input_table import MAX_EXAMPLES, RejectionReason
from daews.ingest.sources.reading import OpenSource
from daews.ingest.validation import validate_rows
from daews.ingest.values.categories import as_text
from daews.ingest.values.timestamps import read_times

_SAMPLED_TIMES = 200  # So many timestamps of each chunk help to show the format of all.
_FLAW_MESSAGES = {
    Flaw.TYPE: "are of the wrong type; check the feature's `type` and `missing`",
    Flaw.RANGE: "are outside `min` and `max`",
}
_FLAW_MESSAGES_OF_PROBABILITIES = {
    Flaw.TYPE: "do not have one number for each of `classes`",
    Flaw.RANGE: "are not from 0 to 1, or do not sum to 1",
}


class ValidationCounts:
    """Counts accepted rows, their flaws, and rejected rows."""

    def __init__(self) -> None:
        self.rows = 0  # The accepted ones.
        self.rejected: Counter[str] = Counter()
        self.examples: list[str] = []
        self._flaws: Counter[tuple[str, Flaw]] = Counter()

    def count_rejected(self, rejected: dict[str, int], examples: list[str]) -> None:
        self.rejected.update(rejected)
        if len(self.examples) < MAX_EXAMPLES:
            self.examples += examples

    def count_accepted(self, batch: pl.DataFrame, model: Model) -> None:
        self.rows += batch.height
        for name in model.columns:
            flaws = batch[flaw_column(name)].to_numpy()
            for flaw in (Flaw.NONE, *_FLAW_MESSAGES):
                self._flaws[name, flaw] += int((flaws == flaw.value).sum())

    def add(self, other: "ValidationCounts") -> None:
        self.rows += other.rows
        self._flaws += other._flaws
        self.count_rejected(other.rejected, other.examples)


class ValidatedSource(ValidationCounts):
    """Yields a batch for each chunk, and counts rejected rows and flaws on the way. It is read once."""

    def __init__(self, opened: OpenSource, model: Model) -> None:
        super().__init__()
        self._chunks, self.source, self.model = opened, opened.source, model

    def __iter__(self) -> Iterator[pl.DataFrame]:
        rows_read, has_sought_format = 0, False
        for chunk in self._chunks:
            parsed = chunk.parsed
            if parsed.table.is_empty():
                self.count_rejected(parsed.rejected, list(map(chunk.located, parsed.examples)))
                continue
            validated = validate_rows(parsed, self.model, None)
            if RejectionReason.AMBIGUOUS_TIMESTAMP in validated.rejected and not has_sought_format:
                has_sought_format = True
                self.model = self.model.model_copy(update={"timestamp_format": self._format_of_all_times()})
                validated = validate_rows(parsed, self.model, None)
            batch = validated.batch
            if self.model.timestamp is None:  # Each row's time is its position.
                batch = batch.with_columns(pl.col(TIME) + rows_read * SECOND)
            rows_read += parsed.table.height
            self.count_rejected(validated.rejected, list(map(chunk.located, validated.examples)))
            if not batch.is_empty():
                self.count_accepted(batch, self.model)
                yield batch

    def flaw_notes(self) -> Iterator[str]:
        """Yields a sentence for each column whose values suggest a mistake in the config."""
        source, prediction = self.source.name, self.model.prediction
        class_columns = prediction.class_columns if prediction else ()
        for name in class_columns[:1]:  # All classes of a row have the same flaw.
            for flaw, text in _FLAW_MESSAGES_OF_PROBABILITIES.items():
                if count := self._flaws[name, flaw]:
                    yield f"The probabilities of {count:,} of {self.rows:,} rows in {source} {text}."
        for name in self.model.columns:
            if name in class_columns or name == LIKELIEST_CLASS or name in self.model.descriptors:
                continue
            for flaw, text in _FLAW_MESSAGES.items():
                if count := self._flaws[name, flaw]:
                    yield f"{count:,} of {self.rows:,} values of {name!r} in {source} {text}."
            if (
                self._flaws[name, Flaw.TYPE]
                and self.model.task == "multiclass"
                and name in self.model.outputs
            ):
                yield f"If {name!r} holds the classes' probabilities, name it as `prediction.probabilities`."
            if not self._flaws[name, Flaw.NONE]:
                yield f"{name!r} has no usable value in {source}, so its drift cannot be scored."

    def _format_of_all_times(self) -> str | None:
        """One chunk may hold only dates such as 03/04/2026, and another show which number is the day."""
        name, samples = str(self.model.timestamp), []
        for chunk in self._chunks:
            for column in find_columns(chunk.parsed, [name]).values():
                times = as_text(column).unique(maintain_order=True)
                samples.append(times.gather_every(len(times) // _SAMPLED_TIMES + 1).append(times.tail(1)))
        return read_times(pl.concat(samples), self.model.timezone).pattern
