"""The interface of everything that keeps state from one window to the next.

A component declares the axes of its arrays, as in `sums: Annotated[Floats, Axes(COHORT, SIGNAL)]`, and the
operations follow from that. They reach the components that it holds too, so no other code changes its arrays.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from enum import Enum, auto
from functools import cache
from typing import Any, Self, get_type_hints

import numpy as np
from numpy.typing import NDArray

from daews.arrays import Bools, Ints, widen
from daews.checkpoint.record import Storable


class Axis(Enum):
    """What the positions along one axis of an array stand for."""

    COHORT = auto()
    SPLIT = auto()
    DEVICE = auto()
    COLUMN = auto()
    NUMERIC_COLUMN = auto()
    CHECK = auto()
    SIGNAL = auto()
    CONTRAST = auto()  # the contrasts of all signals
    COLUMN_CONTRAST = auto()  # the contrasts of one column
    BIN = auto()
    CELL = auto()  # the signals, checks or boundaries, whichever a level belongs to
    LAG = auto()  # the recent windows that persistence counts
    SMOOTHED_LAG = auto()  # the recent windows that hysteresis looks at
    SLOT = auto()  # the times of the week that have a volume of their own
    OTHER = auto()  # no operation changes this axis


COHORT = Axis.COHORT
SPLIT = Axis.SPLIT
DEVICE = Axis.DEVICE
COLUMN = Axis.COLUMN
NUMERIC_COLUMN = Axis.NUMERIC_COLUMN
CHECK = Axis.CHECK
SIGNAL = Axis.SIGNAL
CONTRAST = Axis.CONTRAST
COLUMN_CONTRAST = Axis.COLUMN_CONTRAST
BIN = Axis.BIN
CELL = Axis.CELL
LAG = Axis.LAG
SMOOTHED_LAG = Axis.SMOOTHED_LAG
SLOT = Axis.SLOT
OTHER = Axis.OTHER

# For each position along an axis, the position that it had before; -1 for a new one.
Remapping = Mapping[Axis, Ints]


class Axes:
    """An array's leading axes, and the value that stands for "nothing seen yet"."""

    def __init__(self, *axes: Axis, empty: float = 0) -> None:
        self.axes = axes
        self.empty = empty

    def grown(self, array: NDArray[Any], axis: Axis, size: int) -> NDArray[Any]:
        if axis not in self.axes:
            return array
        return widen(array, size, self.axes.index(axis), self.empty)

    def resized(self, array: NDArray[Any], cohorts: int) -> NDArray[Any]:
        return self.grown(array, COHORT, cohorts)

    def reset(self, array: NDArray[Any], cohorts: Bools) -> NDArray[Any]:
        if COHORT not in self.axes:
            return array
        array = self.resized(array, len(cohorts)).copy()  # results of earlier windows may share its memory
        np.moveaxis(array, self.axes.index(COHORT), 0)[np.flatnonzero(cohorts)] = self.empty
        return array

    def remapped(self, array: NDArray[Any], remapping: Remapping) -> NDArray[Any]:
        for dimension, axis in enumerate(self.axes):
            if axis in remapping:
                array = self._moved(array, dimension, remapping[axis])
        return array

    def _moved(self, array: NDArray[Any], dimension: int, old_positions: Ints) -> NDArray[Any]:
        """A position that is new, or that the array has not grown to yet, starts empty."""
        known = (old_positions >= 0) & (old_positions < array.shape[dimension])
        shape = list(array.shape)
        shape[dimension] = len(old_positions)
        moved = np.full(shape, self.empty, array.dtype)
        moved.swapaxes(0, dimension)[known] = array.swapaxes(0, dimension)[old_positions[known]]
        return moved


class Component(Storable):
    """State that can be resized, reset, remapped, dumped and loaded. The last two come from Storable.

    A component overrides an operation where Axes cannot describe its state.
    """

    def resize(self, cohorts: int) -> None:
        """Makes room for new cohorts, which start with nothing seen."""
        self.grow(COHORT, cohorts)
        for part in self._parts():
            part.resize(cohorts)

    def reset(self, cohorts: Bools) -> None:
        """Forgets all that is known of these cohorts, so that others can take their positions."""
        for name, axes in self._arrays().items():
            setattr(self, name, axes.reset(getattr(self, name), cohorts))
        for part in self._parts():
            part.reset(cohorts)

    def remap(self, remapping: Remapping) -> None:
        """Moves the state to the positions that a new config or reference gives it."""
        for name, axes in self._arrays().items():
            setattr(self, name, axes.remapped(getattr(self, name), remapping))
        for part in self._parts():
            part.remap(remapping)

    def remapped(self, remapping: Remapping) -> Self:
        """Returns a remapped copy. It shares with this component the arrays that did not have to move."""
        copied: Self = _copy_components(self)
        copied.remap(remapping)
        return copied

    def grow(self, axis: Axis, size: int) -> None:
        """Lengthens this component's own arrays along any axis, and leaves the components that it holds."""
        for name, axes in self._arrays().items():
            setattr(self, name, axes.grown(getattr(self, name), axis, size))

    @classmethod
    @cache
    def _arrays(cls) -> dict[str, Axes]:
        """The declared axes, by the name of the field."""
        return {
            name: annotation
            for name, hint in get_type_hints(cls, include_extras=True).items()
            for annotation in getattr(hint, "__metadata__", ())
            if isinstance(annotation, Axes)
        }

    def _parts(self) -> Iterator["Component"]:
        """The components that this one holds, directly or in a list or a dict."""
        for value in vars(self).values():
            if isinstance(value, Component):
                yield value
            elif isinstance(value, list):
                yield from (item for item in value if isinstance(item, Component))
            elif isinstance(value, dict):
                yield from (item for item in value.values() if isinstance(item, Component))


def _copy_components(value: Any) -> Any:
    """Copies components and their containers, but no array."""
    if isinstance(value, list):
        return [_copy_components(item) for item in value]
    if isinstance(value, dict):
        return {key: _copy_components(item) for key, item in value.items()}
    if not isinstance(value, Component):
        return value
    copied = copy(value)
    vars(copied).update(_copy_components(vars(value)))
    return copied


def matching_positions(old: Sequence[Hashable | None], new: Sequence[Hashable]) -> Ints:
    """Returns one axis of a Remapping, from what each position stood for and stands for now."""
    old_positions = {key: position for position, key in enumerate(old)}
    return np.array([old_positions.get(key, -1) for key in new], np.int64)


def renumbering(old_positions: Ints) -> dict[int, int]:
    """Turns one axis of a Remapping around: the new position of each old one that is kept."""
    return {old: new for new, old in enumerate(old_positions.tolist()) if old >= 0}
