"""A simulated fleet of pump sensors. The same seed and the same calls give the same rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import yaml

from daews.config.durations import SECOND
from daews.config.schema import Config
from daews.demo.sidecar import CONFIG
from daews.offline.scenarios.changes import Change, apply
from daews.offline.scenarios.effects import EffectContext

DEVICES = 96
RATE = 5  # readings a second from each device
FIRMWARES = ("2.2", "2.3", "2.4")
GATEWAYS = ("north", "east", "south", "west")

DRIFTING_FIRMWARE, VIBRATION_GAIN = "2.4", 1.2
LOSSY_GATEWAY, LOSS = "east", 0.6

_WEATHER_MEMORY = 0.8  # the weather's autocorrelation from one second to the next
_WEATHER_STEP = 0.6  # with that memory, this gives the weather a standard deviation of 1
_DEVICE_BIAS = 0.4  # in standard deviations of a reading's noise


@dataclass(frozen=True)
class Faults:
    drift: bool = False  # DRIFTING_FIRMWARE reads vibration too high by VIBRATION_GAIN
    loss: bool = False  # LOSSY_GATEWAY drops the share LOSS of its packets

    def changes(self, start: int) -> list[Change]:
        """Returns the changes that the scenario generator applies during the second from `start`."""
        gain, loss = np.array([VIBRATION_GAIN - 1]), np.array([LOSS])
        drift = Change("gain", ("vibration",), f"firmware={DRIFTING_FIRMWARE}", start, SECOND, gain)
        lossy = Change("loss", (), f"gateway={LOSSY_GATEWAY}", start, SECOND, loss)
        return [change for change, active in ((drift, self.drift), (lossy, self.loss)) if active]


class Fleet:
    """The sensors. Each has its own bias and all share the weather, so rows are far from independent."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        (self._model,) = Config(**yaml.safe_load(CONFIG)).models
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
        """Returns the rows that arrive for the second that begins at `start`, in epoch seconds."""
        random, senders = self._random, self._senders
        self._weather = _WEATHER_MEMORY * self._weather + random.normal(scale=_WEATHER_STEP)
        heat, shake, push = (_DEVICE_BIAS * self._bias + random.normal(size=(3, DEVICES, RATE))).reshape(
            3, -1
        )
        micros = start * SECOND + self._phase + np.arange(RATE) * (SECOND // RATE)
        rows = senders.with_columns(
            timestamp=pl.Series(micros.ravel()).cast(pl.Datetime("us", "UTC")),
            temperature=41 + 0.5 * self._weather + 2 * heat,
            vibration=2.5 * np.exp(0.15 * shake),
            pressure=6 + 0.3 * push + 0.1 * heat,
        )
        rows = rows.sort("timestamp")
        return apply(rows, faults.changes(start * SECOND), EffectContext(self._model, rows, random))

    def history(self, until: int, seconds: int) -> pl.DataFrame:
        """Returns healthy rows for a reference."""
        return pl.concat(self.second(start, Faults()) for start in range(until - seconds, until))
