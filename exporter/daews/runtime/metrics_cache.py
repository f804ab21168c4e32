"""What this replica last read from the store. Scrapes and probes read it, and never wait for the store."""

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
from daews.ingest.parsed import RejectionReason
from daews.layers.interface import merged, parent_of
from daews.layers.outcome.labels.parsing import REFUSALS
from daews.layers.outcome.layer import OUTCOME
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.metrics.exposition import PLAIN_TEXT, plain_families, render
from daews.metrics.public import public_samples
from daews.metrics.samples import Sample
from daews.review.metrics import review_samples
from daews.runtime import clock
from daews.runtime.ignored_events import IgnoredEvents
from daews.store import audit
from daews.store.database import Store, StoreError
from daews.store.model_registry import (
    ENDS_SHOWN_FOR,
    RegisteredModel,
    parse_registry,
    stored_registry,
    unrecovered,
)
from daews.store.snapshots import read_samples
from daews.store.status import Status, read_statuses

_EXPIRY_STEP = 10 * MINUTE  # how often old ends are looked for

_CONTENT_TYPE = render((), PLAIN_TEXT)[1]

log = logging.getLogger(__name__)

ModelLabels = Mapping[str, str]
Families = dict[bytes, bytes]  # series, by their header


@dataclass(frozen=True)
class _View:
    """Replaced whole, so that no scrape shows a model with some old labels and some new."""

    sources: Mapping[str, list[str]] = field(default_factory=dict)  # of each model: itself and its streams
    labels: Mapping[str, ModelLabels] = field(default_factory=dict)
    ends: tuple[Sample, ...] = ()
    gauges: bytes = b""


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
        self._arranged: object = None
        self._stored_registry = b""
        self._view = _View()
        self._snapshots: dict[str, tuple[object, Families]] = {}  # by model, with what each was made from
        self._counters: dict[str, tuple[object, Families]] = {}
        self._scraped: tuple[object, bytes] = (None, b"")
        self._troubles: frozenset[str] = frozenset()
        self._samples: dict[str, list[Sample]] = {}
        self._review_gauges = _ReviewGauges()
        self.ignored = IgnoredEvents()
        self.grounding: tuple[Sample, ...] = ()
        self.config: tuple[Sample, ...] = ()
        self.statuses: Mapping[str, Status] = {}
        self.closing: frozenset[str] = frozenset()  # the models whose windows this replica closes
        self.registry: Mapping[str, RegisteredModel] = {}
        self.models: Mapping[str, Model] = {}  # those that are shown
        self.generation = 0  # rises when they or their labels change

    @property
    def store_up(self) -> bool:
        return not self._troubles

    def report(self, use: str, error: StoreError | None) -> None:
        """Notes how the latest use of the store went. A full disk, for one, fails only the writes."""
        if (use in self._troubles) == (error is not None):
            return
        with self._lock:
            was_up = self.store_up
            self._troubles = self._troubles | {use} if error else self._troubles - {use}
        if was_up and error:
            log.error("the store %s is unavailable: %s", self._store.name, error)
        elif self.store_up:
            log.info("the store is available again")

    def track(self, names: Collection[str]) -> None:
        """Adds to `statuses`, from which nothing is ever removed."""
        found = read_statuses(self._store, names)
        with self._lock:
            self.statuses = {**found, **self.statuses}

    def serve(self, models: Mapping[str, Model], names: Iterable[str]) -> None:
        """Shows these too from the next refresh on. `names` are theirs and their streams'."""
        self._served = {**self._served, **models}
        self._names = self._names.union(names)

    def note(self, status: Status, replaces: Status | None = None) -> None:
        """Keeps the newer reading. One taken after `replaces` always wins, as after a restored backup."""
        with self._lock:
            known = self.statuses[status.name]
            if status != known and (known is replaces or status.changes >= known.changes):
                self.statuses = {**self.statuses, status.name: status}

    def refresh(self) -> None:
        """Reads the store, and renders whatever has changed."""
        # Reviews are read before the snapshots and shown after them, so no dismissal ends before its episode.
        generation = self.generation
        reviews = self._read_review_gauges()
        self._refresh_snapshots()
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
        view, models = self._arrange()
        snapshots, statuses = {}, self.statuses
        for model, sources in view.sources.items():
            key = [(name, statuses[name].published) for name in sources], view.labels[model]
            if (known := self._snapshots.get(model)) is None or known[0] != key:
                known = key, plain_families(_labelled(self._read(model, sources), view.labels))
            snapshots[model] = known
        if snapshots != self._snapshots:
            view = replace(view, gauges=_joined(families for _, families in snapshots.values()))
        self._snapshots, self._view = snapshots, view
        if models is not None:
            self.models, self.generation = models[0], self.generation + 1
            self._arranged = models[1]

    def scrape(self) -> tuple[bytes, str]:
        """The body and content type of /metrics."""
        reviews = self._review_gauges  # taken before the view, for the reason that `refresh` gives
        view, statuses, closing = self._view, self.statuses, self.closing
        own = list(self._own_samples(view))
        if (state := (view, statuses, closing, own)) != self._scraped[0]:
            shown = {}
            for model, sources in view.sources.items():
                family = {name: statuses[name] for name in sources}
                key = family, model in closing, view.labels[model]
                if (known := self._counters.get(model)) is None or known[0] != key:
                    samples = counters(model, family, model in closing, self._store.id)
                    known = key, plain_families(_labelled(samples, view.labels))
                shown[model] = known
            self._counters = shown
            self._scraped = (
                state,
                _joined([plain_families(own), *(families for _, families in shown.values())]),
            )
        return self._scraped[1] + view.gauges + reviews.text, _CONTENT_TYPE

    def samples(self) -> Iterator[Sample]:
        """The same series for another exporter, which may wait for the store."""
        yield from self._review_gauges.samples
        view, statuses = self._view, self.statuses
        with suppress(StoreError):
            self._samples = {model: self._read(model, sources) for model, sources in view.sources.items()}
        yield from self._own_samples(view)
        for model, sources in view.sources.items():
            family = {name: statuses[name] for name in sources}
            own = counters(model, family, model in self.closing, self._store.id)
            yield from _labelled(chain(own, self._samples.get(model, ())), view.labels)

    def _arrange(self) -> tuple[_View, tuple[Mapping[str, Model], object] | None]:
        """The view for the lineup in the store; if that has changed, also its models, and what says so."""
        with self._store.reading() as connection:
            stored = stored_registry(connection)
        if stored != self._stored_registry:
            self.registry, self._stored_registry = parse_registry(stored), stored
        names, served, registry, now = self._names, self._served, self.registry, clock.now()
        if (key := (stored, names, served, now // _EXPIRY_STEP)) == self._arranged:
            return self._view, None
        sources = defaultdict(list)
        for name in sorted(names):
            if name not in registry or not registry[name].retired:
                sources[parent_of(name)].append(name)
        models = {name: model for name, model in served.items() if name in sources.get(name, ())}
        ends = tuple(
            _with(Sample(catalog.MODEL_ENDED, (name, end.resolution), 1), end.labels)
            for name, listing in registry.items()
            for end in listing.ends
            if name == parent_of(name) and end.at > now - ENDS_SHOWN_FOR
        )
        labels = {name: registry[name].labels if name in registry else {} for name in models}
        return _View({name: sources[name] for name in models}, labels, ends, self._view.gauges), (models, key)

    def _read(self, model: str, sources: list[str]) -> list[Sample]:
        """The snapshots of a model and its streams, as far as they are public."""
        parts = [read_samples(self._store, name) for name in sources]
        # Read second, so that no scrape shows an episode gone without saying how it ended.
        with self._store.reading() as connection:
            ended = [
                Sample(catalog.EPISODE_ENDED, (model, each.id, each.resolution), 1)
                for each in unrecovered(connection, model, clock.now())
                if each.resolution
            ]
        samples = parts[0] if len(parts) == 1 else merged(chain(*parts))
        return public_samples(self._served[model], samples) + ended

    def _own_samples(self, view: _View) -> Iterator[Sample]:
        yield Sample(catalog.BUILD, (self._version,), 1)
        yield Sample(catalog.STORE_UP, (), self.store_up)
        yield from (Sample(catalog.IGNORED, labels, events) for labels, events in self.ignored.counts.items())
        yield from (*self.config, *view.ends, *_labelled(self.grounding, view.labels))


def _labelled(samples: Iterable[Sample], labels: Mapping[str, ModelLabels]) -> Iterator[Sample]:
    for sample in samples:
        added = sample.metric.labels[:1] == ("model",) and labels.get(sample.labels[0])
        yield _with(sample, added) if added else sample


def _with(sample: Sample, added: ModelLabels) -> Sample:
    return Sample(_widened(sample.metric, *added), (*sample.labels, *added.values()), sample.value)


@lru_cache(4096)
def _widened(metric: Metric, *names: str) -> Metric:
    return replace(metric, labels=(*metric.labels, *names))


def _joined(rendered: Iterable[Families]) -> bytes:
    """A metric's series must come together, whichever models they belong to."""
    series = defaultdict(list)
    for families in rendered:
        for header, lines in families.items():
            series[header].append(lines)
    return b"".join(header + b"".join(lines) for header, lines in series.items())


def counters(name: str, statuses: Mapping[str, Status], closing: bool, store_id: str) -> Iterator[Sample]:
    """`statuses` are those of the model and its streams."""
    status, family = statuses[name], statuses.values()
    values = {
        catalog.ROWS_ACCEPTED: status.accepted,
        catalog.ROWS_DUPLICATE: status.duplicates,
        catalog.ROWS_LATE: status.late,
        catalog.ROWS_FUTURE: status.future,
        catalog.JOURNAL_BYTES: sum(each.journal_bytes for each in family),
        catalog.JOURNAL_CORRUPT: sum(each.corrupt for each in family),
        catalog.LAST_CLOSE: (status.last_close_at or status.first_row_at or 0) / SECOND,
        catalog.MODEL_HEALTHY: all(each.healthy for each in family),
        catalog.CLOSER: closing,
    }
    yield from (Sample(metric, (name,), value) for metric, value in values.items())
    if inbox := statuses.get(f"{name}/{OUTCOME}"):
        for reason, labels in (dict.fromkeys(REFUSALS, 0) | dict(inbox.rejected)).items():
            yield Sample(catalog.LABELS_REJECTED, (name, reason), labels)
    if f"{name}/grounding" in statuses:
        yield Sample(catalog.GROUNDING_LOST, (name,), status.lost_answers)
    yield Sample(catalog.STORE_INFO, (name, store_id), 1)
    yield Sample(catalog.KSERVE_ORPHANS, (name, "request"), status.orphan_requests)
    yield Sample(catalog.KSERVE_ORPHANS, (name, "response"), status.orphan_responses)
    for reason, rows in ({reason.value: 0 for reason in RejectionReason} | dict(status.rejected)).items():
        yield Sample(catalog.ROWS_REJECTED, (name, reason), rows)
