"""The device grain."""

import polars as pl
import pytest

from support.streams import Stream, changed
from support.watched import Watched

F0, W, UNIT = pl.col("f0"), pl.col("w"), pl.col("unit")


def fleet(devices, reference, live, **stream):
    stream = Stream(cohorts=2, rows=devices, **stream)
    rows = [
        each.with_columns(unit=pl.col("id") % (devices * 2) % devices)
        for each in stream.split(reference, live)
    ]
    return stream.model(device="unit"), *rows


def test_ten_thousand_devices_give_counts_a_short_list_and_every_device_on_request():
    model, reference, live = fleet(10_000, 30, 18)
    watched = Watched(model, reference).play(live.filter(W < 10))
    assert (watched.value("devices"), watched.value("drifting_devices"), watched.value("silent_devices")) == (
        10_000,
        0,
        0,
    )
    watched.play(changed(live, UNIT < 30, f0=F0 + 4).filter(W >= 10, ~UNIT.is_between(100, 149)))
    devices = watched.monitor.snapshot().devices
    drifting = set(devices.filter("drifting")["device"].cast(int))
    assert len(drifting & set(range(30))) >= 25
    assert len(drifting - set(range(30))) <= 2
    assert (devices.height, watched.value("silent_devices")) == (10_000, 50)
    assert {labels["feature"] for labels, _ in watched.series("device_effect")} == {"f0"}
    assert (
        len(watched.series("device_effect")) == len(watched.series("device_last_row_timestamp_seconds")) == 20
    )
    assert not [each for each in watched.episodes if each.kind == "quality"]


def test_silence_is_judged_by_each_devices_own_cadence():
    model, *rows = fleet(12, 120, 40)
    reference, live = (each.filter((UNIT > 0) | (W % 10 == 0)) for each in rows)
    watched = Watched(model, reference).play(live.filter((UNIT != 5) | (W < 30)))
    assert watched.monitor.snapshot().devices.filter("silent")["device"].to_list() == ["5"]
    assert [each.evidence[0].signal for each in watched.episodes if each.kind == "quality"] == [
        "silent_devices"
    ]


@pytest.mark.parametrize("devices", [8, 200])
def test_devices_that_stand_still_are_not_blamed_when_the_others_move(devices):
    model, reference, live = fleet(devices, 60, 20)
    watched = Watched(model, reference).play(changed(live, UNIT % 4 > 0, f0=F0 + 5))
    flagged = watched.monitor.snapshot().devices.filter("drifting")["device"].cast(int)
    assert (flagged % 4 > 0).all()
