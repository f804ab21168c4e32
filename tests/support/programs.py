"""What a test does when this machine cannot provide a program, or a model, that it needs.

tests/conftest.py loads this as a plugin, so that it also covers the programs that daews itself looks for.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from traceback import extract_tb
from typing import NoReturn

import pytest

from daews.config.grounding import EMBEDDING_MODEL, ENTAILMENT_MODEL
from daews.errors import InputError
from daews.stack.programs import find_program


def unavailable(reason: str) -> NoReturn:
    """Skips the test with the reason. Under CI=true it fails, so that a green run has left nothing out."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason} (With CI=true, this is an error.)", pytrace=False)
    pytest.skip(reason)


@contextmanager
def _missing_program_is_unavailable() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if extract_tb(error.__traceback__)[-1].name != find_program.__name__:
            raise
        name = str(error).split()[0]
        unavailable(f"{name} is neither on PATH nor in .tools/bin; `make tools` provides it or says why not.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with _missing_program_is_unavailable():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with _missing_program_is_unavailable():
        return (yield)


@pytest.fixture(scope="session")
def text_models() -> None:
    """The default models for scoring text, from the Hugging Face Hub or its local cache."""
    if not (find_spec("torch") and find_spec("transformers")):
        unavailable("Scoring text needs: pip install '.[grounding]'")
    from huggingface_hub import hf_hub_download

    for model in (EMBEDDING_MODEL, ENTAILMENT_MODEL):
        try:
            hf_hub_download(model, "model.safetensors")
        except OSError as error:
            unavailable(f"The text model {model} cannot be downloaded: {str(error).splitlines()[0]}")
