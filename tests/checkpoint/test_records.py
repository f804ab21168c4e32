"""The records alone define the stored format, and state that does not fit them is refused."""

import ast
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import daews
from daews.checkpoint import codec, migrations
from daews.checkpoint.errors import DamagedError, NewerStateError
from daews.checkpoint.record import Record, Storable
from daews.drift.signals import DriftSignal, SignalKind
from daews.episodes.tracker import EpisodeTracker
from daews.windows.summaries.bins import CategoryBins

PACKAGE = Path(daews.__file__).parent


def edited(stored, change):
    """The same bytes with another header, under a checksum that fits."""
    line, _, arrays = stored[:-4].partition(b"\n")
    header = json.loads(line)
    change(header)
    content = json.dumps(header).encode() + b"\n" + arrays
    return content + zlib.crc32(content).to_bytes(4)


def test_a_value_comes_back_with_its_types():
    signal = DriftSignal(
        "class", SignalKind.CENTROID, CategoryBins(("array", "record"), np.array([0.5, np.nan]))
    )
    loaded = codec.decode(DriftSignal, codec.encode(signal))
    assert loaded.sort is SignalKind.CENTROID
    assert loaded.bins.names == ("array", "record")
    np.testing.assert_array_equal(loaded.bins.shares, signal.bins.shares)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda header: header["tree"].pop("open"), "missing required field `open`"),
        (lambda header: header["tree"].update(closed=[]), "unknown field `closed`"),
        (lambda header: header["tree"].update(open=3), "Expected `array`"),
        (lambda header: header["tree"].update(record="Tracker"), "Invalid value 'Tracker'"),
    ],
)
def test_state_that_does_not_fit_its_record_is_an_error_even_where_the_live_class_has_a_default(
    change, named
):
    with pytest.raises(DamagedError, match=named):
        codec.decode(EpisodeTracker, edited(codec.encode(EpisodeTracker()), change))


def test_state_of_a_later_release_asks_for_an_upgrade_and_not_for_a_repair():
    later = edited(
        codec.encode(EpisodeTracker()), lambda header: header.update(version=migrations.VERSION + 1)
    )
    with pytest.raises(NewerStateError, match="upgrade daews"):
        codec.decode(EpisodeTracker, later)


def test_a_live_class_cannot_gain_or_rename_a_field_without_its_record():
    class CounterRecord(Record):
        count: int

    @dataclass
    class Counter(Storable, record=CounterRecord):
        total: int = 0

    with pytest.raises(TypeError, match="differ in count, total"):
        codec.encode(Counter())


def test_records_and_migrations_import_no_live_class():
    files = [path for path in PACKAGE.rglob("records.py") if "(Record)" in path.read_text()]
    files += (PACKAGE / "checkpoint/migrations").glob("to_version_*.py")
    assert len(files) > 5
    imported = {
        node.module
        for path in files
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("daews")
    }
    assert {name for name in imported if not name.endswith(".records")} == {"daews.checkpoint.record"}
