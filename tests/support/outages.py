"""A plant whose rows stop, everywhere or at one site."""

import polars as pl

from support.streams import Stream

STREAM = Stream(features=2, cohorts=4, rows=30)
live_hour = pl.col("w")
SILENT_SITE = "s1"
# What is missing from the rows, and the cohort and check of the incident that must say so.
OUTAGES = {
    "total": (pl.lit(True), "all", "freshness"),
    "site": (pl.col("site") == SILENT_SITE, f"site={SILENT_SITE}", "freshness"),
    "device": (pl.col("unit") == "meter", f"site={SILENT_SITE}", "silent_devices"),
}


def plant(reference, live, seed=0):
    """Each of the four sites has two devices. The silent site has a meter too, with one row an hour."""
    spare = {
        "unit": pl.when(pl.col("id") % 120 == 1)
        .then(pl.lit("meter"))
        .otherwise(pl.format("u{}", pl.col("id") % 8)),
        "tier": pl.format("t{}", pl.col("id") // 4 % 2),
        "build": pl.lit("b1"),
        "t2": pl.col("t"),
        "id2": pl.col("id"),
        "p": (pl.col("id") * 37 % 101) / 101,
        "y": pl.col("id") // 8 % 2,
    }
    return [rows.with_columns(**spare) for rows in STREAM.split(reference, live, seed)]


def without(rows, outage, first):
    return rows.filter(~(OUTAGES[outage][0] & (live_hour >= first)))


def telling_of(outage, episodes):
    """The open incidents that name what is missing."""
    _, cohort, check = OUTAGES[outage]
    return [
        each
        for each in episodes
        if (each.kind, each.resolved_at) == ("quality", None)
        and (cohort in each.cohorts or (outage == "total" and len(each.cohorts) > 1))
        and check in [finding.signal for finding in each.evidence]
    ]
