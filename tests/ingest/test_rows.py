from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from daews.ingest.batch import Flaw
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.formats.python_records import from_records
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows

ARRIVAL = 1_800_000_000_000_000


def model(**settings):
    return Model(**{"name": "m", "features": {"x": "numeric"}} | settings)


def column(name, values, **settings):
    parsed = InputTable(values.to_frame(name)) if isinstance(values, pl.Series) else None
    return validate_rows(
        parsed or from_records([{name: value} for value in values]), model(**settings), ARRIVAL
    )


def times(values, **settings):
    batch = column("t", values, timestamp="t", **settings).batch
    return [str(moment) for moment in batch["time"].cast(pl.Datetime("us"))]


def test_each_bad_value_gets_its_flaw_and_keeps_its_row():
    feature = {"type": "numeric", "min": 0, "max": 10, "missing": [-200, "?"]}
    cases = {
        Flaw.NONE: [1, 2.5, "3", " 4 ", 0, 10, np.float32(1)],
        Flaw.MISSING: [None, "", float("nan"), -200, "-200.0", "?"],
        Flaw.TYPE: ["n/a", float("inf"), [1], {"a": 1}, True],
        Flaw.RANGE: [-1, 10.5, 10**30],
    }
    batch = column(
        "x", [value for values in cases.values() for value in values], features={"x": feature}
    ).batch
    assert batch["flaw:x"].to_list() == [flaw for flaw, values in cases.items() for _ in values]
    assert batch["value:x"].drop_nulls().to_list() == [1, 2.5, 3, 4, 0, 10, 1]


def test_float32_meets_limits_and_markers_as_written():
    feature = {"type": "numeric", "max": 0.1, "missing": [-999.9]}
    batch = column("x", pl.Series([0.1, -999.9], dtype=pl.Float32), features={"x": feature}).batch
    assert batch["flaw:x"].to_list() == [Flaw.NONE, Flaw.MISSING]


def test_a_column_that_no_row_has_is_absent():
    batch = column("x", [1], features={"x": "numeric", "y": "numeric", "z": "categorical"}).batch
    assert batch.select("flaw:x", "flaw:y", "flaw:z").row(0) == (Flaw.NONE, Flaw.ABSENT, Flaw.ABSENT)


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize(
    ("values", "spelling"),
    [
        ([1, 1.0, "1", "1.0", np.int8(1)], "1"),
        ([True, np.True_, "True", "TRUE", "true"], "true"),
        (["1.10"], "1.10"),
        (["007"], "007"),
        (["Zürich", "Zu\u0308rich", " Zürich "], "Zürich"),
        (["a\nb", "a\x1bb"], "a\ufffdb"),
    ],
)
def test_a_value_has_one_spelling(values, spelling, repeats):
    for value in values:
        batch = column("c", [value] * repeats, cohorts=["c"], features={"c": "categorical"}).batch
        shown = "1.0" if str(value) == "1.0" else spelling  # the engine takes cohorts 1 and 1.0 for one
        assert batch.select("cohort:c", "value:c").unique().rows() == [(shown, spelling)]


def test_categories_can_be_missing_or_nested():
    feature = {"type": "categorical", "missing": [-1, "unknown"]}
    batch = column("c", ["NA", None, " ", -1, "unknown", ["a"]], features={"c": feature}).batch
    assert batch["flaw:c"].to_list() == [0, 1, 1, 1, 1, 2]
    assert batch["value:c"].drop_nulls().to_list() == ["NA"]


def test_cohort_values_are_fit_for_labels():
    values = column("c", [None, "", [1], "a" * 500, "a" * 501], cohorts=["c"]).batch["cohort:c"].to_list()
    assert values[:3] == ["(missing)"] * 3
    assert values[3] != values[4]
    assert len(values[3]) == 120


def test_large_ids_stay_exact():
    assert column("i", [2**53 + 1, 1.5], id="i").batch["id"].to_list() == [str(2**53 + 1), "1.5"]


NOON = datetime(2026, 4, 25, 12, tzinfo=UTC)
EPOCH = int(NOON.timestamp())


@pytest.mark.parametrize(
    "value",
    [
        *(EPOCH * 1000**power for power in range(4)),
        float(EPOCH),
        str(EPOCH),
        NOON,
        "2026-04-25T12:00:00Z",
        "2026-04-25 17:30:00.000+05:30",
        "2026-04-25 12:00:00 UTC",
        "2026-04-25T14:00",
        "2026-04-25 14:00:00",
        20260425140000,
        "25.04.2026 14:00",
        "4/25/2026 2:00 PM",
        "25 April 2026 14:00",
        "Sat, 25 Apr 2026 12:00:00 GMT",
    ],
)
def test_spellings_of_one_moment(value):
    assert times([value], timezone="Europe/Paris") == ["2026-04-25 12:00:00"]


def test_native_types():
    paris = {"timezone": "Europe/Paris"}
    naive = pl.Series([NOON]).dt.replace_time_zone(None)
    assert times(pl.Series([NOON]).cast(pl.Datetime("ns", "Asia/Tokyo")), **paris) == ["2026-04-25 12:00:00"]
    assert times(naive, **paris) == ["2026-04-25 10:00:00"]
    assert times(pl.Series([date(2026, 4, 25)]), **paris) == ["2026-04-24 22:00:00"]


def test_nanoseconds_stored_as_milliseconds_are_bad_timestamps():
    result = column(
        "t", pl.Series([EPOCH * 1000, EPOCH * 10**9, 2**62]).cast(pl.Datetime("ms")), timestamp="t"
    )
    assert (result.batch["time"].to_list(), result.rejected) == ([EPOCH * 10**6], {"bad_timestamp": 2})


def test_epoch_units_and_iso_may_share_a_column():
    assert times([EPOCH, EPOCH * 1000, NOON.isoformat()]) == ["2026-04-25 12:00:00"] * 3
    assert times([EPOCH * 1000, EPOCH]) == ["2026-04-25 12:00:00"] * 2


def test_changes_of_summer_time_lose_no_row():
    assert times(["2026-03-29 02:30", "2026-10-25 02:30"], timezone="Europe/Paris") == [
        "2026-03-29 01:30:00",
        "2026-10-25 00:30:00",
    ]


def test_one_format_holds_for_the_whole_column():
    assert times(["03/04/2026", "25/04/2026"]) == ["2026-04-03 00:00:00", "2026-04-25 00:00:00"]
    assert times(["03/04/2026", "04/25/2026"]) == ["2026-03-04 00:00:00", "2026-04-25 00:00:00"]


def test_an_ambiguous_date_names_the_setting_that_decides_it():
    result = column("t", ["03/04/2026"], timestamp="t")
    assert result.rejected == {"ambiguous_timestamp": 1}
    assert "timestamp_format" in result.examples[0]
    assert times(["03/04/2026", EPOCH], timestamp_format="%m/%d/%Y") == [
        "2026-03-04 00:00:00",
        "2026-04-25 12:00:00",
    ]


def test_a_spreadsheets_day_numbers_do_not_pass_for_1970():
    parsed = parse_body(b"t,x\n46137.5,1\n", "text/csv")
    assert validate_rows(parsed, model(timestamp="t"), None).rejected == {"ambiguous_timestamp": 1}
    batch = validate_rows(parsed, model(timestamp="t", timestamp_format="excel"), None).batch
    assert batch["time"].to_list() == [EPOCH * 10**6]


@pytest.mark.parametrize("pattern", ["iso", "%Q", "%H:%M"])
def test_an_unusable_format_is_a_config_error(pattern):
    with pytest.raises(ValueError, match="timestamp_format"):
        model(timestamp="t", timestamp_format=pattern)


@pytest.mark.parametrize("value", ["soon", "2026-02-30", "9999-01-01T00:00:00Z", 1e300, True, [1]])
def test_a_bad_timestamp_costs_its_row_only(value):
    result = column("t", [EPOCH, value], timestamp="t")
    assert (result.batch.height, result.rejected) == (1, {"bad_timestamp": 1})
    assert result.examples[0].startswith("row 2: ")


def test_a_row_without_a_timestamp():
    parsed = from_records([{"t": EPOCH, "x": 1}, {"x": 2}])
    assert validate_rows(parsed, model(timestamp="t"), ARRIVAL).batch["time"].to_list() == [
        EPOCH * 10**6,
        ARRIVAL,
    ]
    assert validate_rows(parsed, model(timestamp="t"), None).rejected == {"missing_timestamp": 1}
    assert validate_rows(parsed, model(), None).batch["time"].to_list() == [0, 10**6]


def test_rows_in_a_wrapper_are_not_accepted_as_one_empty_row():
    result = validate_rows(parse_body(b'{"instances": [{"x": 1}]}', "application/json"), model(), ARRIVAL)
    assert (result.batch.height, result.rejected) == (0, {"unknown_columns": 1})
