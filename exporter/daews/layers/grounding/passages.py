"""Finds the few passages of a source that bear on a claim. A small model cannot judge more at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from daews.arrays import Floats
from daews.layers.grounding.sentences import sentences, words
from daews.layers.grounding.tuning import (
    MOST_EMBEDDED_SENTENCES,
    MOST_JOINED_SENTENCES,
    SHORT_SOURCE_CHARACTERS,
    SHORTLIST_SENTENCES,
)


@dataclass(frozen=True)
class Passages:
    premises: list[str]  # each may support the claim by itself
    coverage: float | None  # the share of the claim's words that the passages have


class SourceText:
    def __init__(self, text: str) -> None:
        self.sentences = list(dict.fromkeys(sentences(text)))
        self._words = [words(sentence) for sentence in self.sentences]
        self._uses = Counter(word for each in self._words for word in each)

    def lacks(self, wanted: frozenset[str]) -> frozenset[str]:
        return frozenset(word for word in wanted if word not in self._uses)

    def candidates(self, query: str) -> list[str]:
        """The sentences whose vectors are needed to answer the query."""
        return [self.sentences[position] for position in self._shortlist(words(query))]

    def nearness(self, query: str, vectors: Mapping[str, Floats]) -> float:
        return max(float(vectors[each] @ vectors[query]) for each in self.candidates(query))

    @property
    def is_short(self) -> bool:
        return sum(map(len, self.sentences)) <= SHORT_SOURCE_CHARACTERS

    def evidence(self, claim: str, query: str, vectors: Mapping[str, Floats]) -> Passages:
        """A short source needs no vectors."""
        wanted = words(claim)
        if self.is_short:
            groups = [list(range(len(self.sentences)))]
        else:
            ranked = self._ranked(query, vectors)
            best = ranked[0]
            # The sentence before the best one often says who "she" or "it" is.
            joined = {*self._covering(wanted, ranked), max(best - 1, 0)}
            groups = [[best], sorted(joined), ranked[1:2]]
        found = frozenset().union(*(self._words[position] for group in groups for position in group))
        premises = [" ".join(self.sentences[position] for position in group) for group in groups if group]
        return Passages(list(dict.fromkeys(premises)), len(wanted & found) / len(wanted) if wanted else None)

    def _weight(self, word_set: frozenset[str]) -> float:
        """Rare words count for more. The sum is ordered, so that ties fall alike in every run."""
        return sum(log(1 + len(self.sentences) / self._uses.get(word, 1)) for word in sorted(word_set))

    def _shortlist(self, wanted: frozenset[str]) -> list[int]:
        if len(self.sentences) <= MOST_EMBEDDED_SENTENCES:
            return list(range(len(self.sentences)))
        shared = [-self._weight(wanted & each) for each in self._words]
        return [int(position) for position in np.argsort(shared, kind="stable")[:SHORTLIST_SENTENCES]]

    def _ranked(self, query: str, vectors: Mapping[str, Floats]) -> list[int]:
        wanted = words(query)
        whole = self._weight(wanted) or 1.0

        def relevance(position: int) -> float:
            return (
                float(vectors[self.sentences[position]] @ vectors[query])
                + self._weight(wanted & self._words[position]) / whole
            )

        return sorted(self._shortlist(wanted), key=relevance, reverse=True)

    def _covering(self, wanted: frozenset[str], ranked: Sequence[int]) -> list[int]:
        """The best sentence, and those that add most of what it lacks: a summary fuses several."""
        chosen = [ranked[0]]
        while len(chosen) < MOST_JOINED_SENTENCES:
            wanted -= self._words[chosen[-1]]
            gains = [self._weight(wanted & self._words[position]) for position in ranked]
            if not max(gains):
                break
            chosen.append(ranked[int(np.argmax(gains))])
        return chosen
