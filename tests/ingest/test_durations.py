"""Durations are numbers of seconds."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from daews.client.encoding import encode
from daews.config.schema import Model
from daews.ingest.batch import Flaw
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows

MODEL = Model(name="m", features={"wait": "numeric"})


def seconds(parsed: InputTable) -> list:
    batch = validate_rows(parsed, MODEL, 0).batch
    return [
        Flaw(flaw).name if flaw else value for value, flaw in batch.select("value:wait", "flaw:wait").rows()
    ]


def test_texts_of_durations_are_read_beside_numbers():
    expected = {
        "PT1.5S": 1.5,
        "P1DT2H3M": 93_780,
        "P2W": 1_209_600,
        "-PT1M30S": -90,
        "P-1DT23H59M0S": -60,
        "0 days 00:01:30.250000": 90.25,
        "-1 days +23:59:00": -60,
        "3 days": 259_200,
        "2 days, 0:00:05": 172_805,
        "-0:01:30": -90,
        "12.5": 12.5,
        "NaT": "MISSING",
        "P1M": "TYPE",
        "PT": "TYPE",
        "12:30": "TYPE",
        "inf": "TYPE",
    }
    assert seconds(InputTable(pl.DataFrame({"wait": list(expected)}))) == list(expected.values())


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_a_native_duration_has_the_same_value_in_any_unit(unit):
    column = pl.Series("wait", [timedelta(seconds=90.25), None], pl.Duration(unit))
    assert seconds(InputTable(column.to_frame())) == [90.25, "MISSING"]


def test_the_client_sends_seconds():
    waits = [timedelta(seconds=1.5), np.timedelta64(1_500_000_000, "ns"), np.timedelta64("NaT", "s")]
    assert seconds(parse_body(encode([{"wait": wait} for wait in waits]), "")) == [1.5, 1.5, "MISSING"]
