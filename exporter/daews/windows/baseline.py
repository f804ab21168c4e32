"""The part of a baseline that every stage needs. Each stage keeps its own part in its package."""

from dataclasses import dataclass
from typing import Literal

from daews.windows.seasonality import Calendar
from daews.windows.summaries.basis import Basis

Calibration = Literal["calibrated", "short", "provisional", "no_reference"]


@dataclass(frozen=True, kw_only=True)
class WindowBaseline:
    """How rows become summaries, which cycles they have, and how well the reference calibrated the model."""

    basis: Basis
    calendar: Calendar
    calibration: Calibration
    windows: int  # the number of the reference's windows
    budget: float  # windows per false alert
    learned_live: bool = False  # its calibration came from live windows, and not from the reference

    @property
    def has_reference(self) -> bool:
        return self.calibration != "no_reference"
