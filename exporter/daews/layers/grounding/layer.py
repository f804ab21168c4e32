"""The grounding layer, whose columns are the scores of a model's answers."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from daews.config.grounding import COMPOSITE, SIGNALS, TERMS, Grounding
from daews.config.schema import Boundary, Feature, Model
from daews.config.sources import Source
from daews.episodes import wording
from daews.episodes.episode import Episode
from daews.errors import InputError
from daews.ingest.batch import TIME
from daews.ingest.columns import lacking_columns
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import Reference
from daews.ingest.sources.reading import read_whole
from daews.ingest.validation import validate_rows
from daews.layers.grounding.answers import LAYER_TIME, ROW, first_turns, layer_table, read_answers
from daews.layers.grounding.scorer import load_scorer
from daews.layers.grounding.table import has_current_scores, score_texts, was_scored
from daews.layers.grounding.tuning import SCORER_VERSION
from daews.layers.interface import Layer, derive_model
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot
from daews.monitor.outputs.timeline import History
from daews.monitor.replay import replay
from daews.windows.schedules.recorded import AnyWindows

_PROBLEMS = {
    "incomplete": "rows of {} lack their text or scores, and were left out.",
    "bad_score": "scores in {} are no numbers or lie outside their `range`, and were left out.",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GroundingLayer(Layer):
    """Answers are scored as they arrive, since their text is never stored. So the layer has its own rows."""

    name = "grounding"
    has_own_rows = True

    settings: Grounding
    _notes: list[str] = field(default_factory=list)  # on the files that were read

    @classmethod
    def is_configured(cls, parent: Model) -> bool:
        return parent.grounding is not None

    @classmethod
    def of(cls, parent: Model) -> Self:
        settings = parent.grounding
        assert settings
        limit = settings.critical_above
        critical = (
            [] if limit is None else [Boundary(quantity="feature_mean", feature=COMPOSITE, above=limit)]
        )
        scorer = f" scorer {SCORER_VERSION}" if settings.text else ""
        model = derive_model(
            parent,
            cls.name,
            dict.fromkeys(settings.watched, Feature(type="numeric")),
            timestamp=LAYER_TIME,
            timestamp_format=None,
            boundaries=tuple(critical),
            lower_is_better=True,
            # An answer that keeps closer to its source repeats less of the question.
            trade_offs=(("intent_divergence", COMPOSITE),),
            recipe=settings.model_dump_json() + str(parent.timestamp) + scorer,
        )
        return cls(parent, model, settings)

    def reference(self) -> Reference:
        source = self.parent.reference
        assert source
        parsed = read_whole(source)
        timed = self.parent.timestamp not in (None, *lacking_columns(parsed, self.parent))
        parent = self.parent if timed else self.parent.model_copy(update={"timestamp": None})
        batch = self._batch(parsed, parent, source.name)
        if batch.is_empty():
            raise InputError(f"model {parent.name}: grounding: no answer is usable; {' '.join(self._notes)}")
        return Reference(batch, timed, [])

    def replay(self, history: History, source: Source, recorded: AnyWindows) -> History:
        return self.add_history(history, self.replay_answers(read_whole(source)))

    def replay_answers(self, parsed: InputTable) -> History:
        """The history of this layer alone."""
        rows = self._batch(parsed, self.parent, "the data")
        if rows.is_empty():
            raise InputError(f"model {self.parent.name}: grounding: {' '.join(self._notes)}")
        history = replay(self.model, self.reference() if self.model.reference else None, rows)
        if missing := [name for name in (*TERMS, *SIGNALS) if name not in self.settings.watched]:
            self._notes.append(f"Missing, and left out: {', '.join(missing)}.")
        return replace(history, notes=[*history.notes, *self._notes])

    def explain(self, episode: Episode) -> Episode:
        if episode.diagnosis == "boundary":
            return episode
        step = wording.NEXT_STEPS["grounding"] if episode.level > 1 else episode.next_step
        return episode.model_copy(update={"diagnosis": "grounding", "next_step": step})

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        shown = super().snapshot(snapshot)
        means = {labels[1:] for metric, labels, _ in snapshot.samples if metric == catalog.FEATURE_MEAN}
        missing = (
            Sample(catalog.GROUNDING_MISSING, (self.parent.name, name), float(("all", name) not in means))
            for name in (*TERMS, *SIGNALS)
        )
        return replace(shown, samples=(*shown.samples, *missing))

    @classmethod
    def input_samples(cls, model: str, rejected: Mapping[str, int], lost_answers: int) -> Iterator[Sample]:
        yield Sample(catalog.GROUNDING_LOST, (model,), lost_answers)

    def _batch(self, parsed: InputTable, parent: Model, where: str) -> pl.DataFrame:
        answers, problems = read_answers(parsed, parent, self.settings, None)
        self._notes.extend(f"{count:,} {_PROBLEMS[why].format(where)}" for why, count in (+problems).items())
        answers = first_turns(answers.sort(TIME, maintain_order=True), Counter())
        text, scored = self.settings.text, None
        if text and has_current_scores(parsed.table):
            self._notes.append(f"The scores that `daews grounding score` wrote into {where} were used.")
            scored = parsed.table[answers[ROW]]
        elif text:
            if was_scored(parsed.table):
                self._notes.append(f"Another version of daews scored {where}, so its text was scored again.")
            if len(answers) > text.file_rows:
                self._notes.append(f"A sample of {text.file_rows:,} (`file_rows`) of {where} was scored.")
                answers = answers[
                    np.sort(np.random.default_rng(0).permutation(len(answers))[: text.file_rows])
                ]
            log.info("%s: scoring the text of %s answers of %s", parent.name, f"{len(answers):,}", where)
            scored = score_texts(load_scorer(text.embedding_model, text.entailment_model), answers)
        return validate_rows(InputTable(layer_table(answers, scored, parent)), self.model, None).batch
