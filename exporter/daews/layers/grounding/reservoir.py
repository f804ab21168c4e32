"""A fair sample of the answers that wait to be scored."""

import numpy as np
import polars as pl

from daews.layers.grounding.answers import ROW

MOST_ANSWERS = 2000
_RANDOM_KEY = "daews.lot"


class Reservoir:
    """Each answer gets a random key, and the lowest stay. Its text and its length play no part."""

    def __init__(self, size: int = MOST_ANSWERS, seed: int | None = None) -> None:
        self._size, self._rng = size, np.random.default_rng(seed)
        self._parts: list[pl.DataFrame] = []
        self._held = self._offered = 0
        self.waiting_since: int | None = None

    @property
    def offered(self) -> int:
        """How many answers have come since the last draw."""
        return self._offered

    def offer(self, answers: pl.DataFrame, arrived_at: int) -> None:
        if answers.is_empty():
            return
        order = np.arange(len(answers)) + self._offered
        self._parts.append(
            answers.with_columns(
                pl.Series(ROW, order), pl.Series(_RANDOM_KEY, self._rng.random(len(answers)))
            )
        )
        self._held += len(answers)
        self._offered += len(answers)
        self.waiting_since = min(self.waiting_since or arrived_at, arrived_at)
        if self._held > 1.25 * self._size:
            # A selection would keep the whole buffers of its text alive; new columns let them go.
            lowest = self._lowest()
            self._parts = [pl.DataFrame(lowest.to_dict(as_series=False), lowest.schema)]
            self._held = self._size

    def draw(self) -> tuple[pl.DataFrame, int]:
        """Empties it. Returns the sample shuffled, with ROW as the order of arrival, and how many came."""
        drawn = self._lowest(), self._offered
        self._parts, self._held, self._offered, self.waiting_since = [], 0, 0, None
        return drawn

    def _lowest(self) -> pl.DataFrame:
        return pl.concat(self._parts).sort(_RANDOM_KEY).head(self._size)
