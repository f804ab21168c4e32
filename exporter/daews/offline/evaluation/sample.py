"""Trials, cut into the blocks that are resampled."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from daews.arrays import Ints
from daews.offline.evaluation.estimates import Blocks
from daews.offline.evaluation.matching import AlertMatch
from daews.offline.evaluation.trial import Trial
from daews.offline.scenarios.events import Event, micros

_ENOUGH_TRIALS = 10  # for each to be one block
_BLOCKS = 30
_SHORTEST = 24  # windows in a block


class BlockSample:
    """Blocks depend on the windows, events and horizon alone, and never on the alerts."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        windows = sum(len(each.ends) for each in trials)
        length = windows if len(trials) >= _ENOUGH_TRIALS else max(windows // _BLOCKS, _SHORTEST)
        self.numbers: list[Ints] = []  # of each trial's windows
        for trial in trials:
            self.numbers.append(_cut(trial, length) + (self.numbers[-1][-1] + 1 if self.numbers else 0))
        self.blocks = Blocks(int(self.numbers[-1][-1]) + 1)

    def __iter__(self) -> Iterator[tuple[Trial, Ints]]:
        return zip(self.trials, self.numbers, strict=True)

    def events(self, wanted: Callable[[Event], bool]) -> list[tuple[int, Trial, Event]]:
        return [
            (numbers[trial.window_at(micros(each.onset) + 1)], trial, each)
            for trial, numbers in self
            for each in trial.events
            if wanted(each)
        ]

    def verdicts(self, *outcomes: str) -> list[tuple[int, Trial, AlertMatch]]:
        return [
            (numbers[trial.window_at(each.alert.at)], trial, each)
            for trial, numbers in self
            for each in trial.verdicts
            if each.outcome in outcomes
        ]


def _cut(trial: Trial, length: int) -> Ints:
    """Each window's block: at least `length` long, and never ending within an event or its horizon."""
    whole = np.zeros(len(trial.ends), bool)
    for each in trial.events:
        whole |= (trial.starts >= micros(each.onset) - trial.horizon) & (trial.starts < micros(each.end))
    allowed, firsts, at = np.flatnonzero(~whole[: max(len(whole) - length // 2, 0)]), [], 0
    while (found := np.searchsorted(allowed, at + length)) < len(allowed):
        firsts.append(at := allowed[found])
    return np.searchsorted(firsts, np.arange(len(whole)), side="right")
