"""An embedding column as a few sums per window, whatever its dimensions and rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.record import Storable
from daews.windows.records import EmbeddingSpaceRecord
from daews.windows.summaries.bins import CategoryBins

# The projections are random, so that no direction is fitted to the reference's noise.
_PROJECTED = 64
_WAVES = 128
_RANKED = 32
_UPPER = np.triu_indices(_RANKED)
_REGIONS = 12
_ROWS_AT_ONCE = 2000
WIDTH = 1 + _PROJECTED + _WAVES + len(_UPPER[0])


@dataclass(frozen=True)
class EmbeddedRows:
    """Rows run along the last axis. Those that are not `usable` are zero."""

    usable: Bools
    misshapen: Bools  # has a vector of another length
    distances: Floats  # from the reference's centroid, whose own rows are about 1 away
    projected: Floats


@dataclass(frozen=True)
class EmbeddingGeometry:
    """Of each window and cohort."""

    rows: Floats
    centroid: Floats  # [..., projected dimension]
    waves: Floats  # [..., wave]: the kernel mean
    concentration: Floats  # the inverse of the effective rank


@dataclass(frozen=True)
class EmbeddingSpace(Storable, record=EmbeddingSpaceRecord):
    column: int
    centroid: Floats  # empty without a reference
    radius: float
    projection: Floats  # [projected dimension, dimension]
    frequencies: Floats  # [wave, projected dimension], of a Gaussian kernel
    phases: Floats
    usual_waves: Floats
    regions: Floats  # [region, projected dimension]: centres of clusters
    region_bins: CategoryBins

    def read(self, column: pl.Series) -> EmbeddedRows:
        present = column.is_not_null().to_numpy()
        projected = np.zeros((_PROJECTED, len(column)), np.float32)
        if not len(self.centroid):  # only flat lines are looked for
            return EmbeddedRows(present, np.zeros_like(present), column.list.sum().to_numpy(), projected)
        usable = (column.list.len() == len(self.centroid)).fill_null(False).to_numpy()
        distances = np.full(len(column), np.nan)
        for first in range(0, len(column), _ROWS_AT_ONCE):
            rows = first + np.flatnonzero(usable[first : first + _ROWS_AT_ONCE])
            gaps = (_matrix(column.gather(rows), len(self.centroid)) - self.centroid) / self.radius
            distances[rows] = np.sqrt(np.einsum("rd,rd->r", gaps, gaps, dtype=np.float64))
            projected[:, rows] = self.projection @ gaps.T.clip(-1e6, 1e6)
        return EmbeddedRows(usable, present & ~usable, distances, projected)

    def place(self, embedded: EmbeddedRows, unusable: int) -> Ints:
        """Each row's region."""
        return np.where(embedded.usable, _nearest(self.regions, embedded.projected), unusable)

    def terms(self, embedded: EmbeddedRows, order: Ints) -> Floats:
        """Per row, in this order, the terms whose sums give `geometry`."""
        usable, points = embedded.usable[order], embedded.projected.take(order, axis=1)
        waves = np.cos(self.frequencies @ points + self.phases[:, None]) * usable
        return np.concatenate([usable[None], points, waves, points[_UPPER[0]] * points[_UPPER[1]]])

    def geometry(self, sums: Floats) -> EmbeddingGeometry:
        rows = sums[..., 0]
        means = sums[..., 1:] / np.maximum(rows, 1)[..., None]
        centroid, waves, products = np.split(means, [_PROJECTED, _PROJECTED + _WAVES], axis=-1)
        covariance = products - centroid[..., _UPPER[0]] * centroid[..., _UPPER[1]]
        diagonal = _UPPER[0] == _UPPER[1]
        trace = covariance[..., diagonal].sum(axis=-1)
        squares = covariance**2 @ np.where(diagonal, 1, 2).astype(np.float32)
        # Few rows look concentrated by chance, so that part is taken off. Identical rows have rank 1.
        concentration = ratio(squares, trace**2 * (trace > 1e-5), 1.0) - 1 / np.maximum(rows - 1, 1)
        return EmbeddingGeometry(rows, centroid, waves - self.usual_waves, concentration.clip(1 / _RANKED, 1))


def mmd(gaps: Floats) -> Floats:
    """From the gap between two kernel means."""
    distance: Floats = np.sqrt(2 * (gaps**2).mean(axis=-1))
    return distance


def fit_space(position: int, column: pl.Series, bins: int) -> EmbeddingSpace:
    lengths = column.list.len().drop_nulls()
    dimensions = int(lengths.mode().sort()[0]) if len(lengths) else 0
    vectors = column.filter(column.list.len() == dimensions)
    centroid, square = np.zeros(dimensions), 0.0
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        part = _matrix(vectors.slice(first, _ROWS_AT_ONCE), dimensions).astype(np.float64)
        centroid, square = centroid + part.sum(axis=0) / len(vectors), square + (part**2).sum() / len(vectors)
    radius = float(np.sqrt(max(square - float(centroid @ centroid), 1e-10 * square)) or 1)

    rng = np.random.default_rng(0)
    projection = rng.standard_normal((_PROJECTED, dimensions), np.float32) / np.float32(np.sqrt(_PROJECTED))
    frequencies = 1.5 * rng.standard_normal((_WAVES, _PROJECTED), np.float32)
    phases = rng.uniform(0, 2 * np.pi, _WAVES).astype(np.float32)
    sample = _matrix(vectors.gather(rng.permutation(len(vectors))[:5000]), dimensions)
    points = projection @ ((sample - centroid) / radius).T.astype(np.float32)
    usual = np.cos(frequencies @ points + phases[:, None]).sum(axis=1) / max(len(sample), 1)
    # Clusters fit their own rows better than new ones, so they see only a fifth of the reference.
    regions = _clusters(points[:, : len(vectors) // 5], min(_REGIONS, bins - 1))
    sizes = np.bincount(_nearest(regions, points), minlength=len(regions) + 1)
    names = tuple(f"region {at + 1}" for at in range(len(regions)))
    region_bins = CategoryBins(names, sizes / max(len(sample), 1))
    centre = centroid.astype(np.float32)
    return EmbeddingSpace(
        position, centre, radius, projection, frequencies, phases, usual, regions, region_bins
    )


def _matrix(vectors: pl.Series, dimensions: int) -> Floats:
    if vectors.is_empty():
        return np.zeros((0, dimensions), np.float32)
    return vectors.explode().to_numpy().reshape(len(vectors), dimensions)


def _nearest(centres: Floats, points: Floats) -> Ints:
    nearest: Ints = np.argmin((centres**2).sum(axis=1)[:, None] - 2 * centres @ points, axis=0)
    return nearest


def _clusters(points: Floats, count: int) -> Floats:
    """A few rounds of k-means, from the first points, which are in random order."""
    if points.shape[1] < count:
        return np.zeros((1, _PROJECTED), np.float32)
    centres = points[:, :count].T
    for _ in range(8):
        members = (_nearest(centres, points) == np.arange(count)[:, None]).astype(np.float32)
        centres = (members @ points.T + centres) / (members.sum(axis=1, keepdims=True) + 1)
    return centres
