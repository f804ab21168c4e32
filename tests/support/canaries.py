"""Canaries with a known truth, compared after every window."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.releases.comparison import LOSS, RELEASE, STRATUM, ReleaseTrials
from daews.windows.grid import WINDOW, Windows

MODEL = Model(name="m", version="v", prediction={"column": "p", "task": "regression"})


@dataclass(frozen=True)
class Canary:
    """Three cohorts and every window have a level of their own. Within those, values are standard normal."""

    shift: float = 0.0  # of the candidate's values
    shares: tuple[float, ...] = (0.1, 0.1, 0.1)  # of each cohort's rows that it gets
    burst: int = 1  # rows in a row from one user, who is routed as one and makes half their variance
    spread: float = 1.0  # of the candidate's values
    rows: int = 1000
    levels: float = 1.0

    def looks(self, evidence, windows, seed):
        rng, trials = np.random.default_rng(seed), ReleaseTrials(evidence)
        users = self.rows // self.burst
        for window in range(windows):
            cohort = rng.integers(0, 3, users)
            new = (rng.random(users) < np.array(self.shares)[cohort]).repeat(self.burst)
            noise = (rng.normal(size=users).repeat(self.burst) + rng.normal(size=len(new))) / 2**0.5
            level = self.levels * (cohort.repeat(self.burst) + rng.normal())
            values = level + np.where(new, self.shift + self.spread * noise, noise)
            rows = {
                WINDOW: 0,
                RELEASE: pl.Series(["old", "new"]).gather(new.astype(int)),
                STRATUM: cohort.repeat(self.burst),
                LOSS if evidence == "outcomes" else "p": values,
            }
            trials.advance(
                Windows.between(np.array([window]), np.array([window + 1])), pl.DataFrame(rows), ["old"]
            )
            yield from trials.comparisons(MODEL)
