"""A flood of cohort values neither evicts real cohorts nor keeps new ones out."""

import polars as pl
import pytest

from support.streams import Stream, changed, during, run, warnings_of
from support.watched import Watched

STREAM = Stream(cohorts=3)


def flooded(junk):
    """A real new site opens in window 40, and drifts from 50."""
    reference, live = STREAM.split(150, 66)
    extra = Stream(rows=400).split(150, 66, seed=1)[1].with_columns(pl.col("id") + 10**6)
    flood = extra.filter(during(3, 6)).with_columns(site=pl.format("junk{}", junk))
    new = extra.filter(during(40, 66), pl.col("id") % 8 == 0).with_columns(site=pl.lit("new"))
    return reference, pl.concat([live, flood, changed(new, during(50, 66), f0=pl.col("f0") + 2)]).sort("t")


@pytest.mark.parametrize("junk", [pl.col("id"), pl.col("id") // 20], ids=["single rows", "bursts"])
def test_a_real_cohort_that_comes_after_a_flood_is_watched(junk):
    (reference, live), model = flooded(junk), STREAM.model(max_cohorts=20)
    watched = Watched(model, reference).play(live)
    assert len(watched.monitor.cohort_index) <= 21
    assert [watched.value("window_rows", f"site={name}") for name in ("s0", "s1", "s2", "new")] == [50] * 4
    assert not [each for each in watched.series("window_rows") if "junk" in each[0]["cohort"]]
    for warnings in (watched.warnings, warnings_of(run(model, reference, live))):
        assert ("site=new", "f0") in [(each.cohorts[0], each.features[0]) for each in warnings]


def test_without_a_reference_a_quiet_cohort_keeps_its_place_through_a_flood():
    live = flooded(pl.col("id") // 20)[1].filter(~during(3, 66, "s0"))
    cohort_index = Watched(STREAM.model(max_cohorts=20), None).play(live).monitor.cohort_index
    assert cohort_index.find("site=s0") not in (None, *cohort_index.vacant)
    assert cohort_index.find("site=new")
