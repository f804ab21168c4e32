"""Describes lasting steps that the calibrated detectors have not raised, as a short reference is blunt."""

from collections.abc import Sequence

from daews.breaks.column_steps import ColumnStep, ColumnSteps
from daews.breaks.tuning import FEWEST_PEERS
from daews.config.schema import Model
from daews.episodes import wording
from daews.episodes.disclosure import public_cohorts
from daews.episodes.episode import Episode, Finding, instant
from daews.episodes.tracker import ALERTING_LEVEL, OpenEpisode, new_episode_id
from daews.windows.cohorts import CohortIndex


def open_step_episode(
    model: Model,
    cohort_index: CohortIndex,
    columns: Sequence[str],
    steps: Sequence[ColumnStep],
    *,
    window: int,
    since: int,
    end: int,
) -> OpenEpisode:
    """One episode for the steps of one window. Its cells are cohorts and positions in `columns`."""
    # A step in one cohort shows faintly in `all` too.
    in_cohorts = {step.column for step in steps if step.cohort}
    ranked = sorted(steps, key=lambda step: step.cohort == 0 and step.column in in_cohorts)
    cells = [(step.cohort, step.column) for step in ranked]
    cohorts = cohort_index.names_to_report([cohort for cohort, _ in cells])
    findings = [_finding(cohort_index, columns, step) for step in ranked[: wording.MOST_FINDINGS]]
    episode = Episode(
        id=new_episode_id(f"{model.name} lasting step", window, end, cells[0]),
        model=model.name,
        kind="drift",
        level=ALERTING_LEVEL,
        diagnosis="covariate",
        layers=["observable"],
        cohorts=cohorts,
        public_cohorts=public_cohorts(model, cohort_index, cohorts),
        features=wording.distinct(columns[step.column] for step in ranked),
        raised_at=instant(end),
        since=instant(since),
        summary="",
        next_step=wording.NEXT_STEPS["covariate"],
        onset="abrupt",
        evidence=findings,
    )
    return OpenEpisode(wording.summarised(episode), cells, [*cells], lead=cells[0][0], raised=window)


def with_present_sizes(
    opened: OpenEpisode, cohort_index: CohortIndex, columns: Sequence[str], steps: ColumnSteps
) -> Episode:
    """The episode with the sizes that its steps have now, the largest first."""
    present = [ColumnStep(*cell, steps.size_now(cell), score=0) for cell in opened.members]
    present.sort(key=lambda step: -abs(step.size))
    findings = [_finding(cohort_index, columns, step) for step in present[: wording.MOST_FINDINGS]]
    return wording.summarised(opened.episode.model_copy(update={"evidence": findings}))


def _finding(cohort_index: CohortIndex, columns: Sequence[str], step: ColumnStep) -> Finding:
    has_peers = step.cohort and len(cohort_index.members(cohort_index.splits[step.cohort])) > FEWEST_PEERS
    text = f"stepped {'up' if step.size > 0 else 'down'} by {abs(step.size):.2f} sd from the windows before"
    text += ", unlike its peers" if has_peers else ""
    return Finding(
        cohort=cohort_index.names[step.cohort],
        feature=columns[step.column],
        signal="step",
        text=text,
        public_text=text,
        score=1.0,
        reference="peers" if has_peers else None,
        effect=round(step.size, 4),
    )
