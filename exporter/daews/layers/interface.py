"""The interface of an evidence layer: columns that daews computes for a model and watches for drift.

A layer has a monitor, a journal and a window processor of its own, under the name `<model>/<layer>`. Its
episodes and gauges are shown under the model's name. To add a layer:

1. Give it a key in `config.schema.Model`, and a row in `config.key_effects` with `adds_layer=True`. That
   gives the layer its share of the false-alert budget.
2. Subclass `Layer`. A layer that is computed from the model's own rows needs only `name`, `is_configured`,
   `of`, `columns` and `explain`; `layers.outcome.proxies.ProxyLayer` is a short example.
3. List the class in `layers.registry.LAYERS`.

Boundaries of the layer's model give level 4. They name its features without the layer's prefix.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, ClassVar, Self

import polars as pl

from daews.checkpoint.record import Storable
from daews.config.key_effects import INHERITED_KEYS
from daews.config.schema import Derived, Feature, Model
from daews.config.sources import Source
from daews.episodes.episode import Episode
from daews.episodes.outlook import early_warning_fields
from daews.errors import InputError
from daews.ingest.reference_file import Reference, read_isolated
from daews.ingest.validation import add_missing_columns
from daews.layers.batches import as_batch, keys_of
from daews.layers.gauges import layer_samples
from daews.layers.monitor import ColumnMonitor, LayerMonitor
from daews.metrics.samples import Sample, Snapshot
from daews.monitor.checkpoint import BASELINE, STATE, retired_state
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.timeline import History
from daews.monitor.replay import replay_windows
from daews.notifications.loss import LossReport
from daews.windows.grid import WINDOW
from daews.windows.schedules.recorded import AnyWindows, ReplayWindows


def derive_model(parent: Model, layer: str, features: Mapping[str, Feature], **settings: Any) -> Derived:
    """The settings under which a layer's columns are watched. Most of them are the parent's."""
    inherited = {key: getattr(parent, key) for key in INHERITED_KEYS}
    identity: dict[str, Any] = {
        "name": f"{parent.name}/{layer}",
        "among": parent.monitor_count,
        "features": dict(features),
    }
    return Derived.model_construct(**(inherited | identity | settings))


def parent_of(name: str) -> str:
    """The model in a name of the form `<model>/<layer>`. A model's own name is returned as it is."""
    return name.partition("/")[0]


@dataclass(frozen=True)
class Layer(ABC):
    """What a layer's columns are, and what a change in them means. Its state is in its `LayerMonitor`."""

    name: ClassVar[str]
    # By default, a layer is computed from the parent's rows: it is handed the parent's windows as they close,
    # and learns from the parent's reference. A layer with rows of its own is served like a model instead. It
    # writes them to its journal itself, and has its own windows and reference versions.
    has_own_rows: ClassVar[bool] = False
    # Whether it can only learn from a reference with labels, which live traffic does not give.
    needs_labels: ClassVar[bool] = False
    # The prefix of its main monitor's parts in the checkpoint.
    monitor_prefix: ClassVar[str] = ""
    # The classes of the checkpoint's parts that are not a monitor's, by name, for `daews repair`.
    extra_parts: ClassVar[Mapping[str, type[Storable]]] = {}
    # The answer to an `accept` review, which only a layer with reference versions of its own can take.
    accept_refusal: ClassVar[str] = (
        "this change cannot be accepted, because its layer learns from the model's reference; "
        "propose a reference with rows of the new regime"
    )

    parent: Model
    model: Derived
    # The parent's reference in force. Without it, the layer learns from the file that the config names.
    approved: ApprovedReference | None = field(default=None, kw_only=True)

    @classmethod
    @abstractmethod
    def is_configured(cls, parent: Model) -> bool:
        """Whether this model's config asks for the layer."""

    @classmethod
    @abstractmethod
    def of(cls, parent: Model) -> Self:
        """The layer of a model, with settings from `derive_model`."""

    # Deriving the layer's rows

    def columns(self) -> Mapping[str, pl.Expr]:
        """How each of the layer's features is computed from a batch of the parent."""
        return {}

    def derive(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The layer's rows for a batch of the parent. They keep their window, if they have one."""
        window = [WINDOW] if WINDOW in batch else []
        rows = add_missing_columns(batch, self.parent).select(
            *window, *keys_of(self.parent), **self.columns()
        )
        return as_batch(rows, self.model.features)

    @cached_property
    def signature(self) -> str:
        """Derived rows that wait in the journal are only of use while this stays the same."""
        meaning = self.model.model_dump_json(include={"features", "cohorts", "recipe"}, exclude_defaults=True)
        return sha256(meaning.encode()).hexdigest()[:8]

    def parent_reference(self) -> Reference:
        return self.approved.read() if self.approved else read_isolated(self.parent)

    def reference(self) -> Reference:
        """The layer's rows for the parent's reference. It is only asked for if there is one."""
        reference = self.parent_reference()
        return Reference(self.derive(reference.batch), reference.timed, [])

    def can_learn(self) -> bool:
        """Whether the parent's reference holds enough for the layer. Raises InputError if it is unusable."""
        return True

    # Advancing through windows

    def open_monitor(self, parts: Mapping[str, bytes], tables: Mapping[str, pl.DataFrame]) -> LayerMonitor:
        """Carries on from a checkpoint, which is empty at first. Not used for a layer with its own rows."""
        approved = self.approved and ApprovedReference(self.approved.key, self.reference)
        return ColumnMonitor(Monitor.open(self.model, parts, lambda _: self.reference(), approved), self)

    def loss_reports(self, recorded: AnyWindows) -> list[LossReport]:
        """The model's loss over replayed windows, in order of time, which the parent's replay is told."""
        return []

    def replay(self, history: History, source: Source, recorded: AnyWindows) -> History:
        """Adds the layer to the parent's replay of a source, whose rows are in the parent's windows."""
        if not isinstance(recorded, ReplayWindows):
            raise InputError(
                f"model {self.parent.name}: the {self.name} layer needs rows; use `daews.replay`"
            )
        recorded = recorded.occupied(self.derive)
        reference = self.reference() if self.model.reference else None
        return self.add_history(history, replay_windows(self.model, reference, recorded))

    def add_history(self, history: History, of_layer: History) -> History:
        return history.with_layer(self.name, replace(of_layer, episodes=self.episodes(of_layer.episodes)))

    # Explaining the results

    @abstractmethod
    def explain(self, episode: Episode) -> Episode:
        """Gives an episode the layer's own diagnosis, summary and next step."""

    def episodes(self, episodes: Iterable[Episode]) -> list[Episode]:
        """The drift episodes of the layer's monitor, as the parent shows them."""
        shown = []
        for episode in episodes:
            if episode.kind == "drift":
                renamed = episode.model_copy(update={"model": self.parent.name, "layers": [self.name]})
                explained = self.explain(renamed)
                summaries = early_warning_fields(
                    explained.outlook, explained.summary, explained.public_summary
                )
                shown.append(explained.model_copy(update=summaries))
        return shown

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        """The snapshot of the layer's monitor, as it is shown beside the parent's."""
        episodes = {episode.id: episode for episode in self.episodes(snapshot.episodes)}
        samples = tuple(layer_samples(snapshot.samples, self.parent.name, self.name, episodes))
        status = snapshot.status.for_layer(self.name, episodes)
        readings = {
            episode.id: reading.reworded(self.explain(reading.as_episode(episode)))
            for episode in episodes.values()
            if (reading := status.current_reading(episode.id)) and reading.findings
        }
        status = status.with_current(readings)
        return Snapshot(samples, tuple(episodes.values()), pl.DataFrame(), status)

    @classmethod
    def input_samples(cls, model: str, rejected: Mapping[str, int], lost_answers: int) -> Iterator[Sample]:
        """Counters of the input that never reached the layer's journal, from the store's totals."""
        yield from ()

    # Changing the checkpoint while no monitor is open

    @classmethod
    def retired_parts(cls, parts: Mapping[str, bytes]) -> dict[str, bytes]:
        """The checkpoint's parts that change at retirement, so that a return resumes no episode."""
        prefixes = [name.removesuffix(BASELINE) for name in parts if name.endswith(BASELINE)]
        return {
            prefix + STATE: retired_state({name: parts[prefix + name] for name in (STATE, BASELINE)})
            for prefix in prefixes
        }
