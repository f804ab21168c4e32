"""The window that `daews init` chooses for a short reference."""

import numpy as np
import pytest

from daews.config.durations import MINUTE, SECOND
from daews.config_inference.window_size import choose_window


@pytest.mark.parametrize(
    ("rows", "interval", "lost_share", "window"),
    [
        (400, SECOND, 0, "10s"),
        (400, SECOND, 0.05, "15s"),
        (200, SECOND, 0, "10s"),
        (30, SECOND, 0, "10s"),
        (400, 2 * SECOND, 0, "30s"),
        (400, 10 * MINUTE, 0, "2h"),
    ],
)
def test_a_short_reference_is_cut_into_as_many_windows_as_can_be_scored(rows, interval, lost_share, window):
    times = np.flatnonzero(np.random.default_rng(0).random(2 * rows) >= lost_share)[:rows] * interval
    assert str(choose_window(times, rows, []).size) == window
