"""Finds the time zone whose clock the data follows. In any other, summer time moves the daily cycle."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import DAY, HOUR, MINUTE, SECOND
from daews.config_inference import date_parts, tuning
from daews.config_inference.time_candidates import TimeCandidate
from daews.ingest.input_table import InputTable
from daews.ingest.values.categories import as_text
from daews.ingest.values.numbers import read_numbers
from daews.ingest.values.timestamps import UNREAD, read_times
from daews.windows.time_zones import first_showing, wall_clock

# Each common set of rules is represented by one populous zone. The first zone that fits is chosen.
_ZONES = (
    "UTC",
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Sao_Paulo")),
    *(f"Europe/{city}" for city in ("Berlin", "London", "Athens", "Moscow")),
    *(f"Asia/{city}" for city in ("Dubai", "Kolkata", "Jakarta", "Shanghai", "Tokyo")),
    "Australia/Sydney",
    "Pacific/Auckland",
)
_OFFSET = r":\d\d(?:[.,]\d+)? ?(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?(?:\[.*\])?\s*$"
_BUSIEST_TIME = 13 * HOUR  # Of the zones with the same summer time, the one that is busy by day is chosen.


def guess_zone(timestamp: TimeCandidate, parsed: InputTable) -> tuple[str, str | None]:
    """Returns the zone, and a sentence on why it was assumed unless the data states it."""
    if (stated := getattr(timestamp.values.dtype, "time_zone", None)) not in (None, "UTC"):
        return str(stated), None
    times = timestamp.times
    if not (times % DAY).any():
        return "UTC", None
    rows = np.flatnonzero(timestamp.micros != UNREAD)[:: len(times) // tuning.ZONE_SAMPLE_ROWS + 1]
    sample, values = timestamp.micros[rows], timestamp.values.gather(rows)
    latest = times[times > times.max() - tuning.ZONE_DAYS * DAY]

    elsewhere = read_times(values.head(1), "Asia/Tokyo", timestamp.pattern, parsed.is_csv)
    if elsewhere.micros[0] != sample[0]:
        if zone := _zone_of_skipped_hour(latest):
            return zone, f"The times skip the hour that summer time skips in {zone}, so that is their zone."
        return "UTC", "The times have no offset, so they were taken to be UTC."
    offsets = _written_offsets(values)
    if offsets.any():
        if zone := _zone_of_offsets(sample, offsets):
            return zone, f"The times' offsets fit {zone}, so days and summer time follow that zone."
        return "UTC", "The times' offsets fit no single zone, so days follow UTC."
    if hours := date_parts.group_parts(parsed.table.columns).get("", {}).get("hour"):
        local_hours = read_numbers(parsed.table[hours].gather(rows), parsed.decimal_mark)
        for zone in _ZONES:
            if (wall_clock(sample, zone) // HOUR % 24 == local_hours).mean() > tuning.MIN_ZONE_AGREEMENT:
                return zone, f"The column {hours!r} fits {zone}, so days and summer time follow that zone."
    if zone := _zone_of_daily_cycle(latest):
        return (
            zone,
            f"The daily cycle of the rows moves with summer time in {zone}, so days follow that zone.",
        )
    return "UTC", "Days follow UTC, so summer time will move a daily cycle that follows a local clock."


def _written_offsets(values: pl.Series) -> Ints:
    """Returns each value's offset from UTC in minutes, which is 0 if it has none."""
    fields = as_text(values).str.extract_groups(_OFFSET).struct.unnest()
    minutes = 60 * pl.col("hours").cast(int) + pl.col("minutes").cast(int).fill_null(0)
    signed = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)
    return fields.select(signed.fill_null(0)).to_series().to_numpy()


def _zone_of_offsets(times: Ints, offsets: Ints) -> str | None:
    def fits(name: str) -> bool:
        zone = ZoneInfo(name)
        return all(
            datetime.fromtimestamp(time // SECOND, zone).utcoffset() == timedelta(minutes=offset)
            for time, offset in zip(times.tolist(), offsets.tolist(), strict=True)
        )

    if common := next(filter(fits, _ZONES), None):
        return common
    places = (name for name in available_timezones() if "/" in name)
    return next(filter(fits, sorted(places, key=lambda name: (not name.startswith("Etc/"), name))), None)


def _zone_of_skipped_hour(shown: Ints) -> str | None:
    """Returns a zone whose skipped hours have no rows, though the hours and the days beside them do."""
    hours = np.unique(shown // HOUR)
    lacking = np.setdiff1d(hours + 1, hours)
    is_surrounded = np.isin(lacking[:, None] + [1, -24, 24], hours).all(axis=1)
    gaps = lacking[is_surrounded] * HOUR
    if not 0 < len(gaps) <= tuning.MAX_LONE_GAP_SHARE * len(hours):
        return None
    return next(
        (zone for zone in _ZONES if (wall_clock(first_showing(gaps, zone), zone) != gaps).any()), None
    )


def _zone_of_daily_cycle(times: Ints) -> str | None:
    """Returns the zone on whose clock the rows' times of day are clearly more concentrated than on UTC's."""
    if np.ptp(times) < tuning.MIN_DAYS_FOR_SUMMER_TIME * DAY:
        return None
    times = times[:: len(times) // tuning.DAILY_CYCLE_SAMPLE_ROWS + 1]

    def log_likelihood(clock: Ints) -> float:
        counts = np.bincount(clock % DAY // (30 * MINUTE))
        return float((counts * np.log(np.maximum(counts, 1))).sum())

    def daylight(zone: str) -> float:
        return float(np.cos(2 * np.pi * ((clocks[zone] - _BUSIEST_TIME) % DAY) / DAY).mean())

    clocks = {zone: wall_clock(times, zone) for zone in _ZONES}
    gains = {zone: log_likelihood(clock) - log_likelihood(times) for zone, clock in clocks.items()}
    best = max(gains.values())
    if best < max(tuning.MIN_ZONE_GAIN, tuning.MIN_ZONE_GAIN_PER_ROW * len(times)):
        return None
    return max((zone for zone, gain in gains.items() if gain > tuning.SAME_ZONE_GAIN * best), key=daylight)
