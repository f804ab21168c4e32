"""Finds the few sentences of a source that bear on a claim. A model judges a short passage best."""

from collections import Counter
from collections.abc import Mapping
from math import log

import numpy as np

from daews.arrays import Floats
from daews.layers.grounding.sentences import refers_back, sentences, words
from daews.layers.grounding.tuning import COVERING_SENTENCES, SHORT_SOURCE_CHARACTERS, SHORTLIST_SENTENCES


class SourceText:
    def __init__(self, text: str) -> None:
        self.sentences = list(dict.fromkeys(sentences(text)))
        self._words = [words(sentence) for sentence in self.sentences]
        self._uses = Counter(word for each in self._words for word in each)

    def lacks(self, wanted: frozenset[str]) -> frozenset[str]:
        return frozenset(word for word in wanted if word not in self._uses)

    def candidates(self, query: str) -> list[str]:
        """The sentences whose vectors `nearness` needs."""
        return [self.sentences[position] for position in self._ranked(words(query))[:SHORTLIST_SENTENCES]]

    def nearness(self, query: str, vectors: Mapping[str, Floats]) -> float:
        return max(float(vectors[each] @ vectors[query]) for each in self.candidates(query))

    def passage(self, query: str) -> str:
        """The sentence that shares most with the query, and those that add most of what it lacks."""
        if sum(map(len, self.sentences)) <= SHORT_SOURCE_CHARACTERS:
            return " ".join(self.sentences)
        wanted = words(query)
        best = self._ranked(wanted)[0]
        chosen, wanted = {best}, wanted - self._words[best]
        if wanted and best and refers_back(self.sentences[best]):
            chosen.add(best - 1)
            wanted -= self._words[best - 1]
        for _ in range(COVERING_SENTENCES - 1):
            other = self._ranked(wanted)[0]
            if wanted & self._words[other]:
                chosen.add(other)
                wanted -= self._words[other]
        return " ".join(self.sentences[position] for position in sorted(chosen))

    def _ranked(self, wanted: frozenset[str]) -> list[int]:
        shared = [-self._weight(wanted & each) for each in self._words]
        return [int(position) for position in np.argsort(shared, kind="stable")]

    def _weight(self, word_set: frozenset[str]) -> float:
        """Rare words count for more. The sum is ordered, so that ties fall alike in every run."""
        return sum(log(1 + len(self.sentences) / self._uses[word]) for word in sorted(word_set))
