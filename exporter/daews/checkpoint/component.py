"""The interface of everything that keeps state from one window to the next.

A component declares the axes of its arrays, as in `sums: Annotated[Floats, Axes(COHORT, SIGNAL)]`, and the
operations follow from that. They reach the components that it holds too, so no other code touches its arrays.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cache
from typing import Any, get_type_hints

import numpy as np
from numpy.typing import NDArray

from daews.arrays import Bools, Ints, widen
from daews.checkpoint.record import Storable


class Axis(Enum):
    COHORT = auto()
    COLUMN = auto()
    CHECK = auto()
    SIGNAL = auto()
    CONTRAST = auto()
    BIN = auto()
    CELL = auto()  # the signals, checks or boundaries, whichever a level belongs to
    OTHER = auto()  # no operation changes it


COHORT, COLUMN, CHECK, SIGNAL, CONTRAST, BIN, CELL, OTHER = Axis
# For each position along an axis, the position that it had before; -1 for a new one.
Remapping = Mapping[Axis, Ints]


class Axes:
    """An array's leading axes, and the value that stands for "nothing seen yet"."""

    def __init__(self, *axes: Axis, empty: float = 0) -> None:
        self.axes, self.empty = axes, empty

    def resized(self, array: NDArray[Any], cohorts: int) -> NDArray[Any]:
        return widen(array, cohorts, self.axes.index(COHORT), self.empty) if COHORT in self.axes else array

    def reset(self, array: NDArray[Any], cohorts: Bools) -> NDArray[Any]:
        if COHORT not in self.axes:
            return array
        array = self.resized(array, len(cohorts)).copy()  # results of earlier windows may share its memory
        np.moveaxis(array, self.axes.index(COHORT), 0)[np.flatnonzero(cohorts)] = self.empty
        return array

    def remapped(self, array: NDArray[Any], remapping: Remapping) -> NDArray[Any]:
        for position, axis in enumerate(self.axes):
            if axis in remapping:
                # Position -1 takes the empty entry that is added at the end.
                size = max(array.shape[position], int(remapping[axis].max(initial=-1)) + 1) + 1
                array = widen(array, size, position, self.empty).take(remapping[axis], position)
        return array


class Component(Storable):
    """`dump` and `load` come from Storable. Override an operation where Axes cannot describe the state."""

    def resize(self, cohorts: int) -> None:
        """Makes room for new cohorts, which start with nothing seen."""
        for name, axes in self._arrays().items():
            setattr(self, name, axes.resized(getattr(self, name), cohorts))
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

    @classmethod
    @cache
    def _arrays(cls) -> dict[str, Axes]:
        return {
            name: note
            for name, hint in get_type_hints(cls, include_extras=True).items()
            for note in getattr(hint, "__metadata__", ())
            if isinstance(note, Axes)
        }

    def _parts(self) -> Iterator["Component"]:
        for value in vars(self).values():
            held = (
                value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
            )
            yield from (each for each in held if isinstance(each, Component))


def matching_positions(old: Sequence[Hashable | None], new: Sequence[Hashable]) -> Ints:
    """One axis of a Remapping, from what each position stood for and stands for now."""
    old_positions = {key: position for position, key in enumerate(old)}
    return np.array([old_positions.get(key, -1) for key in new], np.int64)
