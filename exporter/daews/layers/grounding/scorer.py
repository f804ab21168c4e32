"""Scores answers against their sources, claim by claim."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from daews.arrays import Floats
from daews.layers.grounding.models import Embedder, Entailer
from daews.layers.grounding.passages import SourceText
from daews.layers.grounding.sentences import claims, hedged_share, is_correction, questions, sentences, words
from daews.layers.grounding.tuning import FRAGMENT_WORDS, MOST_CLAIMS


class Exchange(NamedTuple):
    """One answer and what it was given. A part that is not known is empty."""

    source: str = ""
    question: str = ""
    output: str = ""
    interpretation: str = ""
    constraints: str = ""


@dataclass(frozen=True)
class Scored:
    scores: dict[str, float]  # terms and signals; one that cannot be known is absent
    claims: int
    weakest_claim: str | None


class _Check:
    """A statement, and the passage that should support it."""

    def __init__(self, statement: str, query: str, against: SourceText) -> None:
        self.statement, self.support, self.contradiction = statement, 1.0, 0.0
        # A sentence that was copied whole needs no model. A part of one does: the rest may deny it.
        self.pair = None if statement in against.sentences else (against.passage(query), statement)
        used = words(statement)
        self._coverage = 1 - len(against.lacks(used)) / len(used) if used else None

    def score_support(self, entailments: Mapping[tuple[str, str], Floats]) -> None:
        """Entailment misses an invented detail, and shared words miss a negation, so each has half a say."""
        if self.pair:
            entailed, self.contradiction = map(float, entailments[self.pair])
            self.support = entailed if self._coverage is None else (entailed + self._coverage) / 2


class _AnswerChecks:
    """The claims and constraints to check for one exchange."""

    def __init__(self, exchange: Exchange) -> None:
        self.text = text = Exchange(*(part.strip() for part in exchange))
        self.source, answer = SourceText(text.source), SourceText(text.output)
        self.asserted = claims(text.output)
        self.claims = [
            _Check(
                claim,
                claim if len(words(claim)) >= FRAGMENT_WORDS else f"{text.question} {claim}",
                self.source,
            )
            for claim in _evenly_sampled(self.asserted)
            if self.source.sentences
        ]
        self.constraints = [
            _Check(each, each, answer)
            for each in _evenly_sampled(sentences(text.constraints))
            if answer.sentences
        ]
        self.checks = self.claims + self.constraints

    def to_embed(self) -> Iterator[str]:
        text = self.text
        for query in filter(None, (text.question, text.interpretation)):
            yield from (query, *self.source.candidates(query), *filter(None, [text.output]))

    def scored(self, vectors: Mapping[str, Floats]) -> Scored:
        found = {
            **dict(self._distances(vectors)),
            **dict(self._entailment_scores()),
            **dict(self._wording_scores()),
        }
        scores = {name: min(max(value, 0.0), 1.0) for name, value in found.items()}
        weakest = min(self.claims, key=lambda check: check.support - check.contradiction, default=None)
        return Scored(scores, len(self.asserted), weakest.statement if weakest else None)

    def _distances(self, vectors: Mapping[str, Floats]) -> Iterator[tuple[str, float]]:
        text = self.text
        for name, query in (
            ("source_interpretation", text.interpretation),
            ("topic_displacement", text.question),
        ):
            if query and self.source.sentences:
                yield name, 1 - self.source.nearness(query, vectors)
        for name, one, other in (
            ("interpretation_output", text.interpretation, text.output),
            ("intent_divergence", text.question, text.interpretation or text.output),
        ):
            if one and other:
                yield name, 1 - float(vectors[one] @ vectors[other])

    def _entailment_scores(self) -> Iterator[tuple[str, float]]:
        if self.source.sentences and self.text.output:
            sizes = [max(len(words(check.statement)), 1) for check in self.claims]
            faults = [1 - check.support for check in self.claims]
            yield "unsupported_claims", _rate(faults, sizes) if faults else self._unsupported_questions()
            yield "contradiction", _rate([check.contradiction for check in self.claims], sizes)
        if self.constraints:
            yield "lost_constraints", fmean(1 - check.support for check in self.constraints)
            yield "constraint_violations", fmean(check.contradiction for check in self.constraints)

    def _unsupported_questions(self) -> float:
        """A question can bring in what nobody has said. It claims nothing, so only its words have a say."""
        used = words(" ".join(questions(self.text.output)))
        return self._new_share(used) / 2 if used else 0.0

    def _new_share(self, used: frozenset[str]) -> float:
        return len(self.source.lacks(used - words(self.text.question))) / len(used)

    def _wording_scores(self) -> Iterator[tuple[str, float]]:
        text = self.text
        if (hedged := hedged_share(text.output)) is not None:
            yield "uncertainty", hedged
        if text.question:
            yield "correction_rate", float(is_correction(text.question))
        if self.source.sentences and (used := words(" ".join(self.asserted))):
            yield "terminology_instability", self._new_share(used)


def _evenly_sampled(statements: list[str]) -> list[str]:
    count = min(len(statements), MOST_CLAIMS)
    return [
        statements[position] for position in np.linspace(0, len(statements) - 1, count).round().astype(int)
    ]


def _rate(faults: list[float], sizes: list[int]) -> float:
    """Halfway between the mean and the worst, so that many true claims do not bury a false one.

    Beside longer claims, an aside of a word or two counts for less.
    """
    if not faults:
        return 0.0
    weights = np.minimum(sizes, FRAGMENT_WORDS) / min(max(sizes), FRAGMENT_WORDS)
    return float(np.average(faults, weights=weights) + np.max(weights * faults)) / 2


class Scorer:
    def __init__(self, embedding_model: str, entailment_model: str) -> None:
        self.embed, self._entail = Embedder(embedding_model), Entailer(entailment_model)
        self._lock = threading.Lock()  # a tokenizer serves one thread at a time

    def __call__(self, exchanges: Sequence[Exchange]) -> list[Scored]:
        answers = [_AnswerChecks(exchange) for exchange in exchanges]
        checks = [check for answer_checks in answers for check in answer_checks.checks]
        with self._lock:
            vectors = self.embed([text for answer_checks in answers for text in answer_checks.to_embed()])
            entailments = self._entail([check.pair for check in checks if check.pair])
        for check in checks:
            check.score_support(entailments)
        return [answer_checks.scored(vectors) for answer_checks in answers]


load_scorer = cache(Scorer)
