"""Applies the notification policy to a monitor's open episodes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf

import numpy as np

from daews.arrays import Ints
from daews.breaks import tuning as break_tuning
from daews.breaks.step_episodes import with_present_sizes
from daews.config.schema import Model
from daews.drift.step import DriftStep
from daews.episodes import wording
from daews.episodes.attribution.drift import DriftAttribution
from daews.episodes.attribution.drift_findings import DriftWindow
from daews.episodes.disclosure import public_cohorts
from daews.episodes.episode import Episode, FiringReason
from daews.episodes.tracker import ALERTING_LEVEL, Attribution, Cell, OpenEpisode
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.state import MonitorState
from daews.notifications.impact import assess
from daews.notifications.loss import LossReport, newest_report
from daews.notifications.policy import EpisodeNow
from daews.notifications.tuning import STILL_GROWING


@dataclass
class OutsideEvidence:
    """What a monitor is told of things that it cannot see in its own rows. Its owner keeps this current."""

    loss_reports: Sequence[LossReport] = ()  # in order of time
    confirmed: Collection[str] = ()  # the ids of episodes that a reviewer has confirmed


@dataclass
class FiringUpdater:
    """Decides, for one window or look, which open episodes fire or settle."""

    model: Model
    baseline: Baseline
    state: MonitorState
    outside: OutsideEvidence
    window: int  # counted from the model's first
    time: int
    gross_breaks: Sequence[Episode] = ()  # those that are open
    changed: dict[str, Episode] = field(default_factory=dict)

    def take_changed(self) -> list[Episode]:
        episodes, self.changed = list(self.changed.values()), {}
        return episodes

    def update_gross_breaks(self) -> None:
        gross = self.state.breaks.gross if self.state.breaks else None
        for opened in gross.episodes.open if gross else ():
            now = self._now(opened, 0, opened.members)
            if not opened.episode.firing:  # it fires with its look, and not with its window
                now = now._replace(time=round(opened.episode.raised_at.timestamp() * 1e6))
            self._decide(opened, now, None)

    def update_incidents(self, attribution: Callable[[], Attribution]) -> None:
        for opened in self.state.quality_episodes.open:
            describe = partial(self._described_anew, opened, attribution)
            self._decide(opened, self._now(opened, 0, opened.members), describe)

    def update_drift(
        self, step: DriftStep | None, index: int, levels: Ints, attribution: Callable[[], DriftAttribution]
    ) -> None:
        """`index` is the window's in the step, and `levels` are [cohort, cell]."""
        jumps = self._jumps(step, index, levels)
        for opened in self.state.drift_episodes.open:
            if opened.episode.level >= ALERTING_LEVEL:
                cells = [cell for cell in opened.members if levels[cell] >= ALERTING_LEVEL]
                sizes = {
                    cell: float(step.size[index, *cell])
                    for cell in cells
                    if step and cell[1] < step.size.shape[-1] and step.scored[index, *cell]
                }
                size = max(sizes.values(), default=0)
                is_explained = self.state.notifications.is_explained(
                    opened.episode, self.window, size, self._size_of_cause(opened)
                )
                now = self._now(opened, size, cells)
                jumped = {cell: jumps[cell] for cell in cells if cell in jumps}
                is_break = self._is_break(opened, has_jumped=bool(jumped))
                now = now._replace(is_break=is_break, is_explained=is_explained, has_jumped=bool(jumped))
                describe = partial(self._drift_described_anew, opened, attribution, jumped or sizes)
                self._decide(opened, now, describe)

    def update_steps(self, window: Callable[[], DriftWindow]) -> None:
        if not (breaks := self.state.breaks):
            return
        for opened in breaks.step_episodes.open:
            size = max(abs(breaks.steps.size_now(cell)) for cell in opened.members)
            now = self._now(opened, size, opened.members)._replace(is_break=True)
            self._decide(opened, now, partial(self._step_described_anew, opened, window))

    def _step_described_anew(
        self, opened: OpenEpisode, window: Callable[[], DriftWindow], _: FiringReason
    ) -> Episode:
        assert self.state.breaks
        return with_present_sizes(opened, window(), self.baseline.basis.numeric, self.state.breaks.steps)

    def update_new_categories(self) -> None:
        categories = self.state.new_categories
        for opened in categories.episodes.open:
            now = self._now(opened, 0, opened.members)
            self._decide(
                opened,
                now._replace(is_break=True, is_explained=opened.episode.id in categories.returned),
                None,
            )

    def update_segments(self) -> None:
        segments = self.state.breaks.segments if self.state.breaks else None
        for opened in segments.episodes.open if segments else ():
            self._decide(opened, self._now(opened, 0, opened.members)._replace(is_break=True), None)

    def _now(self, opened: OpenEpisode, size: float, cells: list[Cell]) -> EpisodeNow:
        report = newest_report(self.outside.loss_reports, self.time)
        impact = assess(self.model, opened.episode, self.state.notifications.importance, report, self.time)
        # Cohorts of other splits only share the same rows.
        splits = self.state.cohort_index.splits
        split = next((splits[cohort] for cohort, _ in [*opened.named, *cells] if cohort), 0)
        cohorts = len({cohort for cohort, _ in cells if splits[cohort] == split})
        if opened.lead == 0:
            cohorts = splits.count(split)
        is_confirmed = opened.episode.id in self.outside.confirmed
        return EpisodeNow(self.window, self.time, size, cohorts, impact, is_confirmed=is_confirmed)

    def _decide(
        self, opened: OpenEpisode, now: EpisodeNow, describe: Callable[[FiringReason], Episode] | None
    ) -> None:
        """`describe` gives the episode as it is now, for a notification that comes after it was raised."""
        policy = self.state.notifications
        if reason := policy.reason_to_fire(self.model, opened.episode, now):
            if describe and opened.raised != self.window and opened.episode.level == ALERTING_LEVEL:
                opened.episode = describe(reason)
            self._replace(opened, policy.fire(opened.episode, reason, now))
        else:
            self._replace(opened, policy.follow(self.model, opened.episode, now))

    def _drift_described_anew(
        self,
        opened: OpenEpisode,
        attribution: Callable[[], DriftAttribution],
        sizes: dict[Cell, float],
        reason: FiringReason,
    ) -> Episode:
        old = opened.episode
        by_size = sorted(sizes, key=lambda cell: -sizes[cell])
        largest = [cell for cell in by_size if sizes[cell] >= sizes[by_size[0]] / STILL_GROWING]
        if reason in ("grew", "raised") and largest and all(cohort for cohort, _ in largest):
            return self._with_description(
                opened, *attribution().describe_in_order(largest, old.id, old.level)
            )
        new = self._described_anew(opened, attribution, reason)
        if not old.firing:
            return new
        # It has only become wider, so it keeps the names under which people know it.
        cohorts = wording.distinct([*old.cohorts, *new.cohorts])
        return new.model_copy(
            update={
                "cohorts": cohorts,
                "public_cohorts": public_cohorts(self.model, self.state.cohort_index, cohorts),
                "features": wording.distinct([*old.features, *new.features]),
            }
        )

    def _described_anew(
        self, opened: OpenEpisode, attribution: Callable[[], Attribution], _: FiringReason
    ) -> Episode:
        described = attribution().describe(opened.members, opened.episode.id, opened.episode.level)
        return self._with_description(opened, *described)

    def _with_description(self, opened: OpenEpisode, new: Episode, named: list[Cell], lead: int) -> Episode:
        """People who know the episode by its first feature still find that among its features."""
        old, opened.named, opened.lead = opened.episode, named, lead
        kept = {name: getattr(old, name) for name in ("raised_at", "firing", "segment", "record", "outlook")}
        features = wording.distinct([*new.features, *old.features])
        return new.model_copy(update=kept | {"since": min(old.since, new.since), "features": features})

    def _replace(self, opened: OpenEpisode, episode: Episode) -> None:
        if episode is not opened.episode:
            opened.episode = self.changed[episode.id] = episode

    def _step_began(self, cell: Cell) -> int | None:
        """The window in which a recent step in this cell of drift began."""
        numeric = self.baseline.basis.numeric
        if not self.state.breaks or cell[1] not in numeric:
            return None
        steps, column = self.state.breaks.steps, int(numeric.searchsorted(cell[1]))
        began = int(steps.began[cell[0], column])
        return began if self.window - began < break_tuning.STEP_VALID_WINDOWS else None

    def _jumps(self, step: DriftStep | None, index: int, levels: Ints) -> dict[Cell, float]:
        """Categories have no test for steps, so a jump in the size of their drift stands in for one."""
        if not step:
            return {}
        basis, names = self.baseline.basis, self.state.cohort_index.names
        drifting = np.argwhere(levels[:, : len(basis.names)] >= ALERTING_LEVEL).tolist()
        cells = {
            f"{names[cohort]} {basis.names[column]}": (cohort, column)
            for cohort, column in drifting
            if column not in basis.numeric
        }
        sizes = {name: float(step.size[index, *cell]) for name, cell in cells.items()}
        jumped = {cells[name]: sizes[name] for name in self.state.notifications.jumps(sizes)}
        # A jump in one cohort shows in `all` too.
        in_cohorts = {column for cohort, column in jumped if cohort}
        return {cell: size for cell, size in jumped.items() if cell[0] or cell[1] not in in_cohorts}

    def _is_break(self, opened: OpenEpisode, *, has_jumped: bool) -> bool:
        policy, episode = self.state.notifications, opened.episode
        if episode.id in policy.breaks:
            return True
        found = has_jumped or any(self._step_began(cell) is not None for cell in opened.members)
        if not found and episode.onset != "gradual" and opened.raised == self.window:
            # Until the past is long enough for the test, what does not look gradual may be a step.
            found = self.window < break_tuning.PAST_WINDOWS + break_tuning.LASTING_STEP_WINDOWS
        if found:
            policy.breaks.append(episode.id)
            self._replace(opened, episode.model_copy(update={"onset": episode.onset or "abrupt"}))
        return found

    def _size_of_cause(self, opened: OpenEpisode) -> float | None:
        """Of the open break that explains this drift, if there is one.

        A broken input moves the prediction too, and shows in the cohorts that share its rows.
        """
        trackers = self.state.breaks.trackers if self.state.breaks else {}
        causes = [(cause, inf) for cause in self.gross_breaks]
        for other in (other for name in trackers.keys() - {"break"} for other in trackers[name].open):
            causes.append((other.episode, abs(other.episode.evidence[0].effect or 0)))
        feature = next(iter(opened.episode.features), None)
        if feature in self.model.features:
            sizes = [
                size
                for cause, size in causes
                if not self.model.siblings(feature).isdisjoint(cause.features)
                and self._shares_rows(opened, cause)
            ]
        elif opened.episode.diagnosis == "prediction":
            others = [other.episode for other in self.state.drift_episodes.open if other is not opened]
            others += [other.episode for other in self.state.new_categories.episodes.open]
            sizes = [size for _, size in causes]
            sizes += [inf for other in others if other.is_firing and other.diagnosis == "covariate"]
        else:
            return None
        return max(sizes, default=None)

    def _shares_rows(self, opened: OpenEpisode, cause: Episode) -> bool:
        cohort_index = self.state.cohort_index
        cohorts = (cohort_index.find(name) for name in cause.cohorts)
        return any(cohort is not None and cohort_index.overlap(opened.lead, cohort) for cohort in cohorts)
