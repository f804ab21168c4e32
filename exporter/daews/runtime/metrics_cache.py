"""Keeps what this replica last read from the store, so that scrapes and probes never wait for the store."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.metadata import version
from itertools import chain

from daews.config.durations import MINUTE, SECOND
from daews.config.schema import Model
from daews.ingest.input_table import RejectionReason
from daews.isolation import FitError
from daews.layers.gauges import merged
from daews.layers.interface import parent_of
from daews.layers.registry import LAYERS
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.metrics.exposition import PLAIN_TEXT, plain_families, render
from daews.metrics.public import public_samples
from daews.metrics.samples import Sample
from daews.review.metrics import review_samples
from daews.runtime import clock
from daews.runtime.ignored_events import IgnoredEvents
from daews.runtime.kafka.progress import KafkaProgress
from daews.store import audit
from daews.store.database import Store, StoreError
from daews.store.journal import kafka_offsets
from daews.store.model_registry import (
    ENDS_SHOWN_FOR,
    RegisteredModel,
    parse_registry,
    stored_registry,
    unrecovered,
)
from daews.store.snapshots import read_samples
from daews.store.status import ModelProgress, read_statuses

_EXPIRY_STEP = 10 * MINUTE  # how often the gauges of models that ended long ago are dropped

_CONTENT_TYPE = render((), PLAIN_TEXT)[1]

log = logging.getLogger(__name__)

ModelLabels = Mapping[str, str]
Families = dict[bytes, bytes]  # rendered series, by the HELP and TYPE lines of their metric


@dataclass(frozen=True)
class _View:
    """What scrapes show. It is replaced whole, so that no scrape mixes a model's old and new labels."""

    # For each model, the names under which it and its layers publish snapshots.
    publishers: Mapping[str, list[str]] = field(default_factory=dict)
    labels: Mapping[str, ModelLabels] = field(default_factory=dict)
    ended_models: tuple[Sample, ...] = ()
    gauges: bytes = b""  # the rendered snapshots


@dataclass(frozen=True)
class _ReviewGauges:
    """The gauges of reviews and actions. They change only with the audit log or with the models."""

    read_at: tuple[audit.AuditHead, int] | None = None  # the log's head, and the cache's generation
    samples: tuple[Sample, ...] = ()
    text: bytes = b""


class MetricsCache:
    """Attributes are replaced, never changed in place, so any thread may read them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._version = version("daews")
        self._served: Mapping[str, Model] = {}  # shown until they retire, even if the config drops them
        self._names: frozenset[str] = frozenset()
        self._view_key: object = None  # what the view was built from
        self._stored_registry = b""
        self._view = _View()
        # The next three hold rendered text, each beside what it was rendered from.
        self._snapshots: dict[str, tuple[object, Families]] = {}
        self._counters: dict[str, tuple[object, Families]] = {}
        self._rendered_counters: tuple[object, bytes] = (None, b"")
        self._failing_uses: frozenset[str] = frozenset()
        self._samples: dict[str, list[Sample]] = {}
        self._review_gauges = _ReviewGauges()
        self.ignored = IgnoredEvents()
        self.grounding: tuple[Sample, ...] = ()
        self.kafka = KafkaProgress()
        self.config: tuple[Sample, ...] = ()
        self.fit_failures: Mapping[str, FitError] = {}  # by model or layer
        self.statuses: Mapping[str, ModelProgress] = {}
        self.closing: frozenset[str] = frozenset()  # the models whose windows this replica closes
        self.registry: Mapping[str, RegisteredModel] = {}
        self.models: Mapping[str, Model] = {}  # the models that scrapes show
        self.generation = 0  # rises when those models or their labels change

    @property
    def store_up(self) -> bool:
        return not self._failing_uses

    def report(self, use: str, error: StoreError | None) -> None:
        """Notes how the latest use of the store went. A full disk, for one, fails only the writes."""
        if (use in self._failing_uses) == (error is not None):
            return
        with self._lock:
            was_up = self.store_up
            self._failing_uses = self._failing_uses | {use} if error else self._failing_uses - {use}
        if was_up and error:
            log.error("the store %s is unavailable: %s", self._store.name, error)
        elif self.store_up:
            log.info("the store is available again")

    def report_fit(self, name: str, error: FitError | None) -> None:
        """Notes how the latest fit of a model or layer went."""
        if error or name in self.fit_failures:
            with self._lock:
                others = {other: failure for other, failure in self.fit_failures.items() if other != name}
                self.fit_failures = others | {name: error} if error else others

    def fit_failure(self, model: str) -> FitError | None:
        """Returns why the model, or one of its layers, has no baseline on this replica."""
        return next((error for name, error in self.fit_failures.items() if parent_of(name) == model), None)

    def track(self, names: Collection[str]) -> None:
        """Adds to `statuses`, from which nothing is ever removed."""
        found = read_statuses(self._store, names)
        with self._lock:
            self.statuses = {**found, **self.statuses}

    def serve(self, models: Mapping[str, Model], names: Iterable[str]) -> None:
        """Shows these models too, from the next refresh on. `names` are theirs and their layers'."""
        self._served = {**self._served, **models}
        self._names = self._names.union(names)

    def note(self, status: ModelProgress, replaces: ModelProgress | None = None) -> None:
        """Keeps the newer of two readings of a status.

        A reading that was taken after `replaces` always wins, since a restored backup lowers the counts.
        """
        with self._lock:
            known = self.statuses[status.name]
            if status != known and (known is replaces or status.changes >= known.changes):
                self.statuses = {**self.statuses, status.name: status}

    def refresh(self) -> None:
        """Reads the store, and renders whatever has changed."""
        # Reviews are read before the snapshots and shown after them, so no dismissal ends before its episode.
        generation = self.generation
        reviews = self._read_review_gauges()
        # Likewise, offsets never show more than the journal's entries that the statuses count.
        offsets = kafka_offsets.read_topics(self._store) if self.kafka.topics else {}
        self._refresh_snapshots()
        self.kafka.stored = offsets
        if self.generation != generation:
            reviews = self._read_review_gauges()
        self._review_gauges = reviews

    def _read_review_gauges(self) -> _ReviewGauges:
        with self._store.reading() as connection:
            head = audit.read_head(connection)
            if (head, self.generation) == self._review_gauges.read_at:
                return self._review_gauges
            samples = review_samples(connection, self.models.values(), head)
            labelled = tuple(_labelled(samples, self._view.labels))
        return _ReviewGauges((head, self.generation), labelled, _joined([plain_families(labelled)]))

    def _refresh_snapshots(self) -> None:
        before = self.statuses
        for status in read_statuses(self._store, list(before)).values():
            self.note(status, before[status.name])
        view_key = self._read_view_key()
        view = self._view if view_key == self._view_key else self._build_view()
        snapshots, statuses = {}, self.statuses
        for model, publishers in view.publishers.items():
            key = [(name, statuses[name].published) for name in publishers], view.labels[model]
            cached = self._snapshots.get(model)
            if cached is None or cached[0] != key:
                samples = self._read_snapshots(model, publishers)
                cached = key, plain_families(_labelled(samples, view.labels))
            snapshots[model] = cached
        if snapshots != self._snapshots:
            view = replace(view, gauges=_joined(families for _, families in snapshots.values()))
        self._snapshots, self._view = snapshots, view
        if view_key != self._view_key:
            self.models = {name: self._served[name] for name in view.publishers}
            self.generation += 1
            self._view_key = view_key

    def scrape(self) -> tuple[bytes, str]:
        """Returns the body and the content type of /metrics."""
        reviews = self._review_gauges  # taken before the view, for the reason that `refresh` gives
        view, statuses, closing = self._view, self.statuses, self.closing
        process_samples = list(self._process_samples(view))
        key = (view, statuses, closing, process_samples)
        if key != self._rendered_counters[0]:
            models = self._render_counters(view, statuses, closing)
            self._rendered_counters = key, _joined([plain_families(process_samples), *models])
        return self._rendered_counters[1] + view.gauges + reviews.text, _CONTENT_TYPE

    def _render_counters(
        self, view: _View, statuses: Mapping[str, ModelProgress], closing: frozenset[str]
    ) -> list[Families]:
        """Returns each model's counters, and renders only those that have changed."""
        rendered = {}
        for model, publishers in view.publishers.items():
            model_statuses = {name: statuses[name] for name in publishers}
            key = model_statuses, model in closing, view.labels[model]
            cached = self._counters.get(model)
            if cached is None or cached[0] != key:
                samples = counters(model, model_statuses, model in closing, self._store.id)
                cached = key, plain_families(_labelled(samples, view.labels))
            rendered[model] = cached
        self._counters = rendered
        return [families for _, families in rendered.values()]

    def samples(self) -> Iterator[Sample]:
        """Yields the same series for another exporter. Unlike a scrape, this may wait for the store."""
        yield from self._review_gauges.samples
        view, statuses = self._view, self.statuses
        with suppress(StoreError):
            self._samples = {
                model: self._read_snapshots(model, publishers)
                for model, publishers in view.publishers.items()
            }
        yield from self._process_samples(view)
        for model, publishers in view.publishers.items():
            model_statuses = {name: statuses[name] for name in publishers}
            counts = counters(model, model_statuses, model in self.closing, self._store.id)
            yield from _labelled(chain(counts, self._samples.get(model, ())), view.labels)

    def _read_view_key(self) -> object:
        """Reads the model registry, and returns a value that changes whenever the view must be rebuilt."""
        with self._store.reading() as connection:
            stored = stored_registry(connection)
        if stored != self._stored_registry:
            self.registry, self._stored_registry = parse_registry(stored), stored
        return stored, self._names, self._served, clock.now() // _EXPIRY_STEP

    def _build_view(self) -> _View:
        """Returns a view of the served models that have not retired. It keeps the old view's gauges."""
        registry = self.registry
        by_model = defaultdict(list)
        for name in sorted(self._names):
            if name not in registry or not registry[name].retired:
                by_model[parent_of(name)].append(name)
        publishers = {name: by_model[name] for name in self._served if name in by_model[name]}
        labels = {name: registry[name].labels if name in registry else {} for name in publishers}
        shown_since = clock.now() - ENDS_SHOWN_FOR
        ended_models = tuple(
            _with_labels(Sample(catalog.MODEL_ENDED, (name, end.resolution), 1), end.labels)
            for name, registered in registry.items()
            for end in registered.ends
            if name == parent_of(name) and end.at > shown_since
        )
        return _View(publishers, labels, ended_models, self._view.gauges)

    def _read_snapshots(self, model: str, publishers: list[str]) -> list[Sample]:
        """Returns the public samples of a model's snapshot and of its layers'."""
        parts = [read_samples(self._store, name) for name in publishers]
        # Read second, so that no scrape shows an episode gone without saying how it ended.
        with self._store.reading() as connection:
            ended = [
                Sample(catalog.EPISODE_ENDED, (model, episode.id, episode.resolution), 1)
                for episode in unrecovered(connection, model, clock.now())
                if episode.resolution
            ]
        samples = parts[0] if len(parts) == 1 else merged(chain(*parts))
        return public_samples(self._served[model], samples) + ended

    def _process_samples(self, view: _View) -> Iterator[Sample]:
        yield Sample(catalog.BUILD, (self._version,), 1)
        yield Sample(catalog.STORE_UP, (), self.store_up)
        yield from (Sample(catalog.IGNORED, labels, events) for labels, events in self.ignored.counts.items())
        causes = {(parent_of(name), error.cause) for name, error in self.fit_failures.items()}
        yield from _labelled(
            (Sample(catalog.FIT_FAILED, labels, 1) for labels in sorted(causes)), view.labels
        )
        yield from (*self.config, *view.ended_models, *_labelled(self.grounding, view.labels))
        yield from _labelled(self.kafka.samples(clock.now()), view.labels)


def _labelled(samples: Iterable[Sample], labels: Mapping[str, ModelLabels]) -> Iterator[Sample]:
    """Adds the labels that each sample's model has in the config."""
    for sample in samples:
        added = sample.metric.labels[:1] == ("model",) and labels.get(sample.labels[0])
        yield _with_labels(sample, added) if added else sample


def _with_labels(sample: Sample, added: ModelLabels) -> Sample:
    return Sample(_with_label_names(sample.metric, *added), (*sample.labels, *added.values()), sample.value)


@lru_cache(4096)
def _with_label_names(metric: Metric, *names: str) -> Metric:
    return replace(metric, labels=(*metric.labels, *names))


def _joined(rendered: Iterable[Families]) -> bytes:
    """Joins rendered models so that each metric's series come together, as the text format requires."""
    series = defaultdict(list)
    for families in rendered:
        for header, lines in families.items():
            series[header].append(lines)
    return b"".join(header + b"".join(lines) for header, lines in series.items())


def counters(
    name: str, statuses: Mapping[str, ModelProgress], closing: bool, store_id: str
) -> Iterator[Sample]:
    """Yields a model's counters. `statuses` are those of the model and of its layers."""
    status = statuses[name]
    values = {
        catalog.ROWS_ACCEPTED: status.accepted,
        catalog.ROWS_DUPLICATE: status.duplicates,
        catalog.ROWS_LATE: status.late,
        catalog.ROWS_FUTURE: status.future,
        catalog.JOURNAL_BYTES: sum(each.journal_bytes for each in statuses.values()),
        catalog.JOURNAL_CORRUPT: sum(each.corrupt for each in statuses.values()),
        catalog.LAST_CLOSE: (status.last_close_at or status.first_row_at or 0) / SECOND,
        catalog.MODEL_HEALTHY: all(each.healthy for each in statuses.values()),
        catalog.CLOSER: closing,
    }
    yield from (Sample(metric, (name,), value) for metric, value in values.items())
    for layer in reversed(LAYERS):
        if layer_status := statuses.get(f"{name}/{layer.name}"):
            yield from layer.input_samples(name, dict(layer_status.rejected), status.lost_answers)
    yield Sample(catalog.STORE_INFO, (name, store_id), 1)
    yield Sample(catalog.KSERVE_ORPHANS, (name, "request"), status.orphan_requests)
    yield Sample(catalog.KSERVE_ORPHANS, (name, "response"), status.orphan_responses)
    rejected = {reason.value: 0 for reason in RejectionReason} | dict(status.rejected)
    for reason, rows in rejected.items():
        yield Sample(catalog.ROWS_REJECTED, (name, reason), rows)
