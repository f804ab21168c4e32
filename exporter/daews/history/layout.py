"""Says what the numbers of a history mean. With it, they stay readable after the reference has changed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import Bins, NumericBins

ColumnKind = Literal["numeric", "categorical", "loss", "estimated_loss"]


@dataclass(frozen=True)
class HistoryColumn:
    name: str  # of the column, or of the measure of loss
    kind: ColumnKind
    sensitive: bool = False  # its bins have no names, and no sum or extreme is kept
    edges: tuple[float, ...] = ()  # between the bins
    centres: tuple[float, ...] = ()  # the mean of the reference's values in each bin
    span: tuple[float, float] = (0.0, 0.0)  # of the reference's values
    discrete: bool = False  # the reference has only the values at the centres
    categories: tuple[str, ...] = ()  # one more bin holds the rest
    importance: float | None = None

    @classmethod
    def of(cls, name: str, bins: Bins, importance: float | None) -> Self:
        if not isinstance(bins, NumericBins):
            return cls(name, "categorical", categories=bins.names, importance=importance)
        return cls(
            name,
            "numeric",
            edges=tuple(bins.edges.tolist()),
            centres=tuple(bins.centres.tolist()),
            span=bins.span,
            discrete=len(bins.edges) > 1 and not bins.shares[[0, -1]].any(),
            importance=importance,
        )

    def without_values(self) -> Self:
        return type(self)(self.name, self.kind, sensitive=True, importance=self.importance)

    @property
    def is_loss(self) -> bool:
        return self.kind in ("loss", "estimated_loss")

    @property
    def has_mean(self) -> bool:
        return self.kind != "categorical" and not self.sensitive


@dataclass(frozen=True)
class HistoryLayout:
    layer: str | None  # None for the model's own columns
    columns: tuple[HistoryColumn, ...]
    width: int  # histograms are padded to this many bins

    @classmethod
    def of(cls, layer: str | None, basis: Basis, importance: Mapping[str, float]) -> Self:
        named = zip(basis.names, basis.bins, strict=True)
        columns = tuple(HistoryColumn.of(name, bins, importance.get(name)) for name, bins in named)
        return cls(layer, columns, basis.width)

    def hiding(self, sensitive: Collection[str]) -> Self:
        columns = (each.without_values() if each.name in sensitive else each for each in self.columns)
        return replace(self, columns=tuple(columns))

    def position(self, name: str) -> int | None:
        """Returns where a watched column is, or None if this layout lacks it."""
        return next(
            (at for at, each in enumerate(self.columns) if each.name == name and not each.is_loss), None
        )
