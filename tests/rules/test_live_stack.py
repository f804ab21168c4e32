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
            Sample(catalog.EPISODE_INFO, ("m", "e1", "drift", LEADER, "boundary", WORDS, "Act."), 1)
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


def test_a_server_that_cannot_start_says_why(tmp_path):
    with (
        pytest.raises(InputError, match="undefined receiver"),
        run_alertmanager(tmp_path, {"route": {"receiver": "nobody"}}),
    ):
        pass
