"""Every array of a monitor's state declares its axes, so that resize, reset and remap reach it."""

from dataclasses import dataclass, is_dataclass
from typing import Annotated, get_args, get_origin, get_type_hints

import numpy as np

from daews.arrays import Floats
from daews.checkpoint.component import COHORT, DEVICE, NUMERIC_COLUMN, Axes, Component
from daews.monitor.arrivals import Arrivals
from daews.monitor.state import MonitorState
from daews.quality.devices import DeviceState


def undeclared(kind, path=None, reached=True):
    """The paths of the arrays under a type that the operations of Component would miss."""
    path = path or kind.__name__
    if get_origin(kind) is Annotated:
        declared = reached and any(isinstance(each, Axes) for each in kind.__metadata__)
        return [] if declared else undeclared(get_args(kind)[0], path, reached)
    if np.ndarray in (kind, get_origin(kind)) or kind is Floats:
        return [path]
    if not is_dataclass(kind):
        return [found for each in get_args(kind) for found in undeclared(each, path, reached)]
    if kind.__dataclass_params__.frozen:  # a value, which no window changes
        return []
    reached = reached and issubclass(kind, Component)
    if reached and {"resize", "reset", "remap"} <= vars(kind).keys():
        return []
    hints = get_type_hints(kind, include_extras=True)
    return [found for name, hint in hints.items() for found in undeclared(hint, f"{path}.{name}", reached)]


def test_every_array_of_the_state_declares_its_axes():
    assert undeclared(MonitorState) + undeclared(Arrivals) == []


def test_an_array_without_axes_or_outside_a_component_is_found():
    @dataclass
    class Declared(Component):
        sums: Annotated[Floats, Axes(COHORT)]

    @dataclass
    class Plain:
        hidden: Declared

    @dataclass
    class Stage(Component):
        declared: Declared | None
        forgotten: Floats
        listed: list[Floats]
        plain: dict[str, Plain]

    assert undeclared(Stage) == ["Stage.forgotten", "Stage.listed", "Stage.plain.hidden.sums"]


def test_a_remapped_copy_leaves_the_original_as_it_was():
    fleet = DeviceState.empty(splits=1, columns=2)
    fleet.grow(DEVICE, 3)
    fleet.cohorts[0] = [1, 2, 3]

    moved = fleet.remapped({COHORT: np.array([0, 3, 1]), DEVICE: np.array([2, 1, 0])})

    assert moved.cohorts.tolist() == [[1, 0, 2]]
    assert fleet.cohorts.tolist() == [[1, 2, 3]]


def test_the_past_moves_of_the_fleet_follow_their_columns_to_a_new_order():
    fleet = DeviceState.empty(splits=1, columns=2)
    fleet.past.add(end=10, move=np.array([1.0, 2.0]), max_age=100)

    swapped = fleet.remapped({NUMERIC_COLUMN: np.array([1, 0])})

    assert swapped.past.sizes.tolist() == [[2.0, 1.0]]
    assert fleet.past.sizes.tolist() == [[1.0, 2.0]]
