"""Timestamps that name a period, come in parts, or repeat when summer time ends."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from daews.config.schema import Model
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows


def times(columns, **keys):
    model = Model(name="m", features={"x": "numeric"}, timestamp=" + ".join(columns), **keys)
    batch = validate_rows(InputTable(pl.DataFrame(columns).with_columns(x=1)), model, None).batch
    return batch["time"].cast(pl.Datetime("us")).dt.strftime("%Y-%m-%d %H:%M").to_list()


@pytest.mark.parametrize(
    ("pattern", "parts", "expected"),
    [
        ("%Y", [1749], "1749-01-01 00:00"),
        ("%Y %m", [2026.0, 4.0], "2026-04-01 00:00"),
        ("%Y %B", ["2026 Apr"], "2026-04-01 00:00"),
        ("%YQ%q", ["2026Q3"], "2026-07-01 00:00"),
        ("%G-W%V", ["2026-W01"], "2025-12-29 00:00"),
        ("%Y %j", [2026, 32], "2026-02-01 00:00"),
        ("%Y %m %d %H", [2026, 4, 5, 7], "2026-04-05 07:00"),
        ("%Y %m %d %H", [2026, 4, 30, 24], "2026-05-01 00:00"),
        (None, ["2026-04-30", "24:00"], "2026-05-01 00:00"),
        ("decimal_year", [1991.083], "1991-02-01 00:00"),
        ("decimal_year", [1991.125], "1991-02-15 00:00"),
    ],
)
def test_a_period_is_read_as_its_start(pattern, parts, expected):
    columns = {f"part{index}": [part] for index, part in enumerate(parts)}
    assert times(columns, timestamp_format=pattern) == [expected]


def test_a_value_that_does_not_fit_its_period_is_rejected():
    assert times({"t": ["2026Q5", "2026Q4"]}, timestamp_format="%YQ%q") == ["2026-10-01 00:00"]
    assert times({"t": [-99, 2026]}, timestamp_format="%Y") == ["2026-01-01 00:00"]


def test_rows_in_order_keep_their_order_when_summer_time_ends():
    start = datetime(2026, 10, 24, 23, tzinfo=UTC)
    instants = pl.Series([start + timedelta(minutes=10 * step) for step in range(24)] * 2)
    local = instants.dt.convert_time_zone("Europe/Paris").dt.replace_time_zone(None)
    assert times({"t": local}, timezone="Europe/Paris") == instants.dt.strftime("%Y-%m-%d %H:%M").to_list()
