"""From a scrape to a notification, through real Prometheus and Alertmanager."""

import pytest

from daews.errors import InputError
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.stack.local import run_alertmanager, run_stack
from support.stack import eventually, scrape_target

pytestmark = pytest.mark.stack

LEADER = 'site="a\\b"\n{{ $value }} <é>'
WORDS = f"In {LEADER}, x is 91, above 85."


def crossed_in(cohorts: int, window: int) -> list[Sample]:
    samples = [Sample(catalog.WINDOWS_CLOSED, ("m",), window)]
    for number, cohort in enumerate([LEADER, *(f"site={n}" for n in range(49))]):
        samples.append(Sample(catalog.BOUNDARY_CROSSED, ("m", cohort), number < cohorts))
        if number < cohorts:
            samples.append(Sample(catalog.EPISODE_MEMBER, ("m", "e1", cohort, "boundary"), 4))
    if cohorts:
        samples.append(
            Sample(
                catalog.EPISODE_INFO,
                ("m", "e1", "drift", LEADER, "boundary", WORDS, "Act."),
                1,
            )
        )
        samples.append(Sample(catalog.EPISODE_SINCE, ("m", "e1"), 1_800_000_000.5))
    return samples


def test_an_episode_that_spreads_to_50_cohorts_and_outlasts_an_outage_is_sent_once(tmp_path):
    shown = crossed_in(1, window=1)
    with scrape_target(lambda: shown) as target, run_stack(tmp_path, [target], speedup=100) as stack:

        def got(receiver):
            return [each for each in stack.notifications if each.receiver == receiver]

        eventually(lambda: got("daews-critical-drift"), "the page")
        shown = crossed_in(50, window=2)
        eventually(lambda: len(stack.query("cohort:daews_level:max == 4")) == 50, "50 cohorts")
        shown = None
        (down, *_) = eventually(lambda: got("daews-monitor"), "word of the outage")
        assert down.labels["alertname"] == "DaewsSidecarDown"
        assert len(stack.query("cohort:daews_level:max == 4")) == 50
        assert [each.status for each in got("daews-critical-drift")] == ["firing"]
        shown = crossed_in(0, window=3)
        eventually(lambda: len(got("daews-critical-drift")) > 1, "the end")

    firing, resolved = got("daews-critical-drift")
    assert (firing.status, resolved.status) == ("firing", "resolved")
    for each in (firing, resolved):
        assert len(each.body["alerts"]) == 1
        assert each.labels == {
            "alertname": "DaewsCriticalDrift",
            "job": "daews",
            "model": "m",
            "episode": "e1",
            "cohort": LEADER,
            "severity": "critical",
            "daews_level": "4",
        }
        assert each.annotations["description"].startswith(WORDS)
        assert each.annotations["since"] == "2027-01-15 08:00:00 +0000 UTC"
        assert (each.annotations["diagnosis"], each.annotations["next_step"]) == ("boundary", "Act.")


def drifting(window: int, impact: str, notification: str = "", settled: bool = False) -> list[Sample]:
    words = "drift", "all", "covariate", "x rose.", "Look."
    return [
        Sample(catalog.WINDOWS_CLOSED, ("m",), window),
        Sample(catalog.EPISODE_MEMBER, ("m", "e1", "all", "segment"), 2),
        Sample(catalog.EPISODE_INFO, ("m", "e1", *words), 1),
        Sample(catalog.EPISODE_NOTIFICATION, ("m", "e1", impact, notification), 1),
        Sample(catalog.EPISODE_SINCE, ("m", "e1"), 1_800_000_000),
        *([Sample(catalog.EPISODE_SETTLED, ("m", "e1"), 1)] if settled else []),
    ]


def test_each_span_of_firing_is_one_notification_whose_end_is_no_recovery(tmp_path):
    shown = drifting(1, "unknown")
    with scrape_target(lambda: shown) as target, run_stack(tmp_path, [target], speedup=100) as stack:

        def sent():
            return {
                (each.labels.get("notification", "1"), each.status): each
                for each in stack.notifications[:]
                if each.receiver != "daews-monitor"
            }

        eventually(lambda: ("1", "firing") in sent(), "the first notification")
        shown = drifting(2, "unknown", "2")
        eventually(lambda: {("1", "resolved"), ("2", "firing")} <= sent().keys(), "its replacement")
        shown = drifting(3, "unknown", "2", settled=True)
        eventually(lambda: ("2", "resolved") in sent(), "word that it has settled")
        shown = drifting(4, "harmful", "3")
        eventually(lambda: ("3", "firing") in sent(), "the third notification")
        assert stack.query('count_over_time(ALERTS{alertname="DaewsWeakSignal"}[10m])') == []

    assert {key: each.annotations["description"] for key, each in sent().items()} == {
        ("1", "firing"): "x rose.",
        ("1", "resolved"): "Ended as replaced, not as recovered. x rose.",
        ("2", "firing"): "x rose.",
        ("2", "resolved"): "Ended as settled, not as recovered. The warning is still open. x rose.",
        ("3", "firing"): "x rose.",
    }
    assert len([each for each in stack.notifications if each.receiver != "daews-monitor"]) == 5
    assert len({each.body["groupKey"] for each in sent().values()}) == 3
    assert sent()["3", "firing"].annotations["summary"].endswith("(impact harmful, notification 3)")


def test_a_server_that_cannot_start_says_why(tmp_path):
    with (
        pytest.raises(InputError, match="undefined receiver"),
        run_alertmanager(tmp_path, {"route": {"receiver": "nobody"}}),
    ):
        pass
