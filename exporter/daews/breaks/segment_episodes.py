"""Turns steps in segments into episodes, or names the segment of an episode that is open already."""

from dataclasses import dataclass, field
from datetime import datetime

from daews.arrays import Bools
from daews.breaks import tuning
from daews.breaks.records import OpenSegmentStepRecord, SegmentBreaksRecord
from daews.breaks.segments import PLAIN, SegmentDetector, SegmentStep
from daews.checkpoint.component import Component, Remapping
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.episodes import wording
from daews.episodes.disclosure import may_name_segment
from daews.episodes.episode import Episode, Finding, instant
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
        named = self._described(model, episode.id, step, episode.since, episode.raised_at)
        return episode.model_copy(
            update={
                "segment": named.segment,
                "summary": f"{episode.summary} {_confined(str(self.detector.segments[step.segment]))}",
                "public_summary": f"{wording.public_summary(episode)} {_confined(self._public_name(step))}",
            }
        )

    def open(self, model: Model, step: SegmentStep, window: int, since: int, end: int) -> Episode:
        cell = 0, step.column
        episode_id = new_episode_id(f"{model.name} segment", window, end, cell)
        episode = self._described(model, episode_id, step, instant(since), instant(end))
        self.episodes.open.append(OpenEpisode(episode, [cell], [cell], lead=0, raised=window))
        self._remember(episode, step)
        return episode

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

    def is_back(self, episode: Episode) -> bool:
        """Whether the episode's segment was like the other rows again when it was last measured."""
        return all(
            self.detector.steps.is_back((told.segment, told.column, PLAIN), told.before, told.size, 1)
            for told in self.steps
            if told.episode == episode.id
        )

    def _remember(self, episode: Episode, step: SegmentStep) -> None:
        self.steps.append(OpenSegmentStep(episode.id, step.segment, step.column, step.size, step.before))

    def _public_name(self, step: SegmentStep) -> str:
        segment = self.detector.segments[step.segment]
        may_name = may_name_segment(segment.feature, segment.value)
        return str(segment) if may_name else f"{segment.feature}{segment.relation}(withheld)"

    def _described(
        self, model: Model, episode_id: str, step: SegmentStep, since: datetime, now: datetime
    ) -> Episode:
        segment, feature = self.detector.segments[step.segment], self.detector.columns[step.column]
        direction = "up" if step.size > 0 else "down"
        change = f"{direction} by {abs(step.size):.2f} sd against the other rows, only where"
        finding = Finding(
            cohort=ALL,
            feature=feature,
            signal="segment",
            text=f"{change} {segment}",
            public_text=f"{change} {self._public_name(step)}",
            score=1.0,
            effect=round(step.size, 4),
        )
        episode = Episode(
            id=episode_id,
            model=model.name,
            kind="drift",
            level=ALERTING_LEVEL,
            diagnosis="covariate",
            layers=["observable"],
            cohorts=[ALL],
            public_cohorts=[ALL],
            features=[feature],
            segment=[str(segment)],
            raised_at=now,
            since=since,
            summary="",
            next_step=wording.SEGMENT_STEP,
            onset="abrupt",
            evidence=[finding],
        )
        return wording.summarised(episode)


def _confined(segment: str) -> str:
    return f"The change is confined to rows with {segment}."
