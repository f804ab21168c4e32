"""Learns how often a cohort has an empty window by chance, and so how surprising one more is."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from daews.arrays import Bools, Floats
from daews.checkpoint.component import COHORT, Axes, Component
from daews.quality import tuning
from daews.quality.records import GapModelRecord

_MAX_EXPONENT = 60  # keeps the logarithm finite


def _no_cohorts() -> Floats:
    return np.zeros(0)


@dataclass
class GapModel(Component, record=GapModelRecord):
    """Counts of empty windows, because rows that come in bursts leave more gaps than their rate implies.

    A window counts only as far as rows were sure to come in it, so a quiet night does not count.
    """

    # Fading counts of windows with rows, of empty ones, and of the empty ones that independent rows leave.
    filled: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    empty: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    chance: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    # A fading count of the gaps that were reported as silence.
    reported: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    # The windows since the last row, and what they will add to `empty`.
    quiet: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    missed: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)

    def relearn(self, cohorts: Bools) -> None:
        """Forgets how often these cohorts have gaps. A gap that is under way goes on counting."""
        for learned in (self.filled, self.empty, self.chance, self.missed):
            learned[cohorts] = 0

    def stretch_windows(self, stretch: float) -> None:
        """Restates the gaps that are under way for windows that are `stretch` times as long."""
        self.quiet = self.quiet / stretch

    def surprise(self, due: Floats, dispersion: Floats, reference_gap_share: Floats) -> Floats:
        """Returns minus the log of the chance of an empty window, when `due` rows are expected."""
        extra_gaps = np.maximum(self.empty - self.chance - np.sqrt(self.chance), 0)
        # Overdispersed counts are negative binomial. Once gaps show bursts, each burst is one arrival.
        dispersion = np.maximum(dispersion, 1.001)  # the formula divides by its excess over 1
        arrivals = due * np.where(extra_gaps > 0, 1 / dispersion, np.log(dispersion) / (dispersion - 1))
        # A count of a few gaps is uncertain, so an upper bound of two standard errors stands in for it.
        extra_gaps += 2 * np.sqrt(extra_gaps) + 2 * np.minimum(extra_gaps, 1)
        gap_share = np.maximum(
            extra_gaps / (extra_gaps + self.filled + 1),
            reference_gap_share * tuning.REFERENCE_GAP_FADING ** (self.filled**2 / 4),
        )
        no_arrival = np.exp(-np.minimum(arrivals, _MAX_EXPONENT))
        surprise: Floats = -np.log(gap_share + (1 - gap_share) * no_arrival)
        return surprise

    def advance(self, has_rows: Bools, due: Floats, judged: Bools, reported: Bools) -> None:
        """Takes in one window. A gap is counted once it is over.

        A gap that was `reported` is taken for an outage and not learned from, unless such gaps keep coming.
        """
        certainty = np.expm1(-due) ** 2  # that rows were to come
        kept = 1 - has_rows / tuning.GAP_MEMORY
        normal_gap = ~reported | (self.reported > tuning.RECURRING_GAPS)
        self.empty = self.empty * kept + self.missed * has_rows * normal_gap
        self.reported = self.reported * (1 - has_rows / tuning.REPORTED_GAP_MEMORY) + (has_rows & reported)
        self.chance = self.chance * kept + certainty * np.exp(-due) * ~reported
        self.filled = self.filled * kept + certainty * has_rows
        in_gap = ~has_rows & judged
        self.quiet = (self.quiet + 1) * in_gap
        self.missed = (self.missed + certainty) * in_gap
