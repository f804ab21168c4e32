"""The timestamp, the time zone and the window that `daews init` guesses."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from daews.config.durations import DAY
from support.guessing import ROWS, guess, noise, stamps, table, types

HOURLY = stamps(2400, timedelta(hours=1))
MONTHLY = pl.date_range(date(1980, 1, 1), date(2019, 12, 1), "1mo", eager=True)


def dated(times, **columns):
    return pl.DataFrame({"date": times, "x": noise(len(times)), **columns})


def seconds(values):
    return pl.Series(values * 1_000_000).cast(pl.Duration("us"))


@pytest.mark.parametrize(
    ("dates", "window", "expect_every"),
    [
        (stamps(60, timedelta(days=1)), "1d", None),
        (stamps(3, timedelta(days=1)), "1d", None),
        (stamps(60, timedelta(hours=1)), "1h", None),
        (stamps(60, timedelta(days=7)), "7d", None),
        (MONTHLY.head(40), "batch", 31 * DAY),
        (MONTHLY.gather_every(12), "batch", 366 * DAY),
    ],
)
def test_rows_that_share_a_date_get_a_window_no_finer_than_the_dates(dates, window, expect_every):
    model, _ = guess(dated(dates.gather(np.arange(len(dates)).repeat(100))))
    assert (str(model.window), model.expect_every) == (window, expect_every)


@pytest.mark.parametrize("minutes", [1, 20, 150])
def test_a_nightly_job_gets_a_window_of_a_day_however_long_it_runs(minutes):
    nights = stamps(40, timedelta(days=1), "2026-03-02T02:00").gather(np.arange(40).repeat(500))
    model, _ = guess(dated(nights + seconds(np.tile(np.arange(500) * 60 * minutes // 500, 40))))
    assert str(model.window) == "1d"


def test_one_long_outage_does_not_lengthen_the_window():
    times = pl.concat([stamps(3000, timedelta(seconds=1), start) for start in ("2026-03-02", "2026-06-01")])
    assert str(guess(dated(times))[0].window) == "1m"


@pytest.mark.parametrize(
    ("times", "window"),
    [(stamps(1000, timedelta(days=1)), "14d"), (stamps(600, timedelta(days=7)), "91d"), (MONTHLY, "365d")],
)
def test_a_slow_series_gets_windows_that_can_be_scored(times, window):
    assert str(guess(dated(times))[0].window) == window


def test_a_short_reference_of_a_slow_series_gets_windows_of_few_rows():
    model, _ = guess(dated(MONTHLY.head(96)))
    assert (str(model.window), model.min_rows) == ("91d", 3)


def test_each_series_of_a_panel_is_a_cohort_and_a_growing_column_is_watched():
    months = MONTHLY.head(60).gather(np.tile(np.arange(60), 20))
    firms = [f"firm {number}" for number in np.arange(20).repeat(60)]
    model, _ = guess(dated(months, firm=firms, staff=np.tile(np.arange(60) * 1.5, 20)))
    assert (model.cohorts, list(model.features)) == (("firm",), ["x", "staff"])


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("name", ["account_created_at", "policy_start", "birth_date", "valid_timestamp"])
def test_a_date_that_is_an_input_is_not_the_timestamp(name, is_shuffled):
    other = stamps(start="2020-01-01") + seconds(np.random.default_rng(0).integers(0, 150_000_000, ROWS))
    frame = pl.DataFrame({name: other, "scored_at": stamps(), "x": noise()})
    model, _ = guess(frame.sample(fraction=1, shuffle=is_shuffled, seed=0))
    assert (model.timestamp, list(model.features)) == ("scored_at", ["x"])


def test_a_cars_year_is_a_feature_and_no_timestamp():
    years = np.random.default_rng(0).integers(1995, 2026, ROWS)
    assert types(guess(table(year=years))[0])["year"] == "numeric"
    model, _ = guess(pl.DataFrame({"year": years, "predicted_price": noise()}))
    assert (model.timestamp, list(model.features)) == (None, ["year"])


@pytest.mark.parametrize(
    ("parts", "pattern"),
    [
        ({"year": "%Y", "month": "%-m", "day": "%-d", "hour": "%-H"}, "%Y %m %d %H"),
        ({"YYYY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"}, "%Y %m %d %H %M"),
        ({"trip_year": "%Y", "trip_month": "%B", "trip_day_of_month": "%-d"}, "%Y %B %d"),
        ({"Year": "%Y", "DOY": "%-j", "Hour": "%-H"}, "%Y %j %H"),
        ({"Date": "%d/%m/%Y", "Hour": "%-H"}, "%d/%m/%Y %H"),
        ({"date": "%F 00:00:00", "hour": "%-H"}, "%Y-%m-%d %H"),
    ],
)
def test_the_parts_of_a_date_make_the_timestamp(parts, pattern):
    frame = pl.DataFrame({name: HOURLY.dt.strftime(code) for name, code in parts.items()})
    model, _ = guess(frame.with_columns(x=noise(len(HOURLY))), as_csv=True)
    assert (model.timestamp, model.timestamp_format) == (" + ".join(parts), pattern)
    assert list(model.features) == ["x"]


@pytest.mark.parametrize(
    ("values", "pattern"),
    [
        (MONTHLY.dt.strftime("%Y-%m"), "%Y-%m"),
        (MONTHLY.dt.strftime("%Y%m").cast(int), "%Y%m"),
        (MONTHLY.dt.strftime("%YQ%q"), "%YQ%q"),
        (MONTHLY.dt.year(), "%Y"),
        (HOURLY.dt.strftime("%a %b %d %H:%M:%S +0000 %Y"), "%a %b %d %H:%M:%S %z %Y"),
        (MONTHLY.dt.epoch("ms"), None),
        (1980 + np.arange(480) / 12, "decimal_year"),
    ],
)
def test_a_period_is_a_timestamp(values, pattern):
    model, _ = guess(dated(values[-300:]), as_csv=True)
    assert (model.timestamp, model.timestamp_format) == ("date", pattern)


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y"])
def test_ambiguous_dates_are_read_so_that_they_come_evenly_and_a_note_says_so(pattern):
    model, notes = guess(dated(MONTHLY.dt.strftime(pattern)))
    assert model.timestamp_format == pattern
    assert "day or the month first" in notes


@pytest.mark.parametrize("as_csv", [False, True])
def test_numbers_are_not_taken_for_dates(as_csv):
    numbers = {
        "concentration": 5e-6 + 1e-6 * noise(),
        "t": 2e-9 + 1e-10 * noise(),
        "response_time": (1.5e9 + 1e8 * noise()).astype(int),
        "lead_time": (1900 + 30 * noise()).astype(int),
        "bytes": (1.7e9 + 1e6 * noise()).astype(int),
    }
    model, _ = guess(pl.DataFrame(numbers), as_csv)
    assert (model.timestamp, types(model)) == (None, dict.fromkeys(numbers, "numeric"))


def office_hours(zone):
    days = stamps(120, timedelta(days=1), "2026-01-19").gather(np.arange(120).repeat(40))
    local = days + seconds(np.random.default_rng(0).integers(9 * 3600, 17 * 3600, len(days)))
    return local.sort().dt.replace_time_zone(zone)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/Chicago", "Australia/Sydney"])
def test_the_zone_is_found_from_offsets_or_from_a_daily_cycle_that_moves(zone):
    times = office_hours(zone)
    for spelt in (times.dt.strftime("%F %T%:z"), times.dt.convert_time_zone("UTC"), times.dt.epoch("s")):
        model, notes = guess(dated(spelt))
        assert (model.timezone, "`timezone`" in notes) == (zone, True)


def test_local_times_show_their_zone_by_the_hour_that_they_skip():
    times = stamps(6000, timedelta(minutes=10)).dt.replace_time_zone("UTC")
    local = times.dt.convert_time_zone("Europe/Berlin").dt.replace_time_zone(None)
    assert guess(dated(local))[0].timezone == "Europe/Berlin"
    assert guess(dated(times.dt.replace_time_zone(None)))[0].timezone == "UTC"


def test_a_daily_cycle_that_stands_still_keeps_utc():
    assert guess(dated(office_hours("UTC")))[0].timezone == "UTC"
