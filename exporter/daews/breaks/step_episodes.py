"""Describes lasting steps that the calibrated detectors have not raised, as a short reference is blunt."""

from collections.abc import Callable, Sequence

from daews.arrays import Ints
from daews.breaks import tuning
from daews.breaks.column_steps import ColumnStep, ColumnSteps
from daews.episodes import wording
from daews.episodes.attribution.column_sums import ColumnSum
from daews.episodes.attribution.drift_findings import DriftWindow
from daews.episodes.disclosure import public_cohorts
from daews.episodes.episode import Episode, Finding, instant
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.tracker import ALERTING_LEVEL, OpenEpisode, new_episode_id

# A lasting step is found once so many windows show it.
STEPPED_WINDOWS = tuning.LASTING_STEP_WINDOWS - tuning.ODD_WINDOWS[tuning.LASTING_STEP_WINDOWS]


def open_step_episode(
    window: DriftWindow, numeric: Ints, steps: Sequence[ColumnStep], *, number: int, since: int
) -> OpenEpisode:
    """One episode for the steps of one window. Its cells are cohorts and positions in `numeric`."""
    model, cohort_index = window.model, window.cohort_index
    # A step in one cohort shows faintly in `all` too.
    in_cohorts = {step.column for step in steps if step.cohort}
    ranked = sorted(steps, key=lambda step: step.cohort == 0 and step.column in in_cohorts)
    cells = [(step.cohort, step.column) for step in ranked]
    cohorts = cohort_index.names_to_report([cohort for cohort, _ in cells])
    findings = [_finding(window, numeric, step, is_new=True) for step in ranked[: wording.MOST_FINDINGS]]
    signals = window.baseline.anchor.signals.each
    since = max(since, window.undisturbed_since((ranked[0].cohort, int(numeric[ranked[0].column]))))
    episode = Episode(
        id=new_episode_id(f"{model.name} lasting step", number, window.end, cells[0]),
        model=model.name,
        kind="drift",
        level=ALERTING_LEVEL,
        diagnosis="covariate",
        layers=["observable"],
        cohorts=cohorts,
        public_cohorts=public_cohorts(model, cohort_index, cohorts),
        features=wording.distinct(signals[numeric[step.column]].column for step in ranked),
        raised_at=instant(window.end),
        since=instant(since),
        summary="",
        next_step=wording.NEXT_STEPS["covariate"],
        onset="abrupt",
        evidence=findings,
    )
    return OpenEpisode(wording.summarised(episode), cells, [*cells], lead=cells[0][0], raised=number)


def with_present_sizes(
    opened: OpenEpisode, window: DriftWindow, numeric: Ints, steps: ColumnSteps
) -> Episode:
    """The episode with the cells that it has now, the largest first, as the newest windows show them."""
    present = [ColumnStep(*cell, steps.size_now(cell), score=0) for cell in opened.members]
    present.sort(key=lambda step: -abs(step.size))
    findings = [_finding(window, numeric, step, is_new=False) for step in present[: wording.MOST_FINDINGS]]
    cohorts = window.cohort_index.names_to_report([step.cohort for step in present])
    public = public_cohorts(window.model, window.cohort_index, cohorts)
    update = {"evidence": findings, "cohorts": cohorts, "public_cohorts": public}
    return wording.summarised(opened.episode.model_copy(update=update))


def around_step(
    sums: RecentSums, tested: Callable[[WindowRun], float], not_before: int = 0
) -> tuple[WindowRun, WindowRun | None]:
    """Returns the windows after a step that has just been found, and those before it.

    `tested` counts the windows of a run that the test took in. Those in which the step may have come are in
    neither.
    """
    after = sums.newest(lambda run: tested(run) <= STEPPED_WINDOWS and run.sums[0].start >= not_before)
    recent = sums.newest(lambda _: False, lambda run: tested(run) >= tuning.LASTING_STEP_WINDOWS)
    return after, sums.before(recent, lambda run: tested(run) >= tuning.PAST_WINDOWS)


def _finding(window: DriftWindow, numeric: Ints, step: ColumnStep, *, is_new: bool) -> Finding:
    cohort_index, cell = window.cohort_index, (step.cohort, int(numeric[step.column]))
    split = cohort_index.members(cohort_index.splits[step.cohort])
    has_peers = step.cohort and len(split) > tuning.FEWEST_PEERS
    finding = Finding(
        cohort=cohort_index.names[step.cohort],
        feature=window.baseline.anchor.signals.each[cell[1]].column,
        signal="step",
        text="",
        score=1.0,
        reference="peers" if has_peers else None,
        effect=round(step.size, 4),
    )
    not_before = window.undisturbed_since(cell)
    run, before = window.findings.newest(cell, tuning.QUICK_STEP_WINDOWS, not_before), None
    if is_new:
        run, before = around_step(
            window.sums, lambda run: float(run.total(ColumnSum.SCORED, *cell)), not_before
        )
    return window.findings.describe(finding, cell, run, before=before, peer_slope=1 if has_peers else None)
