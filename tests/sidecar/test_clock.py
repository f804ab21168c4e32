"""The host's clock is not ours to set, so these tests move the readings."""

from types import SimpleNamespace

import pytest

from daews.config.durations import HOUR, SECOND
from daews.runtime import clock

START = 100 * HOUR


@pytest.mark.parametrize(
    ("elapsed", "step", "expected"),
    [
        (SECOND, 1000, []),
        (SECOND, HOUR, [clock.ClockStep(HOUR, START + HOUR + SECOND)]),
        (SECOND, -HOUR, [clock.ClockStep(-HOUR, START - HOUR + SECOND)]),
        (HOUR, 0, [clock.Stall(START, START + HOUR)]),
    ],
)
def test_a_step_of_the_clock_is_told_from_a_stall_of_the_process(monkeypatch, elapsed, step, expected):
    def show(wall: int, steady: int) -> None:
        readings = SimpleNamespace(time_ns=lambda: wall * 1000, monotonic_ns=lambda: steady * 1000)
        monkeypatch.setattr(clock, "time", readings)

    show(START, 0)
    ticker = clock.Ticker()
    show(START + elapsed + step, elapsed)
    assert ticker.tick() == (START + elapsed + step, expected)
    assert ticker.tick()[1] == []
