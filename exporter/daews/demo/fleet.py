"""A simulated fleet of pump sensors. The same seed and the same calls give the same rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.config.durations import SECOND

DEVICES = 96
RATE = 5  # readings a second from each device
FIRMWARES = ("2.2", "2.3", "2.4")
GATEWAYS = ("north", "east", "south", "west")

DRIFTING_FIRMWARE, VIBRATION_GAIN = "2.4", 1.2
LOSSY_GATEWAY, LOSS = "east", 0.6

_WEATHER_MEMORY = 0.8  # per second


@dataclass(frozen=True)
class Faults:
    drift: bool = False  # DRIFTING_FIRMWARE reads vibration too high by VIBRATION_GAIN
    loss: bool = False  # LOSSY_GATEWAY drops the share LOSS of its packets


class Fleet:
    """Each device has its own bias and all share the weather, so rows are far from independent."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._weather = 0.0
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

    def second(self, start: int, faults: Faults) -> pl.DataFrame:
        """The rows that get through, of the second that begins at `start` (epoch seconds)."""
        random, senders = self._random, self._senders
        self._weather = _WEATHER_MEMORY * self._weather + random.normal(scale=0.6)
        heat, shake, push = (0.4 * self._bias + random.normal(size=(3, DEVICES, RATE))).reshape(3, -1)
        drifting = faults.drift & (senders["firmware"] == DRIFTING_FIRMWARE).to_numpy()
        lossy = faults.loss & (senders["gateway"] == LOSSY_GATEWAY).to_numpy()
        micros = start * SECOND + self._phase + np.arange(RATE) * (SECOND // RATE)
        rows = senders.with_columns(
            timestamp=pl.Series(micros.ravel()).cast(pl.Datetime("us", "UTC")),
            temperature=41 + 0.5 * self._weather + 2 * heat,
            vibration=2.5 * np.exp(0.15 * shake) * np.where(drifting, VIBRATION_GAIN, 1),
            pressure=6 + 0.3 * push + 0.1 * heat,
        )
        return rows.filter(random.random(len(rows)) >= LOSS * lossy).sort("timestamp")

    def history(self, until: int, seconds: int) -> pl.DataFrame:
        """Healthy rows, for a reference."""
        return pl.concat(self.second(start, Faults()) for start in range(until - seconds, until))
