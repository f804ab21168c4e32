"""Reduces an embedding column to a fixed number of sums for each window, whatever its dimensions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.record import Storable
from daews.windows import tuning
from daews.windows.records import EmbeddingSpaceRecord
from daews.windows.summaries.bins import CategoryBins

_UPPER = np.triu_indices(tuning.RANK_DIMENSIONS)  # the entries of the covariance matrix that are summed
_ROWS_AT_ONCE = 2000
_MAX_SAMPLED_ROWS = 5000  # of the reference, for its kernel mean and its regions
# The number of terms for each row: a count, the projected point, its waves, and its products.
WIDTH = 1 + tuning.PROJECTED_DIMENSIONS + tuning.KERNEL_WAVES + len(_UPPER[0])


@dataclass(frozen=True)
class EmbeddedRows:
    """Some rows' vectors, projected. Rows run along the last axis, and unusable ones project to zero."""

    usable: Bools
    misshapen: Bools  # the row's vector has another length than the reference's
    distances: Floats  # from the reference's centroid, whose own rows are about 1 away
    projected: Floats


@dataclass(frozen=True)
class EmbeddingGeometry:
    """The position and shape of the vectors of each window and cohort."""

    rows: Floats
    centroid: Floats  # [..., projected dimension]
    waves: Floats  # [..., wave]: the kernel mean, less the reference's
    concentration: Floats  # the inverse of the effective rank


@dataclass(frozen=True)
class EmbeddingSpace(Storable, record=EmbeddingSpaceRecord):
    """The maps that the reference fixes for one embedding column.

    The projections are random, so that no direction is fitted to the reference's noise.
    """

    column: int  # the position among the model's columns
    centroid: Floats  # empty without a reference
    radius: float  # the root mean square distance of the reference's vectors from the centroid
    projection: Floats  # [projected dimension, dimension]
    frequencies: Floats  # [wave, projected dimension]: of the random Fourier features of a Gaussian kernel
    phases: Floats  # [wave]
    usual_waves: Floats  # [wave]: the reference's kernel mean
    regions: Floats  # [region, projected dimension]: centres of clusters
    region_bins: CategoryBins

    def read(self, column: pl.Series) -> EmbeddedRows:
        """Centres, scales and projects a column of vectors."""
        present = column.is_not_null().to_numpy()
        projected = np.zeros((tuning.PROJECTED_DIMENSIONS, len(column)), np.float32)
        if not len(self.centroid):
            # Without a reference only flat lines are looked for, and a vector's sum shows those.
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
        """Returns each row's region, or the bin `unusable`."""
        return np.where(embedded.usable, _nearest(self.regions, embedded.projected), unusable)

    def terms(self, embedded: EmbeddedRows, order: Ints) -> Floats:
        """Returns the terms whose sums `geometry` reads, as [term, row], for the rows in `order`."""
        usable = embedded.usable[order]
        points = embedded.projected.take(order, axis=1)
        waves = np.cos(self.frequencies @ points + self.phases[:, None]) * usable
        return np.concatenate([usable[None], points, waves, points[_UPPER[0]] * points[_UPPER[1]]])

    def geometry(self, sums: Floats) -> EmbeddingGeometry:
        rows = sums[..., 0]
        means = sums[..., 1:] / np.maximum(rows, 1)[..., None]
        centroid, waves, products = np.split(
            means, [tuning.PROJECTED_DIMENSIONS, tuning.PROJECTED_DIMENSIONS + tuning.KERNEL_WAVES], axis=-1
        )
        covariance = products - centroid[..., _UPPER[0]] * centroid[..., _UPPER[1]]
        diagonal = _UPPER[0] == _UPPER[1]
        trace = covariance[..., diagonal].sum(axis=-1)
        squares = covariance**2 @ np.where(diagonal, 1, 2).astype(np.float32)
        # Few rows look concentrated by chance, so that part is taken off. Identical rows have rank 1.
        concentration = ratio(squares, trace**2 * (trace > 1e-5), 1.0) - 1 / np.maximum(rows - 1, 1)
        return EmbeddingGeometry(
            rows, centroid, waves - self.usual_waves, concentration.clip(1 / tuning.RANK_DIMENSIONS, 1)
        )


def mmd(gaps: Floats) -> Floats:
    """Returns the maximum mean discrepancy, given the difference between two kernel means."""
    distance: Floats = np.sqrt(2 * (gaps**2).mean(axis=-1))
    return distance


def fit_space(position: int, column: pl.Series, bins: int, region: str = "region") -> EmbeddingSpace:
    """Fits a space to the reference's vectors of the most common length. `region` names its clusters."""
    lengths = column.list.len().drop_nulls()
    dimensions = int(lengths.mode().sort()[0]) if len(lengths) else 0
    vectors = column.filter(column.list.len() == dimensions)
    centroid = np.zeros(dimensions)
    mean_square = 0.0
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        part = _matrix(vectors.slice(first, _ROWS_AT_ONCE), dimensions).astype(np.float64)
        centroid = centroid + part.sum(axis=0) / len(vectors)
        mean_square = mean_square + (part**2).sum() / len(vectors)
    variance = max(mean_square - float(centroid @ centroid), 1e-10 * mean_square)
    radius = float(np.sqrt(variance) or 1)

    rng = np.random.default_rng(0)
    projection = rng.standard_normal((tuning.PROJECTED_DIMENSIONS, dimensions), np.float32) / np.float32(
        np.sqrt(tuning.PROJECTED_DIMENSIONS)
    )
    frequencies = tuning.KERNEL_FREQUENCY * rng.standard_normal(
        (tuning.KERNEL_WAVES, tuning.PROJECTED_DIMENSIONS), np.float32
    )
    phases = rng.uniform(0, 2 * np.pi, tuning.KERNEL_WAVES).astype(np.float32)
    sample = _matrix(vectors.gather(rng.permutation(len(vectors))[:_MAX_SAMPLED_ROWS]), dimensions)
    points = projection @ ((sample - centroid) / radius).T.astype(np.float32)
    usual = np.cos(frequencies @ points + phases[:, None]).sum(axis=1) / max(len(sample), 1)
    clustered = points[:, : len(vectors) // tuning.ROWS_PER_CLUSTERED_ROW]
    regions = _clusters(clustered, min(tuning.MAX_REGIONS, bins - 1))
    sizes = np.bincount(_nearest(regions, points), minlength=len(regions) + 1)
    names = tuple(f"{region} {index + 1}" for index in range(len(regions)))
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
    """Returns centres from a few rounds of k-means. It starts at the first points, whose order is random."""
    if points.shape[1] < count:
        return np.zeros((1, tuning.PROJECTED_DIMENSIONS), np.float32)
    centres = points[:, :count].T
    for _ in range(tuning.K_MEANS_ROUNDS):
        members = (_nearest(centres, points) == np.arange(count)[:, None]).astype(np.float32)
        centres = (members @ points.T + centres) / (members.sum(axis=1, keepdims=True) + 1)
    return centres
