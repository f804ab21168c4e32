"""Holds rows until their labels have come, and labels until their rows have. It reads no clock."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from daews.checkpoint.record import Storable
from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.batch import ID, TIME
from daews.layers.outcome.columns import LABEL
from daews.layers.outcome.labels.chunked_table import ChunkedTable, TableChunks
from daews.layers.outcome.labels.maturity import Maturity
from daews.layers.outcome.records import LabelCountsRecord
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.windows.grid import WINDOW, Windows

ARRIVED = "arrived"
_REMEMBERED_ROWS = 500_000  # of scored windows, to tell a late or repeated label from an orphan
_ROWS_AT_ONCE = 500_000
_INT = pl.Int64()


@dataclass
class LabelCounts(Storable, record=LabelCountsRecord):
    maturity: Maturity = field(default_factory=Maturity)
    scored: int = 0  # windows; they are numbered from the first, and only those with rows count
    joined: int = 0
    repeated: int = 0
    late: int = 0
    expired: int = 0
    evicted: int = 0  # windows


class LabelJoin:
    """An orphan is a label whose row has not come. The tables' names are part of the stored format."""

    def __init__(self, model: Model, table_chunks: TableChunks, counts: LabelCounts) -> None:
        assert model.label
        self._model, self._settings, self._counts = model, model.label, counts
        label = {ID: pl.String(), LABEL: pl.String() if model.task == "multiclass" else pl.Float64()}
        times = dict.fromkeys((WINDOW, "start", "end", "closed_at", "rows", "in_row"), _INT)
        self._windows = ChunkedTable(table_chunks, "ledger/windows", times)
        self._rows = ChunkedTable(table_chunks, "ledger/rows", label | {WINDOW: _INT, TIME: _INT})
        self._labels = ChunkedTable(table_chunks, "ledger/labels", label | {ARRIVED: _INT, WINDOW: _INT})
        self._orphans = ChunkedTable(table_chunks, "ledger/orphans", label | {ARRIVED: _INT})
        self._waiting: pl.DataFrame | None = None

    def add_rows(self, windows: Windows, rows: pl.DataFrame, now: int) -> None:
        """Every window has rows, in which no id comes twice."""
        maturity, positions = self._counts.maturity, rows[WINDOW].to_numpy()
        in_row = np.bincount(positions[rows[LABEL].is_not_null().to_numpy()], minlength=len(windows))
        numbers = maturity.closed + np.arange(len(windows))
        about = {
            WINDOW: numbers,
            "start": windows.starts,
            "end": windows.ends,
            "closed_at": np.full_like(numbers, now),
        }
        self._windows.add(pl.DataFrame(about | {"rows": np.bincount(positions), "in_row": in_row}))
        self._rows.add(rows.with_columns(pl.col(WINDOW) + maturity.closed))
        maturity.closed, maturity.newest_end = maturity.closed + len(windows), int(windows.ends[-1])
        maturity.newest_labelled = int(numbers[in_row > 0].max(initial=maturity.newest_labelled))
        self._counts.joined += int(in_row.sum())
        self._waiting = None
        if ID in rows and len(self._orphans):
            found = self._orphans.scan().filter(_among(rows)).collect()
            self._orphans.remove(_among(found))
            self._join(found)

    def add_labels(self, labels: pl.DataFrame) -> None:
        """Rows of id, label and arrival time. The first label of an id stands."""
        known = self._orphans.scan().filter(_among(labels)).select(ID).collect()
        fresh = labels.unique(ID, keep="first", maintain_order=True).filter(~_among(known))
        self._counts.repeated += labels.height - fresh.height
        self._orphans.add(self._join(fresh))

    def take_mature(self, now: int, limit: int) -> tuple[Windows, pl.DataFrame] | None:
        """The next windows that are due, once, and their rows with whichever labels they have."""
        counts, waiting = self._counts, self._waiting_windows()
        crowded = pl.col("rows").cum_sum(reverse=True) > self._settings.max_rows
        due = counts.maturity.is_due(self._model, now) if self._model.id else pl.lit(True)
        fits = pl.col("rows").cum_sum() - pl.col("rows") < _ROWS_AT_ONCE
        taken = waiting.with_columns(due=due).filter((~((pl.col("due") | crowded) & fits)).cum_sum() == 0)
        if (taken := taken.head(limit)).is_empty():
            return None
        inside = pl.col(WINDOW).is_between(counts.scored, counts.scored + taken.height, "left")
        sent = self._labels.scan().filter(inside).rename({LABEL: "sent"})
        rows = self._rows.scan().filter(inside).join(sent, [WINDOW, ID], "left", maintain_order="left")
        labelled = rows.with_columns(pl.coalesce(LABEL, "sent"), pl.col(WINDOW) - counts.scored).drop("sent")
        counts.scored, self._waiting = counts.scored + taken.height, None
        counts.evicted += int((~taken["due"]).sum())
        counts.maturity.fade(taken.height)
        return Windows.between(taken["start"].to_numpy(), taken["end"].to_numpy()), labelled.collect()

    def prune(self, now: int) -> None:
        """Drops the scored rows and the orphan labels that are too old or too many."""
        cutoff, scored = now - self._settings.retention, pl.col(WINDOW) < self._counts.scored
        room = _REMEMBERED_ROWS if self._model.id else 0
        recent = (pl.col("rows").cum_sum(reverse=True) <= room) & (pl.col("closed_at") > cutoff)
        kept = self._windows.scan().filter(scored).filter(recent).select(pl.min(WINDOW)).collect().item()
        gone = pl.col(WINDOW) < (self._counts.scored if kept is None else kept)
        self._rows.remove(gone, whole_pages=True)
        # A row that is still known keeps its window and its label.
        oldest = self._rows.scan().select(pl.first(WINDOW)).collect().item()
        for table in (self._labels, self._windows):
            table.remove(
                gone & (pl.col(WINDOW) < (self._counts.scored if oldest is None else oldest)),
                whole_pages=True,
            )
        if (excess := len(self._orphans) - self._settings.max_rows) > 0:
            cutoff = max(cutoff, self._orphans.scan().select(ARRIVED).collect()[ARRIVED][excess - 1])
        self._counts.expired += self._orphans.remove(pl.col(ARRIVED) <= cutoff)

    def samples(self, now: int) -> Iterator[Sample]:
        name, counts, waiting = self._model.name, self._counts, self._waiting_windows()
        for result in ("joined", "repeated", "late", "expired"):
            yield Sample(catalog.LABELS, (name, result), getattr(counts, result))
        rows, labelled = waiting.select("rows", "labelled").sum().row(0)
        yield Sample(catalog.WAITING_ROWS, (name, "labelled"), labelled)
        yield Sample(catalog.WAITING_ROWS, (name, "unlabelled"), rows - labelled)
        yield Sample(catalog.ORPHAN_LABELS, (name,), len(self._orphans))
        yield Sample(catalog.LABEL_WAIT, (name,), counts.maturity.wait(self._model) / SECOND)
        overdue = (now - waiting["closed_at"].head(1) > 2 * counts.maturity.wait(self._model)).any()
        yield Sample(catalog.LABELS_OVERDUE, (name,), overdue)
        yield Sample(catalog.EVICTED_WINDOWS, (name,), counts.evicted)

    def _join(self, labels: pl.DataFrame) -> pl.DataFrame:
        """Returns the labels that have no row. An id that was used again means its newest row."""
        if labels.is_empty():
            return labels
        counts = self._counts
        rows = self._rows.scan().filter(_among(labels)).select(ID, WINDOW, has=pl.col(LABEL).is_not_null())
        found = labels.join(rows.unique(ID, keep="last").collect(), ID, maintain_order="left")
        earlier = self._labels.scan().filter(_among(found)).collect()
        new = (
            found.filter(~pl.col("has"))
            .drop("has")
            .join(earlier, [ID, WINDOW], "anti", maintain_order="left")
        )
        if new.height:
            closings = new.lazy().join(self._windows.scan(), WINDOW)
            counts.maturity.add_delays(
                closings.select(pl.col(ARRIVED) - pl.col("closed_at")).collect().to_numpy()[:, 0]
            )
            counts.maturity.newest_labelled = max(
                counts.maturity.newest_labelled, int(new[WINDOW].to_numpy().max())
            )
            self._labels.add(new)
            self._waiting = None
        late = int((new[WINDOW] < counts.scored).sum())
        counts.late, counts.joined = counts.late + late, counts.joined + new.height - late
        counts.repeated += found.height - new.height
        return labels.filter(~_among(found))

    def _waiting_windows(self) -> pl.DataFrame:
        if self._waiting is None:
            unscored = pl.col(WINDOW) >= self._counts.scored
            sent = (
                self._labels.scan()
                .filter(unscored)
                .group_by(WINDOW)
                .agg(sent=pl.len(), last_label_at=pl.max(ARRIVED))
            )
            windows = self._windows.scan().filter(unscored).join(sent, WINDOW, "left", maintain_order="left")
            self._waiting = windows.with_columns(
                labelled=pl.col("in_row") + pl.col("sent").fill_null(0)
            ).collect()
        return self._waiting


def _among(rows: pl.DataFrame) -> pl.Expr:
    return pl.col(ID).is_in(rows[ID].implode())
