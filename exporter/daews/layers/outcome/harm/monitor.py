"""Keeps the one episode of harm: it opens with the first harmed cohort, and ends with the last."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from daews.checkpoint.component import Component
from daews.config.schema import Model
from daews.episodes import disclosure, wording
from daews.episodes.current_reading import ChangeState, CurrentReading, level_now
from daews.episodes.episode import Episode, Finding, Impact, Resolution, instant
from daews.episodes.measurement import Measurement
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.sentences import against, rows_in_period
from daews.episodes.tracker import ALERTING_LEVEL, EpisodeTracker, OpenEpisode, new_episode_id
from daews.history.table import HistoryTable
from daews.layers.outcome import tuning
from daews.layers.outcome.columns import OUTCOME
from daews.layers.outcome.diagnosis import OutcomeDiagnosis
from daews.layers.outcome.harm import causes
from daews.layers.outcome.harm.detector import DetectorStep, HarmDetector, memory_windows
from daews.layers.outcome.harm.history import loss_history
from daews.layers.outcome.harm.losses import LOSS_NAMES, WindowLosses
from daews.layers.outcome.harm.reference import ReferenceLoss
from daews.layers.outcome.records import HarmStateRecord
from daews.metrics import catalog
from daews.metrics.samples import Sample, open_episode_samples
from daews.metrics.status import EpisodeMember
from daews.notifications.loss import LossReport
from daews.notifications.policy import EpisodeNow, NotificationPolicy, as_shown
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import Windows
from daews.windows.pauses import PauseSpan, sharing_rows

# Takes a window's place among those that are being scored, a cohort, and the time to measure from.
Diagnose = Callable[[int, int, int], OutcomeDiagnosis]
_ROWS, _LABELLED, _LOSS = range(3)  # the cells of the one part of the recent sums


@dataclass
class HarmState(Component, record=HarmStateRecord):
    """What `HarmMonitor` stores."""

    settings: str  # the reference and the cohorts that the evidence belongs to
    detector: HarmDetector = field(default_factory=HarmDetector)
    tracker: EpisodeTracker = field(default_factory=EpisodeTracker)
    notifications: NotificationPolicy = field(default_factory=NotificationPolicy)
    pauses: list[PauseSpan] = field(default_factory=list)  # those that have been applied to the past
    windows: int = 0
    sums: RecentSums = field(default_factory=RecentSums)  # for the figures of the loss


class HarmMonitor:
    """Without a labelled reference it watches nothing, and only ends an episode that was stored."""

    def __init__(
        self,
        model: Model,
        reference: ReferenceLoss | None,
        cohort_index: CohortIndex,
        stored: HarmState | None,
    ) -> None:
        self._model, self._reference, self._cohort_index = model, reference, cohort_index
        self._changed: dict[str, Episode] = {}
        self.read_model_episodes: Callable[[], Sequence[Episode]] = tuple  # set by whoever runs the layer
        self.record_history: Callable[[HistoryTable], None] | None = None  # likewise
        self._model_episodes: list[Episode] | None = None  # as read during this `advance`
        settings = f"{model.task} {model.cohorts} {reference.cohorts[ALL].mean:.6g}" if reference else ""
        self.state = stored if stored and stored.settings == settings else HarmState(settings)
        if stored and stored is not self.state:
            self._note(stored.tracker.drop_signals_from(0, stored.detector.end))

    def advance(
        self, windows: Windows, losses: WindowLosses, pauses: Sequence[PauseSpan], diagnose: Diagnose
    ) -> None:
        """Takes windows whose labels have matured."""
        if not self._reference:
            return
        model, cohort_index, state = self._model, self._cohort_index, self.state
        self._model_episodes = None
        if self.record_history:
            measure, usual = LOSS_NAMES[model.loss], self._reference.of(cohort_index)[0]
            self.record_history(loss_history(measure, cohort_index, windows, losses, usual))
        sums = np.stack([losses.rows, losses.labelled, losses.total], axis=-1)
        for step in state.detector.advance(model, self._reference, cohort_index, windows, losses, pauses):
            end = int(windows.ends[step.window])
            state.sums.add(int(windows.starts[step.window]), end, [sums[step.window]])
            if state.detector.harmed.any():
                self._follow_harm(step, int(windows.starts[step.window]), end, diagnose)
                if step.window == len(windows) - 1:
                    self._read_open_episode(step.window, end, diagnose)
            elif state.tracker.open:
                was_retired = any(step.retired[cohort] for cohort, _ in state.tracker.open[0].members)
                self._end(end, "retired" if was_retired else "recovered")
            state.windows += 1

    def apply_past_pauses(self, pauses: Sequence[PauseSpan]) -> None:
        """Forgets each rise that began in a window that is now known to be paused."""
        detector = self.state.detector
        detector.resize(len(self._cohort_index))
        for pause in pauses:
            starts = detector.rise_start
            inside = pause.covers(starts, starts + self._model.window.micros)
            sharing = sharing_rows(pause.named(self._cohort_index), self._cohort_index)
            explained = inside & sharing & ((detector.cusum > 0) | detector.harmed)
            if explained.any() and pause not in self.state.pauses:
                detector.clear(explained)
                gone = {(cohort, 0) for cohort in np.flatnonzero(explained).tolist()}
                self._note(self.state.tracker.remove_cells(gone, detector.end, "paused"))
        self.state.pauses = list(pauses)

    def report(self) -> LossReport:
        if not self._reference:
            return LossReport(0, "", {})
        return self.state.detector.report(self._model, self._reference, self._cohort_index)

    def take_episodes(self) -> list[Episode]:
        episodes, self._changed = list(map(as_shown, self._changed.values())), {}
        return episodes

    def samples(self) -> Iterator[Sample]:
        """The series that alerts need, which are exported whatever `max_series` is."""
        name, names = self._model.name, self._cohort_index.names
        for opened in self.state.tracker.open:
            yield from open_episode_samples(name, opened, names, lambda _: (OUTCOME, ALERTING_LEVEL))
            for cohort, _ in opened.members:
                yield Sample(catalog.HARMED, (name, names[cohort]), 1)
                yield Sample(catalog.LEVEL, (name, names[cohort], OUTCOME), ALERTING_LEVEL)

    def loss_samples(self) -> Iterator[Sample]:
        for cohort, loss in self.report().cohorts.items():
            labels = self._model.name, cohort
            yield Sample(catalog.LOSS, labels, loss.recent)
            yield Sample(catalog.REFERENCE_LOSS, labels, loss.reference)
            if not loss.harmed:
                yield Sample(catalog.HARMED, labels, 0)

    def members(self) -> Iterator[EpisodeMember]:
        for opened in self.state.tracker.open:
            episode = as_shown(opened.episode)
            for cohort, _ in opened.members:
                yield EpisodeMember(
                    episode.id, self._cohort_index.names[cohort], OUTCOME, episode.level, None
                )

    def _follow_harm(self, step: DetectorStep, start: int, end: int, diagnose: Diagnose) -> None:
        assert self._reference
        state, detector = self.state, self.state.detector
        usual = self._reference.of(self._cohort_index)[0]
        ranked = self._ranked()
        if not state.tracker.open:
            episode_id = new_episode_id(f"{self._model.name} harm", state.windows, end, (ranked[0], 0))
            episode = self._describe(episode_id, ranked, end, partial(diagnose, step.window))
            state.tracker.open.append(OpenEpisode(episode, [], [], ranked[0], state.windows))
            self._note([episode])
        (opened,) = state.tracker.open
        opened.members = [(cohort, 0) for cohort in ranked if detector.harmed[cohort]]
        opened.named = opened.named or list(opened.members)

        # The loss comes down some windows after a break is repaired, and until then it is the break's.
        old, wait = opened.episode, int(memory_windows(self._model) * (end - start))
        span = instant(end - wait), instant(end)
        names = self._cohort_index.names_to_report(ranked)
        is_carried = not old.firing and causes.break_fired_between(
            causes.open_between(self._model, self._own_episodes(), names, *span), *span
        )
        now = EpisodeNow(
            state.windows,
            end,
            size=float(detector.risen_loss[ranked[0]] / usual[ranked[0]]),
            cohorts=self._reach(ranked),
            impact=old.impact,
            is_break=True,
            is_explained=is_carried or not step.alarmed.any(),
        )
        if reason := state.notifications.reason_to_fire(self._model, old, now):
            new = self._describe(old.id, ranked, end, partial(diagnose, step.window))
            kept = {"raised_at": old.raised_at, "since": min(old.since, new.since), "firing": old.firing}
            opened.episode = state.notifications.fire(
                new.model_copy(update=kept), reason, now._replace(impact=new.impact)
            )
            opened.named, opened.lead = list(opened.members), ranked[0]
            self._note([opened.episode])
        else:
            state.notifications.follow(self._model, old, now)  # a harmful episode never settles

    def _read_open_episode(self, window: int, end: int, diagnose: Diagnose) -> None:
        (opened,) = self.state.tracker.open
        ranked = self._ranked()
        described = self._describe(opened.episode.id, ranked, end, partial(diagnose, window))
        state: ChangeState = "ongoing" if self.state.detector.cusum[ranked].any() else "subsiding"
        size, level = described.evidence[0].score, level_now(opened.episode, ALERTING_LEVEL)
        opened.current = CurrentReading.of(described, self.state.detector.end, state, level, size, "ratio")

    def _ranked(self) -> list[int]:
        """The harmed cohorts, worst first. `all` leads if the harm is broad."""
        assert self._reference
        detector, splits = self.state.detector, self._cohort_index.splits
        excess = detector.recent_loss / self._reference.of(self._cohort_index)[0] - 1
        ranked = sorted(np.flatnonzero(detector.harmed[1:]) + 1, key=lambda cohort: -excess[cohort])
        cohorts = list(map(int, ranked))
        if not cohorts:
            return [0]
        named = [cohort for cohort in cohorts if splits[cohort] == splits[cohorts[0]]]
        others = np.setdiff1d(self._cohort_index.members(splits[named[0]]), named)
        if detector.rows[others].any():
            inside, outside = (
                np.average(excess[part], weights=detector.rows[part]) for part in (named, others)
            )
            is_broad = outside > tuning.BROAD_HARM_SHARE * inside
        else:
            is_broad = True
        # When all cohorts change, chance decides which of them is the first to pass its threshold.
        if is_broad and (detector.harmed[0] or detector.cusum[0] > 0):
            return [0, *cohorts]
        return [*cohorts, 0] if detector.harmed[0] else cohorts

    def _reach(self, ranked: list[int]) -> int:
        """How many cohorts of the leading split have harm; if `all` leads, the whole first split."""
        splits = self._cohort_index.splits
        if ranked[0] == 0:
            return max(splits.count(0), 1)
        return sum(splits[cohort] == splits[ranked[0]] for cohort in ranked)

    def _describe(
        self, episode_id: str, ranked: list[int], end: int, diagnose: Callable[[int, int], OutcomeDiagnosis]
    ) -> Episode:
        model, lead = self._model, ranked[0]
        assert model.label and self._reference
        cohorts = self._cohort_index.names_to_report(ranked)
        run = self._windows_of_harm(lead)
        of_loss, found = self._loss_finding(lead, run), diagnose(lead, run.sums[0].start)
        of_labels = found.in_finding(
            of_loss.model_copy(update={"feature": model.label.column, "signal": "residual"})
        )
        now = instant(end)
        moved = causes.moved_features(
            model, causes.open_between(model, self._own_episodes(), cohorts, now, now)
        )
        likely = list(moved)[: tuning.MOST_LIKELY_CAUSES]
        episode = Episode(
            id=episode_id,
            model=model.name,
            kind="drift",
            level=ALERTING_LEVEL,
            diagnosis=found.diagnosis,
            layers=[OUTCOME],
            cohorts=cohorts,
            public_cohorts=disclosure.public_cohorts(model, self._cohort_index, cohorts),
            features=[*likely, model.label.column],
            raised_at=now,
            since=instant(self.state.detector.rise_start[lead]),
            summary="",
            next_step=wording.NEXT_STEPS[found.diagnosis],
            evidence=[of_loss, of_labels],
            impact=Impact(
                verdict="harmful",
                basis="measured",
                measure=LOSS_NAMES[model.loss],
                cohort=cohorts[0],
                loss=float(f"{of_loss.observed:.4g}"),
                reference_loss=float(f"{of_loss.expected:.4g}"),
                importance={name: moved[name] for name in likely if moved[name]},
            ),
        )
        after = f" Inputs that have moved, and are likely causes: {', '.join(likely)}." if likely else ""
        return wording.summarised(episode, after=after)

    def _windows_of_harm(self, cohort: int) -> WindowRun:
        """The windows of the cohort's rise or, if that has lasted long, the newest of them."""
        rise_start, memory = self.state.detector.rise_start[cohort], memory_windows(self._model)
        return self.state.sums.newest(
            lambda run: run.sums[0].start >= rise_start and run.windows <= memory,
            lambda run: bool(run.total(0, cohort, _LABELLED) >= self._model.min_rows),
        )

    def _loss_finding(self, cohort: int, run: WindowRun) -> Finding:
        assert self._model.label and self._reference
        rows, labelled, total = run.total(0, cohort).tolist()
        usual = float(self._reference.of(self._cohort_index)[0][cohort])
        loss = Measurement(
            cohorts=[self._cohort_index.names[cohort]],
            column=self._model.label.column,
            period=run.period(self._model),
            rows=round(labelled),
            statistic="quantity",
            subject=LOSS_NAMES[self._model.loss],
            value=total / max(labelled, 1),
            comparison="reference_loss",
            expected=usual,
        )
        extent = rows_in_period(loss, "label")
        if labelled < rows:
            extent += ", adjusted for which rows have one"
        text = f"the {loss.subject} is {', '.join(against(loss))} ({loss.excess / usual:+.0%}, on {extent})"
        return Finding(
            cohort=loss.cohorts[0],
            feature=None,
            signal="loss",
            text=text,
            public_text=text if labelled >= self._model.min_rows else f"the {loss.subject} is up",
            score=loss.value / usual,
            expected=usual,
            observed=loss.value,
            measurements=[loss],
        )

    def _own_episodes(self) -> list[Episode]:
        """The episodes of the model's own columns. They are only read while there is harm."""
        if self._model_episodes is None:
            self._model_episodes = list(self.read_model_episodes())
        return self._model_episodes

    def _end(self, end: int, resolution: Resolution) -> None:
        self._note(self.state.tracker.drop_signals_from(0, end, resolution))

    def _note(self, episodes: Sequence[Episode]) -> None:
        self._changed |= {episode.id: episode for episode in episodes}
        self.state.notifications.keep_only({opened.episode.id for opened in self.state.tracker.open})
