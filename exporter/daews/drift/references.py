"""What each window is compared with: the anchor, the local reference and the cohort's peers."""

from dataclasses import dataclass, replace
from typing import Annotated, Self, cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, quantile_where, ratio, shares, widen
from daews.checkpoint.component import (
    BIN,
    COHORT,
    SIGNAL,
    Axes,
    Component,
    Remapping,
)
from daews.drift.comparison import Comparison, cumulate
from daews.drift.records import LocalReferenceRecord, ThinWindowsRecord
from daews.drift.signals import Signals

LOCAL_PERIOD = 16  # windows in a candidate for the local reference
_LOCAL_GAIN = 0.25
_FEWEST_PEERS = 2


def expect(observed: Floats, usual: Floats, pooled: Bools, envelope: Floats, signals: Signals) -> Floats:
    """The anchor's counts. A new cohort may lie anywhere between the known ones: `envelope` is that range."""
    expected = shares(usual)
    if pooled.any():
        gap = _profile(shares(observed[:, pooled]) - expected[:, pooled], signals)
        allowed = np.clip(gap, envelope[0][pooled], envelope[1][pooled])
        allowed = np.where(signals.ordered[:, None], np.diff(allowed, prepend=np.float32(0)), allowed)
        expected[:, pooled] = shares(np.maximum(expected[:, pooled] + allowed, 0))
    return cast(Floats, expected * observed.sum(axis=-1, keepdims=True))


def envelopes(usual: Floats, groups: list[Ints], signals: Signals) -> Floats:
    """[low or high, split, signal, bin]: how far the reference's cohorts lie from the pooled reference."""
    gaps = _profile(usual - usual[0], signals) * usual.any(axis=-1, keepdims=True)
    ranges = [[bound(gaps[members], axis=0, initial=0) for members in groups] for bound in (np.min, np.max)]
    return np.array(ranges, np.float32).reshape(2, len(groups), *usual.shape[1:])


def _profile(residual: Floats, signals: Signals) -> Floats:
    return np.where(signals.ordered[:, None], cumulate(residual), residual)


def roll_up(whole: Comparison, totals: Floats, members: Ints, kept: Bools) -> list[Floats]:
    """Observed and expected counts and totals of the kept cells, with `all` as the sum of a split.

    What `all` expects then follows the window's mix of cohorts, so a new mix is not drift of a column.
    """
    additive = slice(0, int(whole.signals.additive.sum()))

    def of_members(part: Floats) -> Floats:
        return cast(Floats, part[:, members, additive].sum(axis=1))

    parts = [part * kept[..., None] for part in (whole.observed, whole.expected, totals)]
    if len(members):
        # Rows of cohorts past the limit belong to `all` alone.
        observed, summed = (part[:, 0, additive] - of_members(part) for part in (whole.observed, totals))
        expected = shares(whole.expected[:, 0, additive]) * observed.sum(axis=-1, keepdims=True)
        for part, rest in zip(parts, (observed, expected, summed), strict=True):
            part[:, 0, additive] = (of_members(part) + rest) * kept[:, 0, additive, None]
    return parts


@dataclass
class ThinWindows(Component, record=ThinWindowsRecord):
    """Thin windows, merged forward until they have enough rows. Each part is [cohort, signal, ...]."""

    parts: list[Floats]

    def reset(self, cohorts: Bools) -> None:
        self.parts = [Axes(COHORT).reset(part, cohorts) for part in self.parts]

    def resize(self, cohorts: int) -> None:
        self.parts = [widen(part, cohorts) for part in self.parts]

    def remap(self, remapping: Remapping) -> None:
        histogram, total = Axes(COHORT, SIGNAL, BIN), Axes(COHORT, SIGNAL)
        self.parts = [
            (histogram if part.shape[-1] > 1 else total).remapped(part, remapping) for part in self.parts
        ]

    def discard(self, cells: Bools) -> None:
        """Drops the rows that wait in these cells, [cohort, signal]."""
        self.resize(len(cells))
        for part in self.parts:
            part[cells] = 0

    def merge(self, parts: list[Floats], fewest: int) -> None:
        """In place, over [window, cohort, signal, ...]. The first part is the observed counts."""
        cohorts = parts[0].shape[1]
        held = [widen(part, cohorts) for part in self.parts] or [np.zeros_like(part[0]) for part in parts]
        rows, waiting = parts[0].sum(axis=-1), held[0].sum(axis=-1)
        for window, seen in enumerate(rows):
            cells = np.nonzero((seen > 0) & ((seen < fewest - 0.5) | (waiting > 0)))
            if not len(cells[0]):
                continue
            total = waiting[cells] + seen[cells]
            ready = (total >= fewest - 0.5)[:, None]
            waiting[cells] = total * ~ready[:, 0]
            for part, store in zip(parts, held, strict=True):
                merged = store[cells] + part[window][cells]
                part[window][cells], store[cells] = merged * ready, merged * ~ready
        self.parts = held


def peer_residuals(anchor: Comparison, groups: list[Ints]) -> tuple[Floats, Bools]:
    """What the other cohorts of the split did in the same window, as cumulative shares; and where any did."""
    others, compared = np.zeros_like(anchor.residual), np.zeros(anchor.rows.shape, bool)
    for members in groups:
        if len(members) <= _FEWEST_PEERS:
            continue
        present = anchor.rows[:, members] > 0
        known = present[..., None]
        moved = cumulate(anchor.residual[:, members])
        if len(members) >= 5:
            # One cohort that is far out must not drag the reference of the rest.
            middle = quantile_where(moved, known, 0.5, axis=1)
            reach = 3 * quantile_where(np.abs(moved - middle), known, 0.5, axis=1)
            moved = np.clip(moved, middle - reach, middle + reach) * known
        peers = present.sum(axis=1, keepdims=True, dtype=np.float32) - 1
        compared[:, members] = present & (peers >= _FEWEST_PEERS)
        others[:, members] = (moved.sum(axis=1, keepdims=True) - moved) / np.maximum(peers, 1)[..., None]
    return others * compared[..., None], compared


def fit_following(anchor: Comparison, others: Floats) -> Floats:
    """[cohort, signal]: how much of its peers' movement a cohort shares, by least squares."""
    shared, total = (np.einsum("wcsb,wcsb->cs", each, others) for each in (cumulate(anchor.residual), others))
    return ratio(shared, total).clip(0, 1.5).astype(np.float32)


def against_peers(anchor: Comparison, others: Floats, compared: Bools, following: Floats) -> Comparison:
    observed, expected = anchor.observed * compared[..., None], anchor.expected * compared[..., None]
    return moved_by(
        Comparison(observed, expected, anchor.signals),
        np.diff(others, prepend=np.float32(0)) * following[..., None],
    )


def moved_by(comparison: Comparison, change: Floats) -> Comparison:
    """The comparison with a reference whose shares differ by `change`.

    An expected count can fall below 0. Clipping it would bias the mean towards the peers' values.
    """
    return replace(comparison, expected=comparison.expected + comparison.rows[..., None] * change)


@dataclass
class LocalReference(Component, record=LocalReferenceRecord):
    """The local reference, as a change of shares from the anchor."""

    change: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]
    candidate: Annotated[Floats, Axes(COHORT, SIGNAL, BIN)]  # sums of the residuals of this period's windows
    windows: Annotated[Floats, Axes(COHORT, SIGNAL)]
    spoilt: Annotated[Bools, Axes(COHORT, SIGNAL)]

    @classmethod
    def empty(cls, signals: Signals) -> Self:
        shape = (0, len(signals), signals.width)
        return cls(
            np.zeros(shape, np.float32), np.zeros(shape), np.zeros(shape[:2]), np.zeros(shape[:2], bool)
        )

    def propose(self, anchor: Comparison, unsound: Bools) -> None:
        """`unsound` marks windows with a level or a fault; one is enough to refuse the candidate."""
        self.candidate += anchor.residual.sum(axis=0, dtype=np.float64)
        self.windows += (anchor.rows > 0).sum(axis=0)
        self.spoilt |= unsound.any(axis=0)

    def decide(self, limit: float, signals: Signals) -> None:
        """Takes in the candidate where it was sound and lies within `limit` of the anchor."""
        mean = ratio(self.candidate, self.windows[..., None]).astype(np.float32)
        near = np.abs(_profile(mean, signals)).max(axis=-1) <= limit
        accepted = ~self.spoilt & near & (self.windows > 0)
        gain = _LOCAL_GAIN * accepted * self.windows / LOCAL_PERIOD
        self.change += gain[..., None].astype(np.float32) * (mean - self.change)
        self.candidate[:], self.windows[:], self.spoilt[:] = 0, 0, False
