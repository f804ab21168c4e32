"""The comparison must pass another CPU's last digits, and nothing more."""

import pytest

from support.differences import differences


@pytest.mark.parametrize(
    ("found", "expected"),
    [(0.500001, 0.5), (1e-7, 0), (float("nan"), float("nan")), ("up by 0.35 sd.", "up by 0.34 sd.")],
)
def test_rounding_is_no_difference(found, expected):
    assert not list(differences(found, expected))


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (0.502, 0.5),
        (10_001, 10_000),
        (1_700_003_600.5, 1_700_000_000.5),
        (float("nan"), 0.5),
        (None, 0),
        (True, 1),
        ("up by 0.36", "up by 0.34"),
        ("down by 0.34", "up by 0.34"),
        ("in 13 windows", "in 12 windows"),
        ("release=1.2", "release=1.1"),
        ([1], [1, 2]),
        ({}, {"level": 2}),
        ({"level": 2}, {}),
    ],
)
def test_anything_else_is_one(found, expected):
    assert list(differences(found, expected))
