"""Bodies that no model server writes. tests/outside has those that they do."""

import json

import pytest

from daews.config.schema import Model
from daews.ingest.input_table import NESTED
from daews.ingest.protocols.kserve import REQUEST, EventReader


@pytest.mark.parametrize(
    ("content_type", "sent", "read"),
    [
        ("base64", ["U8O8ZA==", "not base64", "Süd", None], ["Süd", "not base64", "Süd", None]),
        ("pd_json", ['"north"', "7", "null", None], ["north", 7, None, None]),
        ("pd_json", ['"north"', "{cut", "[" * 5000, 7], ["north", NESTED, NESTED, NESTED]),
        ("str", ['"north"', "U8O8ZA=="], ['"north"', "U8O8ZA=="]),
    ],
)
def test_a_value_that_cannot_be_decoded_costs_only_itself(content_type, sent, read):
    tensor = {"name": "site", "datatype": "BYTES", "shape": [len(sent), 1], "data": sent}
    body = json.dumps({"inputs": [tensor | {"parameters": {"content_type": content_type}}]}).encode()
    reader = EventReader(Model(name="m", features={"site": "categorical"}))
    assert reader.read(REQUEST, body, {}).columns == {"site": read}


def test_keys_that_the_model_does_not_name_build_no_columns():
    def read(rows: list[dict]):
        reader = EventReader(Model(name="m", features={"x": "numeric"}))
        return reader.read(REQUEST, json.dumps({"instances": rows}).encode(), {})

    assert "few keys in common" in read([{f"k{number}": ["a"]} for number in range(3000)]).fault
    assert read([{"x": 1, f"k{number}": ["a"]} for number in range(6000)]).columns == {"x": [1] * 6000}
