"""Stable streams keep the false-alert budget. benchmarks/budget.py measures the same at length."""

import pytest

from support.streams import HOUR, Stream, incidents_of, run, warnings_of

DAY = 24 * HOUR
STREAMS = {
    "independent": Stream(4, 3, 30, DAY),
    "correlated rows": Stream(4, 3, 30, DAY, row_memory=0.9),
    "correlated windows": Stream(4, 3, 30, DAY, window_memory=0.7),
    "daily cycle": Stream(4, 3, 30, 3 * HOUR, row_memory=0.5, daily=3),
}


@pytest.mark.parametrize(
    ("name", "timed"),
    [*((name, True) for name in STREAMS), ("correlated rows", False), ("daily cycle", False)],
)
def test_false_alerts_stay_within_the_budget(name, timed):
    stream, false, weak, allowed = STREAMS[name], 0, 0, 0.0
    for seed in range(4):
        reference, live = stream.split(168, 800, seed)
        history = run(stream.model(), reference if timed else reference.drop("t"), live)
        assert not incidents_of(history)
        assert history.calibration != "provisional"
        false, allowed = false + len(warnings_of(history)), allowed + 800 / history.budget_windows
        weak += len(history.episodes) - len(warnings_of(history))
    assert false <= allowed
    assert weak <= 10 * allowed


def test_a_looser_budget_gives_more_alerts():
    stream = STREAMS["independent"]
    reference, live = stream.split(300, 2000)
    loose, tight = (
        len(warnings_of(run(stream.model(false_alert_every=every), reference, live)))
        for every in ("50d", "500d")
    )
    assert tight <= 4
    assert 3 * max(tight, 1) <= loose <= 40


def test_a_short_reference_is_called_short():
    stream = STREAMS["independent"]
    history = run(stream.model(), *stream.split(30, 5))
    assert history.calibration == "short"
    assert any("at least 80 windows (80d)" in note for note in history.notes)
