"""Each metric against a case that is small enough to work out here. A window lasts one unit of time."""

from dataclasses import replace

import numpy as np
import pytest

from daews.encoders.classes import CLASSES
from daews.episodes.episode import instant
from daews.offline.evaluation.block_sample import BlockSample
from daews.offline.evaluation.bootstrap import Blocks, difference
from daews.offline.evaluation.detection import delay, detection_metrics
from daews.offline.evaluation.matching import Alert, alerts_from, match
from daews.offline.evaluation.probability import Forecasts, probability_metrics
from daews.offline.evaluation.trial import Trial
from daews.offline.scenarios.background import autocorrelated_noise
from daews.offline.scenarios.events import Event

HOUR = 3_600_000_000


def event(onset, end, precursor=None, **more):
    began = precursor and instant(precursor * HOUR)
    return Event(onset=instant(onset * HOUR), end=instant(end * HOUR), precursor=began, **more)


def alert(at, cohort="all"):
    return Alert(at * HOUR, (cohort,))


def trial(windows, events, alerts=(), horizon=5, **more):
    edges = np.arange(windows + 1) * HOUR
    return Trial(
        events=events, alerts=alerts, horizon=horizon * HOUR, starts=edges[:-1], ends=edges[1:], **more
    )


def values(figures):
    return {name: each.value for name, each in figures.items() if each.value is not None}


def column(*numbers):
    return np.array(numbers)[:, None]


STORY = trial(
    200,
    [
        event(20, 30, precursor=16, kind="covariate", shape="gradual"),
        event(60, 70, kind="concept", shape="subgroup", cohorts=["site=a"]),
        event(100, 110, kind="covariate", shape="subgroup", cohorts=["site=b"]),
        event(140, 142, kind="transient"),
        event(160, 165, kind="fault"),
    ],
    [
        alert(17),  # detects the first, 3 early
        alert(25),  # a duplicate
        alert(45, "site=a"),  # false, in stable time
        alert(67, "site=a"),  # detects the second, 7 late
        alert(105, "site=a"),  # false: the third is in another cohort, and is missed
        alert(143),  # false, after the transient
    ],
    cohorts=("all", "site=a", "site=b"),
    incidents=[alert(162)],
)


def test_the_metrics_of_events():
    found = detection_metrics(BlockSample([STORY]))
    # Not stable are the windows that end at 15-35, 55-75, 95-115, 140-147 and 160-170.
    stable = 200 - 3 * 21 - 8 - 11
    # Each site is within 5 of its own drift or the whole model's for 2 x 15 windows.
    rate_of_a = 2 / 170 * 1000
    assert values(
        {name: each for name, each in found.items() if not isinstance(each, dict)}
    ) == pytest.approx(
        {
            "precision": 2 / 5,
            "recall": 2 / 3,
            "delay": (-3 + 7) / 2,
            "delay_with_misses": 7,  # of -3, 7 and 10
            "early_with_precursor": 1,
            "early_without_precursor": 0,
            "false_alarm_rate": 3 / 200 * 1000,
            "false_alarms_in_30_days": 3 / 200 * 720,
            "arl0": stable / 1,
            "duplicates": 1 / 6,
            "fault_recall": 1,
            "subgroup_sensitivity": 1 / 2,
            "false_alarm_disparity": rate_of_a,
        }
    )
    assert values(found["recall_by_group"]) == {"covariate": 0.5, "concept": 1, "gradual": 1, "subgroup": 0.5}
    assert values(found["recall_by_cohort"]) == {"site=a": 1, "site=b": 0}
    assert values(found["false_alarm_rate_by_cohort"]) == pytest.approx({"site=a": rate_of_a, "site=b": 0})
    assert values(found["misled_by"]) == {"transient": 1, "fault": 0}


@pytest.mark.parametrize(
    ("at", "outcome"), [(14, "false"), (15, "detection"), (30, "detection"), (31, "false")]
)
def test_an_alert_matches_from_the_horizon_to_the_end(at, outcome):
    assert match([alert(at)], [event(20, 30)], 5 * HOUR)[0].outcome == outcome


def test_an_alert_counts_for_one_event_and_a_repeat_is_no_early_warning():
    first, second = event(20, 30), event(32, 40)
    matches = match([alert(22), alert(29), alert(33)], [first, second], 5 * HOUR)
    assert [(each.outcome, each.event) for each in matches] == [
        ("detection", first),
        ("duplicate", first),
        ("detection", second),
    ]


def test_flags_become_one_alert_until_three_windows_are_quiet():
    flags = column(0, 1, 1, 0, 0, 1, 0, 0, 0, 1).astype(bool)
    assert [each.at for each in alerts_from(flags, np.arange(1, 11), ["all"])] == [2, 10]


def test_the_metrics_of_probabilities():
    classes = np.zeros((6, 1, len(CLASSES)))
    classes[:, 0, CLASSES.index("label")] = 0, 0, 0, 0.5, 0.5, 0
    case = trial(
        6,
        [event(3, 5, precursor=2, kind="label")],  # so the truth is 0, 0, 1, 1, 1, 0
        horizon=2,
        probability=column(0.1, 0.1, 0.1, 0.9, 0.7, 0.8),
        scores=column(1, np.nan, 3, 4, 5, 2),
        classes=classes,
        faulty=column(0, 0, 0, 0, 0, 1).astype(bool),
        levels=column(0, 0, 1, 2, 2, 2),
    )
    found = probability_metrics(BlockSample([case]))
    assert found["brier"].value == pytest.approx((0.01 + 0.01 + 0.81 + 0.01 + 0.09 + 0.64) / 6)
    # The bins of 0.1, 0.9, 0.7 and 0.8 are off by |0.3 - 1|, 0.1, 0.3 and 0.8 in all.
    assert found["ece"].value == pytest.approx(1.9 / 6)
    # Recall rises by a third at the thresholds 0.9, 0.7 and 0.1.
    assert found["auprc"].value == pytest.approx((1 + 2 / 3 + 3 / 6) / 3)
    assert found["auprc_of_scores"].value == pytest.approx(1)
    assert found["class_accuracy"].value == 1
    for at, right in ((3, 0), (4, 1)):  # the third window has no class yet
        alerted = BlockSample([replace(case, alerts=[alert(at)])])
        assert probability_metrics(alerted)["class_accuracy_at_alert"].value == right
    assert found["ece_by_type"]["label"].value == pytest.approx((1 + 1) / 6)
    assert values(found["ece_by_horizon"]) == pytest.approx(
        {"now": (0.3 + 1.2) / 6, "half": (0.7 + 1.2) / 6, "whole": (1.7 + 1.2) / 6}
    )
    assert values(found["ece_by_cohort"]) == pytest.approx({"all": 1.9 / 6})
    assert values(found["ece_by_quality"]) == pytest.approx({"sound": 1.1 / 5, "incident": 0.8})
    assert detection_metrics(BlockSample([case]))["level_stability"].value == pytest.approx(3 / 5)


def test_what_cannot_be_computed_is_absent_with_a_reason():
    sample = BlockSample([trial(400, [])])
    found = detection_metrics(sample) | probability_metrics(sample)
    for name in ("precision", "recall", "delay", "brier", "ece", "auprc", "false_alarm_disparity"):
        assert list(found[name].as_json()) == ["absent"]
    assert found["arl0"].reason == "no false alert was raised in 400 stable windows, so it is above 108"
    assert (found["false_alarm_rate"].value, found["false_alarm_rate"].low) == (0, 0)
    assert found["false_alarm_rate"].high == pytest.approx(-np.log(0.025) / 400 * 1000)


def test_a_perfect_record_on_few_events_leaves_doubt():
    found = Blocks(6).share(range(6), [True] * 6, "")
    assert (found.value, found.low) == (1, pytest.approx(0.025 ** (1 / 6)))
    assert Blocks(6).share([0, 0, 1], [True] * 3, "").low is None


def test_a_difference_is_paired():
    slow = [trial(60, [event(20, 50)], [alert(25 + 2 * at)]) for at in range(12)]
    quick = [replace(each, alerts=[Alert(each.alerts[0].at - HOUR)]) for each in slow]
    found = difference(delay(BlockSample(quick)), delay(BlockSample(slow)))
    assert (found.low, found.value, found.high) == (-1, -1, -1)


def test_intervals_hold_when_windows_and_cohorts_move_together():
    rng, runs, held, naive = np.random.default_rng(0), 150, 0, 0
    for _ in range(runs):
        said = (autocorrelated_noise(rng, (1500,), 0.9) > 0).astype(float)[:, None].repeat(3, axis=1)
        sample = BlockSample([trial(1500, [], cohorts=("all", "site=a", "site=b"), probability=said)])
        found = Forecasts.of(sample).brier()
        held += found.low <= 0.5 <= found.high
        naive += abs(found.value - 0.5) <= 1.96 * 0.5 / np.sqrt(said.size)
    assert held / runs > 0.88
    assert naive / runs < 0.4
