"""A simulated fleet of pumps, with a model of their power. The same seed and calls give the same rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.config.durations import SECOND

DEVICES = 96
RATE = 5  # readings a second from each device
FIRMWARES = ("2.2", "2.3", "2.4")
GATEWAYS = ("north", "east", "south", "west")

WARMING, WARMEST = 0.1, 3.0  # degrees
BROKEN_GATEWAY, KILOPASCALS_PER_BAR = "east", 100
HARMED_FIRMWARE, EXTRA_POWER = "2.4", 1.5  # kilowatts

_WEATHER_MEMORY = 0.8  # the weather's autocorrelation from one second to the next
_WEATHER_STEP = 0.6  # with that memory, this gives the weather a standard deviation of 1
_DEVICE_BIAS = 0.4  # in standard deviations of a reading's noise


@dataclass(frozen=True)
class Conditions:
    warming: bool = False  # the temperature rises by WARMING a second, up to WARMEST, and stays there
    wrong_unit: bool = False  # BROKEN_GATEWAY sends the pressure in kilopascals, and not in bar
    overload: bool = False  # pumps on HARMED_FIRMWARE draw EXTRA_POWER, which no input shows


class Fleet:
    """The sensors. Each has its own bias and all share the weather, so rows are far from independent."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._weather = self._warmth = 0.0
        self._bias = self._random.normal(size=(3, DEVICES, 1))
        self._phase = self._random.integers(SECOND // RATE, size=(DEVICES, 1))
        numbers = np.arange(DEVICES).repeat(RATE)
        # The two counts share no factor, so every gateway carries every firmware.
        self._senders = pl.DataFrame(
            {
                "device": [f"pump-{number:02}" for number in numbers],
                "firmware": np.take(FIRMWARES, numbers, mode="wrap"),
                "gateway": np.take(GATEWAYS, numbers, mode="wrap"),
            }
        )

    def second(self, start: int, conditions: Conditions) -> pl.DataFrame:
        """Returns the rows that arrive for the second that begins at `start`, in epoch seconds."""
        random, senders = self._random, self._senders
        self._weather = _WEATHER_MEMORY * self._weather + random.normal(scale=_WEATHER_STEP)
        heat, shake, push = (_DEVICE_BIAS * self._bias + random.normal(size=(3, DEVICES, RATE))).reshape(
            3, -1
        )
        micros = start * SECOND + self._phase + np.arange(RATE) * (SECOND // RATE)
        self._warmth = min(self._warmth + WARMING * conditions.warming, WARMEST)
        wrong_unit = conditions.wrong_unit & (senders["gateway"] == BROKEN_GATEWAY).to_numpy()
        overloaded = conditions.overload & (senders["firmware"] == HARMED_FIRMWARE).to_numpy()
        vibration = 2.5 * np.exp(0.15 * shake)
        predicted_power = 10 + 4 * vibration
        rows = senders.with_columns(
            timestamp=pl.Series(micros.ravel()).cast(pl.Datetime("us", "UTC")),
            temperature=41 + self._warmth + 0.5 * self._weather + 2 * heat,
            vibration=vibration,
            pressure=(6 + 0.3 * push + 0.1 * heat) * np.where(wrong_unit, KILOPASCALS_PER_BAR, 1),
            predicted_power=predicted_power,
            power=predicted_power + random.normal(scale=0.5, size=len(senders)) + EXTRA_POWER * overloaded,
        )
        return rows.sort("timestamp")

    def history(self, until: int, seconds: int) -> pl.DataFrame:
        """Returns healthy rows for a reference."""
        return pl.concat(self.second(start, Conditions()) for start in range(until - seconds, until))
