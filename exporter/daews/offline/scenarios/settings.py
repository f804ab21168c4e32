"""The ranges from which each family of scenarios is drawn. Pairs are closed ranges; lengths count windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daews.offline.scenarios.events import DRIFT_KINDS, SHAPES, EventKind, Shape

Counts = tuple[int, int]
ValueRange = tuple[float, float]

# The faint patterns that can precede an event. Their names appear in events.json.
PRECURSORS = (
    "flicker",  # the change comes and goes, ever more often
    "unrest",  # the columns swing together, ever wider
    "foothold",  # the change is weak but steady, and in one cohort first
    "herald",  # another quantity moves first, such as the spread
)
FAULTS = ("missing", "stuck", "loss", "duplicates")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One family of scenarios. Its field names are part of an evaluation protocol's hash."""

    name: str
    # The background. Amplitudes are in standard deviations of a row's own noise.
    window_minutes: int
    reference_windows: int
    live_windows: int = 720
    budget_windows: int = 200  # for each false alert
    cohorts: Counts
    features: Counts
    rows: Counts  # for each cohort and window, on average
    label_chance: float = 0.6  # that the stream has predictions and labels
    embedding_chance: float = 0.4
    grounding_chance: float = 0.4
    cycle: ValueRange  # over the day
    shared_noise: ValueRange  # of a level that all cohorts share
    cohort_noise: ValueRange = (0.03, 0.1)
    window_memory: ValueRange  # autocorrelation of those levels
    row_memory: ValueRange
    tail: ValueRange  # degrees of freedom of Student's t
    # The events. One kind is drawn for each, so a repeat makes it likelier; none gives a stable stream.
    kinds: tuple[EventKind, ...] = (*DRIFT_KINDS, "transient", "fault", "false_precursor")
    shapes: tuple[Shape, ...] = SHAPES
    confined_chance: float = 0.3  # that a change of another shape than `subgroup` has one cohort too
    size: ValueRange  # in standard deviations of the column
    gap: Counts = (40, 80)  # quiet, before each event or its precursor
    duration: Counts  # at full size
    ramp: Counts  # of a gradual change
    ramp_power: ValueRange  # 1 is a straight line, and above it the start is slower
    period: Counts  # of a recurring change, which is on for half of each, three times
    precursor_chance: float = 0.5
    precursors: tuple[str, ...] = PRECURSORS
    lead: Counts  # of a precursor
    faintness: ValueRange = (0.25, 0.5)  # its height, as a share of the event's size
    horizon: int = 24  # how early a warning may be; no lead is longer


def draw_count(rng: np.random.Generator, span: Counts) -> int:
    return int(rng.integers(*span, endpoint=True))


def pick(rng: np.random.Generator, choices: Sequence[str]) -> str:
    return choices[int(rng.integers(len(choices)))]


# No range that both set overlaps, except `size`, so that held-out events are no easier or harder by design.
TRAINING = Settings(
    name="training",
    window_minutes=60,
    reference_windows=336,
    cohorts=(2, 4),
    features=(3, 5),
    rows=(20, 40),
    cycle=(0.0, 0.5),
    shared_noise=(0.02, 0.18),
    window_memory=(0.0, 0.65),
    row_memory=(0.0, 0.3),
    tail=(8, 40),
    size=(0.3, 1.2),
    duration=(16, 30),
    ramp=(20, 44),
    ramp_power=(0.8, 1.2),
    period=(10, 16),
    lead=(8, 16),
)
HELD_OUT = Settings(
    name="held-out",
    window_minutes=120,
    reference_windows=300,
    cohorts=(5, 6),
    features=(6, 7),
    rows=(41, 50),
    cycle=(0.55, 0.8),
    shared_noise=(0.19, 0.25),
    window_memory=(0.66, 0.8),
    row_memory=(0.31, 0.45),
    tail=(4, 7),
    size=(0.3, 1.2),
    duration=(31, 40),
    ramp=(45, 60),
    ramp_power=(1.25, 1.6),
    period=(17, 22),
    lead=(17, 22),
)
FAMILIES = {each.name: each for each in (TRAINING, HELD_OUT)}
