"""Runs the trained network of the forecast of harm with ONNX Runtime."""

from functools import cache

import numpy as np

from daews.arrays import Floats, Ints
from daews.encoders import onnx_loading
from daews.encoders.harm.daily_history import DailySequences

SHIPPED = "pretrained-harm.onnx"


class HarmWeights:
    def __init__(self, content: bytes) -> None:
        self.content, self.digest = content, onnx_loading.digest_of(content)
        self._session = onnx_loading.open_session(content, onnx_loading.load_runtime())

    def log_odds(self, sequences: DailySequences, windows: Ints, cohorts: Ints) -> Floats:
        """Returns the log odds of harm after each of these windows, in the cohort beside it."""
        size = onnx_loading.SAMPLES_AT_ONCE
        parts = (slice(first, first + size) for first in range(0, len(windows), size))
        batches = (sequences.horizons(windows[part], cohorts[part]) for part in parts)
        return np.concatenate([onnx_loading.run(self._session, batch)[0] for batch in batches])


@cache
def shipped() -> HarmWeights:
    return HarmWeights(onnx_loading.read_packaged_file(SHIPPED))
