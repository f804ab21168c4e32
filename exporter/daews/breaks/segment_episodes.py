"""Turns steps in segments into episodes, or names the segment of an episode that is open already."""

from dataclasses import dataclass, field

from daews.arrays import Bools
from daews.breaks import tuning
from daews.breaks.records import OpenSegmentStepRecord, SegmentBreaksRecord
from daews.breaks.segment_findings import SegmentFindings
from daews.breaks.segments import PLAIN, SegmentDetector, SegmentStep
from daews.checkpoint.component import Component, Remapping
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.episodes import wording
from daews.episodes.current_reading import ChangeState
from daews.episodes.episode import Episode, instant
from daews.episodes.recent_sums import RecentSums
from daews.episodes.tracker import ALERTING_LEVEL, EpisodeTracker, OpenEpisode, new_episode_id
from daews.windows.cohorts import ALL


@dataclass
class OpenSegmentStep(Storable, record=OpenSegmentStepRecord):
    """A step that has been told, and has not been undone."""

    episode: str
    segment: int
    column: int
    size: float
    before: float


@dataclass
class SegmentBreaks(Component, record=SegmentBreaksRecord):
    """A cell is the cohort `all` and one of the detector's columns."""

    detector: SegmentDetector
    steps: list[OpenSegmentStep] = field(default_factory=list)
    episodes: EpisodeTracker = field(default_factory=EpisodeTracker)
    sums: RecentSums = field(default_factory=RecentSums)  # for the figures; see segment_findings.py

    # Nothing here is kept by cohort, and a change of columns or of the reference starts it anew.
    def resize(self, cohorts: int) -> None:
        pass

    def reset(self, cohorts: Bools) -> None:
        pass

    def remap(self, remapping: Remapping) -> None:
        pass

    def is_news(self, step: SegmentStep) -> bool:
        """A step in one segment or column shows in those that share its rows, and so does its repair."""
        return not any(step.column == told.column or step.segment == told.segment for told in self.steps)

    def name_in(self, model: Model, episode: Episode, step: SegmentStep) -> Episode:
        self._remember(episode, step)
        findings = self._findings(model, step.segment, step.column)
        finding = findings.of_step(step.size)
        said, public = findings.added_sentences(finding)
        return episode.model_copy(
            update={
                "segment": [str(findings.segment)],
                "summary": f"{episode.summary} {said}",
                "public_summary": f"{wording.public_summary(episode)} {public}",
                "evidence": [*episode.evidence, finding],
            }
        )

    def open(self, model: Model, step: SegmentStep, window: int, since: int, end: int) -> Episode:
        cell, findings = (0, step.column), self._findings(model, step.segment, step.column)
        episode = Episode(
            id=new_episode_id(f"{model.name} segment", window, end, cell),
            model=model.name,
            kind="drift",
            level=ALERTING_LEVEL,
            diagnosis="covariate",
            layers=["observable"],
            cohorts=[ALL],
            public_cohorts=[ALL],
            features=[self.detector.columns[step.column]],
            segment=[str(findings.segment)],
            raised_at=instant(end),
            since=instant(since),
            summary="",
            next_step=wording.SEGMENT_STEP,
            onset="abrupt",
            evidence=[findings.of_step(step.size)],
        )
        episode = wording.summarised(episode)
        self.episodes.open.append(OpenEpisode(episode, [cell], [cell], lead=0, raised=window))
        self._remember(episode, step)
        return episode

    def as_it_stands(self, model: Model, episode: Episode) -> tuple[Episode, ChangeState]:
        """Describes one of this detector's own episodes by the newest windows."""
        for told in (told for told in self.steps if told.episode == episode.id):
            series = told.segment, told.column, PLAIN
            is_back = self.detector.steps.is_back(series, told.before, told.size, 1)
            findings = self._findings(model, told.segment, told.column)
            if finding := findings.of_present(episode.evidence[0], is_back=is_back):
                described = wording.summarised(episode.model_copy(update={"evidence": [finding]}))
                return described, "subsiding" if is_back else "ongoing"
        return episode, "unknown"

    def end_undone(self, model: Model, end: int) -> list[Episode]:
        """Ends the episodes whose segment is like the other rows again.

        A step is remembered until the past that the test looks at no longer holds it.
        """
        ended = []
        for told in list(self.steps):
            back = ((told.segment, told.column, PLAIN), told.before, told.size)
            if self.detector.steps.is_back(*back, model.persistence.stabilisation):
                ended += self.episodes.remove_cells({(0, told.column)}, end, "recovered")
            if self.detector.steps.is_back(*back, tuning.PAST_WINDOWS):
                self.steps.remove(told)
        return ended

    def _remember(self, episode: Episode, step: SegmentStep) -> None:
        self.steps.append(OpenSegmentStep(episode.id, step.segment, step.column, step.size, step.before))

    def _findings(self, model: Model, segment: int, column: int) -> SegmentFindings:
        return SegmentFindings(model, self.detector, self.sums, segment, column)
