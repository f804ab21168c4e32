"""How the terminal and the report give firing, impact and segments."""

from datetime import timedelta

from daews.episodes.episode import Impact
from daews.notifications.policy import as_shown
from daews.plots.marks import episode_marks
from daews.report.page import render_report
from daews.report.terminal import terminal_lines
from support.replayed import episode, outcome


def test_each_span_of_firing_is_a_notification():
    first = episode(20, "all")
    times = [first.raised_at + timedelta(hours=hours) for hours in (0, 2, 5, 8)]
    impact = Impact(
        verdict="harmful", basis="measured", measure="MAE", loss=3, reference_loss=2, importance={"temp": 0.4}
    )
    firing = {"firing": [times[:2], times[2:]], "fired_because": "grew"}
    twice = first.model_copy(update=firing | {"impact": impact, "segment": ["carrier=DL"]})
    never = as_shown(episode(60, "all").model_copy(update={"firing": []}))
    result = outcome(100, [], [twice, never])

    terminal = "\n".join(line for line, _ in terminal_lines(result))
    assert "1 drift alert, 0 data-quality incidents, 0 weak signals" in terminal
    assert "2 notifications would have been sent. 1 movement did not fire." in terminal
    firing = [(mark.start, mark.end) for mark in episode_marks(twice, 0, None) if mark.style == "l2"]
    assert sum(firing, ()) == tuple(time.timestamp() for time in times)
    for text in (terminal, render_report([result], "x.csv")):
        for part in ("because it has grown", "it settled", "harmful (measured", "temp 40%", "carrier=DL"):
            assert part in text
