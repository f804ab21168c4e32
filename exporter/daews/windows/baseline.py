"""What every stage needs to know of the reference. Each stage's own part is beside that stage."""

from dataclasses import dataclass
from typing import Literal

from daews.windows.seasonality import Calendar
from daews.windows.summaries.basis import Basis

Calibration = Literal["calibrated", "short", "provisional", "no_reference"]


@dataclass(frozen=True, kw_only=True)
class WindowBaseline:
    basis: Basis
    calendar: Calendar
    calibration: Calibration
    windows: int  # that the reference gave
    budget: float  # windows per false alert
    learned_live: bool = False  # its calibration came from live windows, and not from the reference

    @property
    def has_reference(self) -> bool:
        return self.calibration != "no_reference"
