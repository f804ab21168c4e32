"""Reads the status that a model and its layers last published, and answers questions about a warning."""

from collections.abc import Mapping
from typing import Self

from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.layers.loss_report import LOSS_REPORT
from daews.layers.registry import layer_of_episode, layers_of
from daews.metrics.status import UNKNOWN_COHORT, CohortStatus, EpisodeMember, MonitorStatus, decode_status
from daews.notifications.loss import LossReport
from daews.review.episode_kinds import is_harm
from daews.store.checkpoints import MONITOR_STATUS, read_part
from daews.store.database import Store
from daews.store.loss_reports import read_loss_report

# The gauges of a cohort do not describe the members in these layers. They do describe a step.
_BREAK_LAYERS = ("break", "segment")


def publisher_names(model: Model) -> list[str]:
    """Returns the names under which the model and its layers publish snapshots."""
    return [model.name, *(layer.model.name for layer in layers_of(model))]


class ModelStatus:
    """Each value is none if it is unknown, as all are until the model's window processor first publishes."""

    def __init__(
        self,
        monitor: MonitorStatus,
        layers: Mapping[str, MonitorStatus],
        loss_report: LossReport | None = None,
    ) -> None:
        """`monitor` is the status of the model's own monitor, and `layers` is keyed by each layer's name."""
        self._layers, self.loss_report = layers, loss_report
        for layer in layers.values():
            monitor = monitor.with_effects_of(layer)
        self.monitor = monitor  # with the layers' effects and episodes

    @classmethod
    def read(cls, store: Store, model: Model) -> Self:
        def published_by(name: str) -> MonitorStatus:
            return decode_status(read_part(store, name, MONITOR_STATUS))

        layers = {layer.name: published_by(layer.model.name) for layer in layers_of(model)}
        measuring = (layer.model.name for layer in layers_of(model) if LOSS_REPORT in layer.extra_parts)
        loss_report = next((read_loss_report(store, name) for name in measuring), None)
        return cls(published_by(model.name), layers, loss_report)

    @property
    def is_known(self) -> bool:
        return self.monitor.window_end is not None

    @property
    def monitors_labels(self) -> bool:
        """Whether the outcome layer scores labelled windows, from which performance can be measured."""
        return "outcome" in self._layers and self._layers["outcome"].window_end is not None

    @property
    def critical_episodes(self) -> list[str]:
        """The ids of the episodes at level 4."""
        return sorted({member.episode for member in self.monitor.members if member.level == 4})

    @property
    def unscored_cohorts(self) -> dict[str, str]:
        """The cohorts that got no drift score in the newest window, each with the reason."""
        cohorts = self.monitor.cohorts.items()
        return {name: cohort.unscored_reason for name, cohort in cohorts if cohort.unscored_reason}

    def members(self, episode: Episode) -> list[EpisodeMember]:
        return [member for member in self.monitor.members if member.episode == episode.id]

    def is_break(self, episode: Episode) -> bool:
        """Returns whether it is a gross break, or a segment that was found by itself."""
        return any(member.layer in _BREAK_LAYERS for member in self.members(episode))

    def effect(self, episode: Episode) -> float | None:
        """Returns the episode's largest effect: in standard deviations, or for an incident as a share.

        It looks at the cohorts that the episode names and at those that have joined it since. If none of them
        shows a signal that the episode names, every signal counts.
        """
        if self.is_break(episode) or is_harm(episode):
            return None
        named = {*episode.features, *(finding.feature or "" for finding in episode.evidence)}
        named |= {f"{layer}:{name}" for layer in episode.layers for name in named}
        of_named_signals, of_all_signals = [], []
        for name in {*episode.cohorts, *(member.cohort for member in self.members(episode))}:
            cohort = self._cohort(name)
            sizes = cohort.fault_shares if episode.kind == "quality" else cohort.effects
            for signal, size in sizes.items():
                of_all_signals.append(abs(size))
                column = signal.partition(" (")[0]  # a column's further signals are named "column (aspect)"
                if signal in named or column in named:
                    of_named_signals.append(abs(size))
        return max(of_named_signals or of_all_signals, default=None)

    def usable_share(self, episode: Episode) -> float | None:
        """Returns the lowest share of usable values, of the whole model and of the episode's cohorts."""
        shares = [self._cohort(name).usable_share for name in ("all", *episode.cohorts)]
        return min((share for share in shares if share is not None), default=None)

    def confidence(self, episode: Episode) -> float | None:
        """Returns the detectors' confidence. The encoders only inform, so they must not refuse an action.

        A layer's episode keeps the confidence and the uncertainty with which it was raised.
        """
        if layer_of_episode(episode) is None:
            return self._leading_cohort(episode).confidence
        if episode.confidence and episode.outlook:
            return episode.confidence / episode.outlook.discount
        return episode.confidence

    def uncertainty(self, episode: Episode) -> float | None:
        if layer_of_episode(episode) is None:
            return self._leading_cohort(episode).uncertainty
        return episode.record.uncertainty if episode.record else None

    def _leading_cohort(self, episode: Episode) -> CohortStatus:
        if self.is_break(episode) or not episode.cohorts:
            return UNKNOWN_COHORT
        return self._cohort(episode.cohorts[0])

    def _cohort(self, name: str) -> CohortStatus:
        return self.monitor.cohorts.get(name, UNKNOWN_COHORT)
