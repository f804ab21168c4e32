"""The outcome layer, which watches how a model's labels differ from what its predictions lead to expect."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import ClassVar, Self

import polars as pl

from daews.config.schema import Model
from daews.config.sources import Source
from daews.episodes.episode import Episode
from daews.errors import InputError
from daews.ingest.batch import NO_COHORT, TIME, cohort_column, value_column
from daews.ingest.reference_file import Reference, read_reference
from daews.ingest.validation import add_missing_columns
from daews.isolation import isolated
from daews.layers.batches import as_batch, keys_of
from daews.layers.interface import Layer, derive_model
from daews.layers.loss_report import LOSS_REPORT, StoredLossReport
from daews.layers.monitor import LayerMonitor
from daews.layers.outcome.columns import LABEL, OUTCOME, PREDICTED, answers_of, proxies_of
from daews.layers.outcome.estimation.expectation import ClassExpectation, Expectation, NumericExpectation
from daews.layers.outcome.estimation.residuals import features_for, with_residuals
from daews.layers.outcome.harm.reference import ReferenceLoss
from daews.layers.outcome.labels.binary import BinaryLabels, StrayLabels
from daews.layers.outcome.labels.parsing import REFUSALS
from daews.layers.outcome.monitor import LABELS_PREFIX, STATE, OutcomeState, retired_state
from daews.layers.outcome.replay import replay_losses, replay_outcomes
from daews.layers.outcome.serving import LiveOutcomeMonitor
from daews.layers.outcome.tuning import FEWEST_LABELS
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.monitor.outputs.timeline import History
from daews.notifications.loss import LossReport
from daews.windows.grid import WINDOW
from daews.windows.schedules.recorded import AnyWindows
from daews.windows.summaries.summarise import buckets_of

_REFERENCE_SEED = 2**40  # residuals are seeded by their window's number, and no window has this one


@dataclass(frozen=True)
class _Fitted:
    """What the layer has learned from the reference. Without enough labels, it holds only a note."""

    binary_labels: BinaryLabels
    expectation: Expectation | None = None
    reference: Reference | None = None
    loss: ReferenceLoss | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class OutcomeLayer(Layer):
    """Its features are the residuals of the labels. It also runs `ProxyLayer`, which needs no label."""

    name = OUTCOME
    needs_labels = True
    monitor_prefix = LABELS_PREFIX
    extra_parts: ClassVar = {STATE: OutcomeState, LOSS_REPORT: StoredLossReport}
    accept_refusal = (
        "a change of outcomes cannot be accepted, because that layer learns from files alone; "
        "propose a file with labelled rows of the new regime"
    )

    @classmethod
    def is_configured(cls, parent: Model) -> bool:
        return bool(parent.label or parent.has_proxies)

    @classmethod
    def of(cls, parent: Model) -> Self:
        recipe, inputs = (
            parent.model_dump_json(include=keys, exclude_defaults=True)
            for keys in ({"prediction", "label"}, {"features"})
        )
        settings = {"recipe": recipe, "informed_by": inputs, "one_subject": True}
        # Most of a class is chance, so its residual never shows the PSI that the provisional rule asks for.
        settings["independent"] = parent.task != "regression"
        features = features_for(parent.task)
        # What a prediction says of the label is known of the reference's release alone.
        per_release = tuple(features) if parent.version else ()
        return cls(parent, derive_model(parent, OUTCOME, features, of_predictions=per_release, **settings))

    @cached_property
    def signature(self) -> str:
        """Rows and labels that wait are only of use while this stays the same."""
        label, prediction = self.parent.label, self.parent.prediction
        meaning: tuple[object, ...]
        meaning = self.parent.task, prediction and prediction.column, label and (label.column, label.positive)
        meaning += self.parent.classes
        return sha256(repr(meaning).encode()).hexdigest()[:8]

    def read_binary_labels(self, configured: Reference | None = None) -> BinaryLabels:
        """The config's own reference decides, so that a replica which only takes labels reads them alike.

        `configured` stands for that reference, if it has been read already or the config names none.
        """
        parent = self.parent
        if not (parent.label and parent.prediction and parent.task == "binary"):
            return BinaryLabels()
        reference = configured or (read_reference(parent) if parent.reference else None)
        rows = reference.batch if reference else add_missing_columns(pl.DataFrame(schema=[TIME]), parent)
        labels, probabilities = (rows[value_column(key.column)] for key in (parent.label, parent.prediction))
        try:
            return BinaryLabels.of(parent.label, labels, probabilities)
        except InputError as error:
            raise InputError(f"model {parent.name}: label: in the reference, {error}") from None

    @cached_property
    def fitted(self) -> _Fitted:
        parent = self.parent
        if not (parent.label and (self.approved or parent.reference)):
            return _Fitted(self.read_binary_labels())
        approved = self.approved.read() if self.approved else None
        return isolated(self.model.name, replace(self, approved=None)._fit, approved)

    def _fit(self, approved: Reference | None) -> _Fitted:
        parent = self.parent
        assert parent.label
        reference = approved or read_reference(parent)
        binary = self.read_binary_labels(None if approved and parent.reference else reference)
        notes = StrayLabels.of(reference.batch, parent, binary).notes(parent, binary, "the reference")
        if not parent.label.positive and binary != BinaryLabels():
            negative, positive = binary.names
            notes.append(
                f"The reference shows that the positive label is {positive!r}, and not {negative!r}."
            )
        predicted = reference.batch.with_columns(answers_of(parent, binary)).drop_nulls(PREDICTED)
        rows = predicted.drop_nulls(LABEL)
        if rows.height < FEWEST_LABELS:
            note = (
                f"The reference has {rows.height:,} labelled rows, of the {FEWEST_LABELS} needed to estimate "
                "performance or to find harm or label and concept drift. Performance is still measured."
            )
            return _Fitted(binary, notes=(*notes, note))
        expectation = (
            NumericExpectation(parent, rows)
            if parent.task == "regression"
            else ClassExpectation(parent, rows, binary)
        )
        if rows.height < predicted.height:  # which rows have labels then matters to the loss
            predicted = predicted.with_columns(expectation.expect(predicted))
        loss = ReferenceLoss.fit(parent, predicted, timed=reference.timed)
        rows = rows.select(*keys_of(parent), PREDICTED, LABEL, *expectation.expect(rows, in_reference=True))
        rows = rows.with_columns(pl.lit(0).alias(WINDOW))
        rows = with_residuals(rows, expectation, _REFERENCE_SEED).drop(WINDOW)
        residuals = Reference(as_batch(rows, self.model.features), reference.timed, [])
        return _Fitted(binary, expectation, residuals, loss, tuple(notes))

    def reference(self) -> Reference:
        assert self.fitted.reference
        return self.fitted.reference

    def can_learn(self) -> bool:
        return not self.parent.label or self.fitted.expectation is not None

    def derive(self, batch: pl.DataFrame) -> pl.DataFrame:
        """All that the layer keeps of the parent's rows, which have their window."""
        parent = self.parent
        answers, proxies = answers_of(parent, self.fitted.binary_labels), proxies_of(parent)
        full_rows = add_missing_columns(batch, parent).with_columns(answers).with_columns(**proxies)
        names = [WINDOW, *keys_of(parent), *(each.meta.output_name() for each in answers), *proxies]
        rows = full_rows.select(*names, *(buckets_of(full_rows) if parent.version else ()))
        if not (expectation := self.fitted.expectation):
            return rows
        has_prediction = full_rows[PREDICTED].is_not_null()
        expected = pl.DataFrame(expectation.expect(full_rows.filter(has_prediction)))
        if not has_prediction.all():
            # A row without a prediction gets nulls.
            positions = (has_prediction.cum_sum().cast(pl.Int64) - 1).set(~has_prediction, None)
            expected = expected.select(pl.all().gather(positions))
        return rows.hstack(expected)

    def completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Derived rows from before a change of config, with the columns that the layer has now."""
        splits = {cohort_column(name): pl.lit(NO_COHORT) for name in self.parent.cohorts}
        wanted = splits | dict.fromkeys(proxies_of(self.parent), pl.lit(None, pl.Float64))
        return rows.with_columns(
            **{name: pl.col(name).fill_null(fill) if name in rows else fill for name, fill in wanted.items()}
        )

    def open_monitor(self, parts: Mapping[str, bytes], tables: Mapping[str, pl.DataFrame]) -> LayerMonitor:
        return LiveOutcomeMonitor(self, parts, tables)

    def loss_reports(self, recorded: AnyWindows) -> list[LossReport]:
        return replay_losses(self, recorded)

    def replay(self, history: History, source: Source, recorded: AnyWindows) -> History:
        return replay_outcomes(history, self, recorded)

    def explain(self, episode: Episode) -> Episode:
        """The diagnosis needs recent labels, so `OutcomeMonitor` has given it already."""
        return episode

    @classmethod
    def input_samples(cls, model: str, rejected: Mapping[str, int], lost_answers: int) -> Iterator[Sample]:
        for reason, labels in (dict.fromkeys(REFUSALS, 0) | dict(rejected)).items():
            yield Sample(catalog.LABELS_REJECTED, (model, reason), labels)

    @classmethod
    def retired_parts(cls, parts: Mapping[str, bytes]) -> dict[str, bytes]:
        changed = super().retired_parts(parts)
        if STATE in parts:
            changed[STATE] = retired_state(parts[STATE])
        return changed
