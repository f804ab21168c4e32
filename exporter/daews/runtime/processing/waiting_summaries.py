"""Keeps track of the posted summaries in a journal, and takes out those of closing windows."""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from daews.arrays import Ints
from daews.episodes.episode import instant
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.monitor.summary_format import decode_part, read_posted, reference_id
from daews.monitor.window_inputs import SummarySpec, WindowPart
from daews.runtime.processing.journal_reader import JournalReader
from daews.store.checkpoints import Commit
from daews.store.database import Store
from daews.store.journal import flushes, summaries
from daews.store.journal.log import EntryHeader
from daews.store.journal.summaries import SummaryHeader
from daews.windows.grid import Windows
from daews.windows.schedules.arrival_order import BatchSchedule
from daews.windows.schedules.event_time import Schedule, TimeSchedule
from daews.windows.schedules.tuning import MAX_VOTES

_STALE = "the reference or the config changed before it was scored; fetch the spec and post it again"
_CLOSED = "its window closed without it"

log = logging.getLogger(__name__)


class WaitingSummaries:
    """Changes go into a `Commit`. If that is not stored, this must be thrown away."""

    def __init__(
        self,
        store: Store,
        model: str,
        schedule: Schedule,
        reader: JournalReader,
        spec: Callable[[], SummarySpec],
    ) -> None:
        self._store, self._model, self._spec = store, model, spec
        self._schedule, self._reader = schedule, reader
        self._waiting: dict[int, SummaryHeader] = {}  # by entry

    def add_if_summary(self, found: EntryHeader, times: Ints, *, is_restored: bool) -> bool:
        """A summary ends its batch, as a flush does. A window of time is told of rows spread all over it."""
        if not (header := summaries.header_in(times)):
            return False
        entry, arrived_at = found.number, found.arrived_at
        self._waiting[entry] = header
        self._reader.add(entry, times[:0], found.size, arrived_at)
        schedule = self._schedule
        if isinstance(schedule, BatchSchedule):
            schedule.flush(entry, arrived_at, (header.first, header.last))
        elif isinstance(schedule, TimeSchedule) and not schedule.has_closed(header.first):
            times = np.linspace(header.first, header.last, min(header.rows, MAX_VOTES), dtype=np.int64)
            if is_restored:
                schedule.restore(times)
            else:
                schedule.admit(times, arrived_at, 0)
        return True

    def prepare(self, commit: Commit) -> None:
        """Drops those that can no longer be scored, and has the others' windows closed at once."""
        schedule = self._schedule
        in_force = int(reference_id(self._spec()), 16) if self._waiting else None
        for entry, header in list(self._waiting.items()):
            if header.reference != in_force:
                self._drop(entry, _STALE, commit)
            elif isinstance(schedule, TimeSchedule) and schedule.has_closed(header.first):
                self._drop(entry, _CLOSED, commit)
        if isinstance(schedule, TimeSchedule):
            schedule.complete_until = max((each.last + 1 for each in self._waiting.values()), default=None)

    def take(self, windows: Windows, commit: Commit) -> Iterator[WindowPart]:
        """Returns the parts of the windows that the schedule has just closed, in time order."""
        if isinstance(self._schedule, BatchSchedule):  # The entry is removed when its flush is answered.
            return self._read(
                [(0, each) for each in self._schedule.answered if self._waiting.pop(each, None)]
            )
        due = []
        for entry, header in list(self._waiting.items()):
            if header.first < windows.starts[0]:
                self._drop(entry, _CLOSED, commit)
            elif header.first < windows.ends[-1]:
                due.append((int(windows.ends.searchsorted(header.first, "right")), entry))
                del self._waiting[entry]
                self._reader.drop([entry], commit)
        return self._read(sorted(due))

    def _read(self, due: Sequence[tuple[int, int]]) -> Iterator[WindowPart]:
        for position, entry in due:
            body, _ = summaries.read(self._store, self._model, entry)
            yield decode_part(read_posted(body), self._spec()).at(position)

    def _drop(self, entry: int, cause: str, commit: Commit) -> None:
        """Its rows count as too late to be scored, and its key is forgotten, so that it can be sent again."""
        header = self._waiting.pop(entry)
        log.warning("%s: the summary from %s was dropped: %s", self._model, instant(header.first), cause)
        commit.late += header.rows
        commit.forgotten_keys.append(summaries.read(self._store, self._model, entry)[1])
        self._reader.drop([entry], commit)
        if isinstance(self._schedule, BatchSchedule):
            self._schedule.withdraw(entry)
            verdict = BatchVerdict(state="unjudged", reasons=[cause])
            flushes.add_verdict(self._store, self._model, entry, verdict, commit)
