"""How often a cohort has a window without rows by chance, and so what one more such window shows."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from daews.arrays import Bools, Floats
from daews.checkpoint.component import (
    COHORT,
    Axes,
    Component,
)
from daews.quality.records import GapModelRecord

UNKNOWN_GAPS = 0.9  # the share of empty windows that a source may have until it has shown otherwise
_MEMORY, _RECURRING = 500, 12  # windows with rows


def _none() -> Floats:
    return np.zeros(0)


@dataclass
class GapModel(Component, record=GapModelRecord):
    """Rows that come in bursts leave far more gaps than their rate implies.

    Arrays are [cohort]. A window counts as far as rows were sure to come in it, so a quiet night does not.
    """

    filled: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)  # fading counts of windows
    empty: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)
    chance: Annotated[Floats, Axes(COHORT)] = field(
        default_factory=_none
    )  # empty ones that independent rows would leave
    reported: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)  # gaps, lately
    quiet: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)  # windows since the last row
    missed: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)  # what they count for

    def relearn(self, cohorts: Bools) -> None:
        """Forgets how often these cohorts have gaps. A gap that is under way goes on counting."""
        for learned in (self.filled, self.empty, self.chance, self.missed):
            learned[cohorts] = 0

    def stretch_windows(self, stretch: float) -> None:
        """Restates the gaps that are under way for windows that are `stretch` times as long."""
        self.quiet = self.quiet / stretch

    def surprise(self, due: Floats, dispersion: Floats, in_reference: Floats) -> Floats:
        """Minus the log of the chance of no rows, when `due` are expected."""
        extra = np.maximum(self.empty - self.chance - np.sqrt(self.chance), 0)
        # Counts that vary this much are negative binomial; and once gaps show bursts, it is those that count.
        spread = np.maximum(dispersion, 1.001)
        due = due * np.where(extra > 0, 1 / spread, np.log(spread) / (spread - 1))
        extra += 2 * np.sqrt(extra) + 2 * np.minimum(extra, 1)  # a few gaps are a poor count
        bursts = np.maximum(extra / (extra + self.filled + 1), in_reference * 0.7 ** (self.filled**2 / 4))
        surprise: Floats = -np.log(bursts + (1 - bursts) * np.exp(-np.minimum(due, 60)))
        return surprise

    def follow(self, seen: Bools, due: Floats, watched: Bools, reported: Bools) -> None:
        """A gap counts once it is over. One that was `reported` is an outage, unless they keep coming."""
        sure, kept = np.expm1(-due) ** 2, 1 - seen / _MEMORY
        self.empty = self.empty * kept + self.missed * seen * (~reported | (self.reported > 1.5))
        self.reported = self.reported * (1 - seen / _RECURRING) + (seen & reported)
        self.chance = self.chance * kept + sure * np.exp(-due) * ~reported
        self.filled = self.filled * kept + sure * seen
        lasting = ~seen & watched
        self.quiet, self.missed = (self.quiet + 1) * lasting, (self.missed + sure) * lasting
