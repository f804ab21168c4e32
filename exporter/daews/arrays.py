"""Array types and the few operations that every statistical stage needs."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = TypeVar("Arrays")
Array = TypeVar("Array", bound=NDArray[Any])


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where the divisor is not positive."""
    divisor = np.asarray(bottom)
    usable = divisor > 0
    return np.where(usable, np.asarray(top) / np.where(usable, divisor, 1), otherwise)


def shares(counts: Floats) -> Floats:
    """Counts along the last axis as parts of their sum; all zero where there are none."""
    return cast(Floats, counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-9))


def logistic(odds: Floats) -> Floats:
    """From log odds to a probability. SciPy's would cost every sidecar 18 MiB to import."""
    return cast(Floats, 1 / (1 + np.exp(-np.maximum(odds, -80))))


def mean_where(values: Floats, known: Bools) -> Floats:
    """The mean of the known values along the first axis; zero where there are none."""
    return cast(Floats, (values * known).sum(axis=0) / np.maximum(known.sum(axis=0, dtype=np.float32), 1))


def quantile_where(values: Floats, known: Bools, level: float, axis: int = 0) -> Floats:
    """A quantile of the known values along an axis, which is kept; zero where there are none."""
    ordered = np.sort(np.where(known, values, np.inf), axis=axis)
    position = np.maximum(known.sum(axis=axis, keepdims=True) - 1, 0) * level
    low, high = (np.take_along_axis(ordered, at(position).astype(int), axis) for at in (np.floor, np.ceil))
    return cast(Floats, np.nan_to_num((low + high) / 2, posinf=0))


def widen(array: Array, size: int, axis: int = 0, fill: float = 0) -> Array:
    """Returns the array, lengthened to `size` along an axis. For state, Component.resize does this."""
    if array.shape[axis] >= size:
        return array
    padding = [(0, 0)] * array.ndim
    padding[axis] = (0, size - array.shape[axis])
    return cast(Array, np.pad(array, padding, constant_values=fill))


def smooth(values: Floats, known: Bools, start: Floats, memory: float | Floats) -> Floats:
    """The exponentially weighted mean after each window along the first axis; unknown ones change nothing."""
    gain = np.asarray(1 - memory, np.float32) * known
    out = np.empty(values.shape, start.dtype)
    for window in range(len(values)):
        start = out[window] = start + gain[window] * (values[window] - start)
    return out


def pick(values: Array, index: Ints, axis: int = -1) -> Array:
    """One element along an axis, chosen by an index that has the shape of the other axes."""
    return cast(Array, np.take_along_axis(values, np.expand_dims(index, axis), axis).squeeze(axis))


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))


def stable_order(keys: Ints) -> Ints:
    """The order that sorts keys of zero or more. In the narrowest type, NumPy sorts them by radix."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def marked_cells(marks: Bools) -> tuple[Ints, Ints]:
    """As `np.nonzero` of a matrix, which takes twenty times as long where few cells are marked."""
    return np.divmod(np.flatnonzero(marks), marks.shape[1])


def find_sorted(ordered: Ints, keys: Ints) -> tuple[Ints, Bools]:
    """Where each key is in a sorted array, and whether it is there."""
    at = np.searchsorted(ordered, keys)
    return at, ordered.take(at, mode="clip") == keys if len(ordered) else np.zeros(len(keys), bool)


def concatenated(parts: list[Arrays], axis: int = 0) -> Arrays:
    """Arrays, or nested dataclasses and tuples of arrays, joined along an axis."""
    first: Any = parts[0]
    if isinstance(first, np.ndarray):
        return cast(Arrays, np.concatenate(cast(Any, parts), axis=axis))
    if isinstance(first, tuple):
        return cast(Arrays, tuple(concatenated(list(each), axis) for each in zip(*parts, strict=True)))
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*(concatenated(list(column), axis) for column in columns))


def any_along(mask: Bools, axis: int) -> Bools:
    return cast(Bools, mask.any(axis=axis))
