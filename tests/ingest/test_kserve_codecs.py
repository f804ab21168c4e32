"""MLServer's codecs. tests/outside has the real ones; these are the cases that they never write."""

import json

import pytest

from daews.config.schema import Model
from daews.ingest.kserve import REQUEST, EventReader
from daews.ingest.parsed import NESTED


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
