"""No stored format changes without a new version."""

import json

from pin_schemas import PINNED, todays_schemas


def test_every_format_has_the_schema_that_is_pinned_for_its_version():
    pinned, today = json.loads(PINNED.read_text()), todays_schemas()
    assert {name for name, _ in today} == set(pinned)
    for (name, version), schema in today.items():
        assert version == max(pinned[name], key=int), "run `python tests/pin_schemas.py` for a new version"
        assert schema == pinned[name][version], f"the {name} has changed; add a migration (CONTRIBUTING.md)"
