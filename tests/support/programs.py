"""What a test does when this machine cannot provide a program, or a model, that it needs."""

import os
from typing import NoReturn

import pytest


def unavailable(reason: str) -> NoReturn:
    """Skips the test with the reason. Under CI=true it fails, so that a green run has left nothing out."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason} (With CI=true, this is an error.)", pytrace=False)
    pytest.skip(reason)
