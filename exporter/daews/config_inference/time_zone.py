"""Finds the local time zone of UTC timestamps, where the data also carries the local hour."""

import numpy as np

from daews.arrays import Ints
from daews.config.durations import HOUR
from daews.config_inference import column_names
from daews.ingest.parsed import Parsed
from daews.ingest.values.numbers import read_numbers
from daews.ingest.values.timestamps import UNREAD
from daews.windows.time_zones import wall_clock

# One populous zone for each common set of rules; the first that fits wins.
_ZONES = (
    "UTC",
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Sao_Paulo")),
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens", "Moscow")),
    *(f"Asia/{city}" for city in ("Dubai", "Kolkata", "Jakarta", "Shanghai", "Tokyo")),
    "Australia/Sydney",
    "Pacific/Auckland",
)
_SAMPLE = 2000


def zone_by_hour(parsed: Parsed, micros: Ints) -> tuple[str, str] | None:
    """The zone, and the column that proves it."""
    rows = np.flatnonzero(micros != UNREAD)
    rows = rows[:: len(rows) // _SAMPLE + 1]
    for name in parsed.table.columns:
        if set(column_names.words(name)) - {"local", "of", "day"} not in ({"hour"}, {"hr"}):
            continue
        hours = read_numbers(parsed.table[name].gather(rows), parsed.decimal_mark)
        for zone in _ZONES:
            if (wall_clock(micros[rows], zone) // HOUR % 24 == hours).mean() > 0.995:
                return zone, name
    return None
