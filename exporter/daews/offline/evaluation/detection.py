"""Measures how well alerts detect events. Delays and run lengths count windows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from daews.config.durations import DAY
from daews.offline.evaluation.block_sample import BlockSample
from daews.offline.evaluation.bootstrap import Estimate, Figures, difference
from daews.offline.evaluation.matching import covers
from daews.offline.scenarios.events import ALL, DRIFT_KINDS, SHAPES, Event

Wanted = Callable[[Event], bool]
_NO_EVENT, _NO_ALERT = "no such drift event is labelled", "no alert was raised"


def _delays(sample: BlockSample, wanted: Wanted) -> tuple[np.ndarray, np.ndarray]:
    """Returns the block and the delay of each wanted drift event. A missed event's delay is NaN."""
    found = sample.events(lambda event: event.is_drift and wanted(event))
    return np.array([block for block, *_ in found], int), np.array(
        [trial.delays[event] for _, trial, event in found]
    )


def recall(sample: BlockSample, wanted: Wanted = lambda _: True) -> Estimate:
    blocks, delays = _delays(sample, wanted)
    return sample.blocks.share(blocks, ~np.isnan(delays), _NO_EVENT)


def delay(sample: BlockSample, wanted: Wanted = lambda _: True) -> Estimate:
    """Estimates the median delay among the detected events."""
    blocks, delays = _delays(sample, wanted)
    found = ~np.isnan(delays)
    return sample.blocks.median(blocks[found], delays[found], "no such event was detected")


def delay_with_misses(sample: BlockSample, wanted: Wanted = lambda _: True) -> Estimate:
    """Estimates the median delay, with each missed event counting its whole length.

    A method therefore cannot lower this figure by missing the hard events.
    """
    found = sample.events(lambda event: event.is_drift and wanted(event))
    delays = [
        np.fmin(trial.delays[event], (event.end - event.onset).total_seconds() * 1e6 / trial.window)
        for _, trial, event in found
    ]
    return sample.blocks.median([block for block, *_ in found], delays, _NO_EVENT)


def warned_early(sample: BlockSample, wanted: Wanted = lambda _: True) -> Estimate:
    blocks, delays = _delays(sample, wanted)
    return sample.blocks.share(blocks, delays < 0, _NO_EVENT)


def false_alarm_rate(sample: BlockSample, per: Callable[[float], float] = lambda _: 1000) -> Estimate:
    """Estimates false alerts over all the monitored time.

    `per` turns a window's length into the number of windows in the rate's unit.
    """
    exposure = [np.full(len(trial.ends), 1 / per(trial.window)) for trial in sample.trials]
    false_alerts = [block for block, *_ in sample.matches("false")]
    return sample.blocks.rate(
        false_alerts, np.concatenate(sample.numbers), np.concatenate(exposure), "no windows"
    )


def run_length(sample: BlockSample) -> Estimate:
    """Estimates ARL0, the stable windows for each false alert in them. Unfinished runs count too."""
    stable = np.concatenate([numbers[trial.stable] for trial, numbers in sample])
    false_alerts = [
        block
        for block, trial, each in sample.matches("false")
        if trial.stable[trial.window_at(each.alert.at)]
    ]
    rate = sample.blocks.rate(false_alerts, stable, 1.0, "no window is clear of every event and its horizon")
    if rate.value is None:
        return rate
    if not rate.value:
        bound = f", so it is above {1 / rate.high:,.0f}" if rate.high else ""
        return Estimate(reason=f"no false alert was raised in {len(stable):,} stable windows{bound}")
    low, high = (1 / each if each else None for each in (rate.high, rate.low))
    note = rate.reason or (None if high else "too few false alerts for an upper limit")
    return Estimate(1 / rate.value, low, high, len(false_alerts), note)


def _false_alarms_by_cohort(sample: BlockSample) -> dict[str, Estimate]:
    """Estimates each cohort's false alerts in 1,000 windows that are clear of drift in it.

    An alert counts for the first cohort that it names.
    """
    clear: dict[str, list[np.ndarray]] = {}
    for trial, numbers in sample:
        for cohort, drifting in zip(trial.cohorts[1:], trial.truth(trial.horizon).T[1:], strict=True):
            clear.setdefault(cohort, []).append(numbers[~drifting])
    false_alerts = [(block, each.alert.cohorts[0]) for block, _, each in sample.matches("false")]
    return {
        cohort: sample.blocks.rate(
            [block for block, named in false_alerts if named == cohort],
            np.concatenate(parts),
            1e-3,
            "never clear of drift",
        )
        for cohort, parts in sorted(clear.items())
    }


def _disparity(rates: dict[str, Estimate]) -> Estimate:
    """Estimates the highest rate less the lowest.

    Chance alone makes that positive, so the interval is conservative.
    """
    known = sorted(
        (rate for rate in rates.values() if rate.value is not None), key=lambda rate: rate.value or 0
    )
    if len(known) < 2:
        return Estimate(reason="it needs two cohorts")
    gap = replace(difference(known[-1], known[0]), count=sum(rate.count for rate in known))
    lows = [rate.low for rate in known if rate.low is not None]
    highs = [rate.high for rate in known if rate.high is not None]
    if gap.low is None or not lows:
        return gap
    return replace(gap, low=max(max(lows) - min(highs), 0.0), high=max(highs) - min(lows))


def _level_stability(sample: BlockSample) -> Estimate:
    """Estimates the share of windows in which a cohort keeps the level that it had in the window before."""
    known = [(trial.levels, numbers) for trial, numbers in sample if trial.levels is not None]
    blocks = [numbers[1:].repeat(levels.shape[1]) for levels, numbers in known]
    kept = [(np.diff(levels, axis=0) == 0).ravel() for levels, _ in known]
    return sample.blocks.mean(np.concatenate([[], *blocks]), np.concatenate([[], *kept]), "no two levels")


def detection_metrics(sample: BlockSample) -> Figures:
    blocks = sample.blocks
    counted = sample.matches("detection", "false")
    raised = sample.matches("detection", "duplicate", "false")
    faults = sample.events(lambda each: each.kind == "fault")
    by_cohort = _false_alarms_by_cohort(sample)
    groups: dict[str, Wanted] = {
        name: lambda each, name=name: name in (each.kind, each.shape)  # type: ignore[misc]
        for name in (*DRIFT_KINDS, *SHAPES)
    }
    named = {cohort for *_, each in sample.events(lambda each: each.is_drift) for cohort in each.cohorts}
    return {
        "precision": blocks.share(
            [block for block, *_ in counted], [each.outcome == "detection" for *_, each in counted], _NO_ALERT
        ),
        "recall": recall(sample),
        "delay": delay(sample),
        "delay_with_misses": delay_with_misses(sample),
        "early_with_precursor": warned_early(sample, lambda each: each.precursor is not None),
        "early_without_precursor": warned_early(sample, lambda each: each.precursor is None),
        "false_alarm_rate": false_alarm_rate(sample),
        "false_alarms_in_30_days": false_alarm_rate(sample, lambda window: 30 * DAY / window),
        "arl0": run_length(sample),
        "duplicates": blocks.share(
            [block for block, *_ in raised], [each.outcome == "duplicate" for *_, each in raised], _NO_ALERT
        ),
        "level_stability": _level_stability(sample),
        "fault_recall": blocks.share(
            [block for block, *_ in faults],
            [any(covers(each, incident) for incident in trial.incidents) for _, trial, each in faults],
            "no pipeline fault is labelled",
        ),
        "subgroup_sensitivity": recall(sample, lambda each: ALL not in each.cohorts),
        "false_alarm_disparity": _disparity(by_cohort),
        "recall_by_group": {name: recall(sample, wanted) for name, wanted in groups.items()},
        "delay_by_group": {name: delay(sample, wanted) for name, wanted in groups.items()},
        "recall_by_cohort": {
            name: recall(sample, lambda each, name=name: name in each.cohorts)  # type: ignore[misc]
            for name in sorted(named - {ALL})
        }
        or Estimate(reason="no event is confined to a cohort"),
        "false_alarm_rate_by_cohort": by_cohort or Estimate(reason="the model has no cohorts"),
        "misled_by": {kind: _misled(sample, kind) for kind in ("transient", "fault", "false_precursor")},
    }


def _misled(sample: BlockSample, kind: str) -> Estimate:
    """Estimates the share of events of this kind that a false drift alert followed."""
    found = sample.events(lambda event: event.kind == kind)
    hits = [any(matched.event == event for matched in trial.matches) for _, trial, event in found]
    return sample.blocks.share([block for block, *_ in found], hits, "no such event is labelled")
