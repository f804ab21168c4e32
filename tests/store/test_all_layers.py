"""A released store with every kind of state must carry on as the sidecar that wrote it did.

tests/make_layers_fixture.py writes such a store for a new format.
"""

import gzip
import hashlib
import json
import re
import time
from dataclasses import is_dataclass
from typing import get_args, get_type_hints

import numpy as np
import pytest

from daews.checkpoint import migrations
from daews.layers.loss_report import StoredLossReport
from daews.layers.outcome.monitor import OutcomeState
from daews.monitor.arrivals import Arrivals
from daews.monitor.checkpoint import Checkpoint, WarmUpPeriods
from daews.monitor.fitting.baseline import Baseline
from daews.offline.training.portable_arithmetic import PORTABLE_ARITHMETIC
from support.differences import differences, listed
from support.faults import execute
from support.formats import FORMATS, Stored, assert_holds, results, shown, take_step
from support.sidecar import run_sidecars

NAMES = sorted(folder.name for folder in FORMATS.glob("*-all-layers"))
# Earlier releases stated this in a summary.
STATED_PROBABILITY = re.compile(r"\d+% probability of drift, ")
DESCRIPTION = re.compile(
    r"/warnings/\w+/(cohorts|summary|confidence|evidence)|/gauges/daews_episode_(info|confidence)"
)
FIGURES = re.compile(
    r"/warnings/\w+/((public_)?summary|next_step|impact/loss"
    r"|evidence/\d+/((public_)?text|score|effect|expected|observed|histogram))|/gauges/daews_episode_info"
)
PROBABILITIES = re.compile(
    r"/gauges/daews_(?:warning_probability|class_\w+){.*}: is ([\d.]+), and was ([\d.]+)"
)
SCORES = re.compile(
    r"/gauges/daews_((window|smoothed|feature|detector)_score|feature_(effect|deviation)|detector_weight"
    r"|confidence|uncertainty_ratio){|/warnings/\w+/record/signals/\d+/persistence/(scores|smoothed)"
)


def opened(name, tmp_path):
    stored = Stored(name, tmp_path / name)
    (stored.directory / "daews.db").write_bytes(gzip.decompress(stored.backup.read_bytes()))
    return stored


def storable_classes(*roots) -> set[type]:
    found, pending = set(), list(roots)
    while pending:
        hint = pending.pop()
        if not is_dataclass(hint):
            pending += get_args(hint)
        elif hint not in found:
            found.add(hint)
            pending += get_type_hints(hint).values()
    return found


def test_no_file_of_a_released_format_has_changed():
    pinned = dict(line.split()[::-1] for line in FORMATS.with_suffix(".sha256").read_text().splitlines())
    released = {name.partition("/")[0] for name in pinned}
    assert {"0005", "0005-all-layers"} <= released
    found = {
        f"{folder}/{file.name}": hashlib.sha256(file.read_bytes()).hexdigest()
        for folder in released
        for file in (FORMATS / folder).iterdir()
    }
    assert found == pinned


def record_names(part: bytes) -> set[str]:
    header = json.loads(part.partition(b"\n")[0])
    tree = migrations.migrate(with_zeros(header["tree"]), header.get("version", 1))
    return set(re.findall(r'"record": "(\w+)"', json.dumps(tree, default=lambda array: None)))


def with_zeros(node):
    """Puts zeros in the place of each stored array."""
    if isinstance(node, dict):
        if "dtype" in node:
            return np.zeros(node["shape"])
        return {key: with_zeros(each) for key, each in node.items()}
    return list(map(with_zeros, node)) if isinstance(node, list) else node


def test_the_stores_hold_every_record_that_a_release_can_write(tmp_path):
    query = "SELECT content FROM daews_parts WHERE name LIKE 'monitor/%'"
    parts = [part for name in NAMES for (part,) in execute(opened(name, tmp_path).directory, query)]
    stored = set().union(*map(record_names, parts))
    storable = storable_classes(Checkpoint, Baseline, WarmUpPeriods, OutcomeState, Arrivals, StoredLossReport)
    # These need more windows than the stores have had. tests/breaks/test_subtle.py stores and opens them.
    assert stored == {each.__name__ for each in storable} - {"Explained", "OpenSegmentStep"}


def unexplained_differences(found, expected, step) -> list[str]:
    """A warning that fires again is described anew, which a release without firing did not do.

    A release without measurements took a finding's figures from fading sums, and had other words for them.
    It also compared no thin window with its peers, and lacked a detector. So its scores are today's only in
    the first step, which shows that the state was read rightly. Levels, warnings and counts always are.
    """
    found, expected = (json.loads(STATED_PROBABILITY.sub("", json.dumps(each))) for each in (found, expected))
    findings = [finding for warning in expected["warnings"].values() for finding in warning["evidence"]]
    has_measurements = all("measurements" in finding for finding in findings)
    again = [
        name
        for name, warning in found["warnings"].items()
        if len(warning.get("firing", ())) > 1 and "firing" not in expected["warnings"].get(name, warning)
    ]
    return [
        line
        for line in differences(found, expected, more=True)
        if not (any(name in line for name in again) and DESCRIPTION.match(line))
        and (has_measurements or not (FIGURES.match(line) or is_a_close_probability(line)))
        and (has_measurements or step == 1 or not SCORES.match(line))
    ]


def is_a_close_probability(line: str) -> bool:
    match = PROBABILITIES.fullmatch(line)
    return bool(match) and abs(float(match[1]) - float(match[2])) < 0.05


def differences_at_rest(sidecar, expected, step) -> list[str]:
    """Gauges that are not a window's own can follow it by a moment."""
    deadline = time.monotonic() + 20
    while (
        lines := unexplained_differences(results(sidecar), expected, step)
    ) and time.monotonic() < deadline:
        time.sleep(0.5)
    return lines


@pytest.mark.parametrize("name", NAMES)
def test_a_store_shows_what_it_showed_and_carries_on_as_if_never_stopped(name, tmp_path):
    stored = opened(name, tmp_path)
    with run_sidecars(stored.sidecar(**PORTABLE_ARITHMETIC)) as (sidecar,):
        assert_holds(shown(sidecar), stored.notes["shown"])
        for number, step in enumerate(stored.notes["steps"], 1):
            take_step(sidecar, step["requests"])
            lines = differences_at_rest(sidecar, step["results"], number)
            assert not lines, f"after step {number}:\n{listed(lines)}"
        assert "Traceback" not in sidecar.log
