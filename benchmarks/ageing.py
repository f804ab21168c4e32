"""How soon dismissals show an exceeded budget, and what the recalibration then does to false alerts.

Run from the repository's root: PYTHONPATH=tests python benchmarks/ageing.py
"""

import numpy as np
import polars as pl
from scipy.signal import lfilter

from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.fitting.widening import with_scale_factors
from daews.references.budget_monitor import PERIODS_PER_MISTAKE, BudgetPeriodStart, BudgetUse, evidence
from daews.references.recalibration import recalibrate
from support.regimes import Accepting
from support.streams import Stream, changed, during

_STREAM = Stream(features=2, rows=40, window_memory=0.5)
_BUDGET, _LIVE, _SEEDS = 720, 3000, 6


def noticed(rate: float, periods: float) -> float:
    rng = np.random.default_rng(0)
    runs = (rng.uniform(0, periods, rng.poisson(rate * periods)) for _ in range(2000))
    return float(np.mean([evidence(times) >= PERIODS_PER_MISTAKE for times in runs]))


def recalibrated(wander: float, seed: int) -> tuple[float, ...]:
    """Windows until it is noticed, the factor, false alerts per period without and with it, and a find."""
    reference, live = _STREAM.split(400, _LIVE + 24, seed)
    level = lfilter([0.7], [1, -0.7], np.random.default_rng(seed).normal(size=_LIVE + 24))
    live = live.with_columns(pl.col("f0") + wander * level[live["w"].to_numpy()])
    live = changed(live, during(_LIVE, _LIVE + 24), f0=pl.col("f0") + 3)
    plain, tuned = (Accepting(_STREAM.model(), reference) for _ in range(2))
    done = 0
    while (
        done < _LIVE - _BUDGET
        and not BudgetUse.of(plain.monitor, BudgetPeriodStart(), plain.warnings).exceeded
    ):
        plain.play(live.filter(during(done, done := done + 24)))
    if not BudgetUse.of(plain.monitor, BudgetPeriodStart(), plain.warnings).exceeded:
        return (np.nan,) * 5
    approved = ApprovedReference("first", lambda: plain.reference)
    found = recalibrate(plain.model, approved, {}, pl.concat(plain.kept[-21:]), plain.warnings, [])
    tuned.play(live.filter(during(0, done)))
    tuned.monitor.baseline = with_scale_factors(tuned.monitor.baseline, found.widened)
    rates = [
        len(each.play(live.filter(during(done, _LIVE)))) * _BUDGET / (_LIVE - done) for each in (plain, tuned)
    ]
    tuned.play(live.filter(during(_LIVE, _LIVE + 24)))
    return done, max(found.widened.values()), *rates, any(not each.resolved_at for each in tuned.warnings)


if __name__ == "__main__":
    for rate, periods in ((1, 12), (3, 3), (3, 6), (5, 3), (10, 1)):
        print(f"{rate} times the budget: noticed within {periods} periods in {noticed(rate, periods):.1%}")
    for wander in (0.7, 0.9):
        runs = np.array([recalibrated(wander, seed) for seed in range(_SEEDS)])
        windows, factor, before, after, found = np.nanmean(runs, axis=0)
        print(
            f"wander {wander}: noticed in {np.isfinite(runs[:, 0]).sum()} of {_SEEDS} runs, after "
            f"{windows:.0f} windows; widened by {factor:.2f}; false alerts per period {before:.1f} to "
            f"{after:.1f} (worst {np.nanmax(runs[:, 3]):.1f}); a shift of 3 found in {found:.0%}"
        )
