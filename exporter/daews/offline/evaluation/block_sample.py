"""Cuts trials into the blocks that the bootstrap resamples."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from daews.arrays import Ints
from daews.offline.evaluation.bootstrap import Blocks
from daews.offline.evaluation.matching import AlertMatch
from daews.offline.evaluation.trial import Trial
from daews.offline.evaluation.tuning import SHORTEST_BLOCK, TARGET_BLOCKS, TRIALS_FOR_WHOLE_BLOCKS
from daews.offline.scenarios.events import Event, micros


class BlockSample:
    """Trials with their blocks, which depend on the windows, events and horizon, and never on the alerts."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        windows = sum(len(each.ends) for each in trials)
        length = (
            windows
            if len(trials) >= TRIALS_FOR_WHOLE_BLOCKS
            else max(windows // TARGET_BLOCKS, SHORTEST_BLOCK)
        )
        self.numbers: list[Ints] = []  # for each trial, the block of each of its windows
        block_count = 0
        for trial in trials:
            self.numbers.append(_cut(trial, length) + block_count)
            block_count = int(self.numbers[-1][-1]) + 1
        self.blocks = Blocks(block_count)

    def __iter__(self) -> Iterator[tuple[Trial, Ints]]:
        return zip(self.trials, self.numbers, strict=True)

    def events(self, wanted: Callable[[Event], bool]) -> list[tuple[int, Trial, Event]]:
        """Returns each wanted event with its block and trial."""
        return [
            (numbers[trial.window_at(micros(event.onset) + 1)], trial, event)
            for trial, numbers in self
            for event in trial.events
            if wanted(event)
        ]

    def matches(self, *outcomes: str) -> list[tuple[int, Trial, AlertMatch]]:
        """Returns each alert that has one of these outcomes, with its block and trial."""
        return [
            (numbers[trial.window_at(matched.alert.at)], trial, matched)
            for trial, numbers in self
            for matched in trial.matches
            if matched.outcome in outcomes
        ]


def _cut(trial: Trial, length: int) -> Ints:
    """Returns each window's block.

    A block has at least `length` windows, and never ends within an event or its horizon.
    """
    in_event = np.zeros(len(trial.ends), bool)
    for event in trial.events:
        in_event |= (trial.starts >= micros(event.onset) - trial.horizon) & (trial.starts < micros(event.end))
    # No block starts so late that it would be under half the length.
    allowed = np.flatnonzero(~in_event[: max(len(in_event) - length // 2, 0)])
    firsts: list[int] = []
    while (found := np.searchsorted(allowed, (firsts[-1] if firsts else 0) + length)) < len(allowed):
        firsts.append(allowed[found])
    return np.searchsorted(firsts, np.arange(len(in_event)), side="right")
