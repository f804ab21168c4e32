"""What is kept of a text as it is read."""

import polars as pl
import pytest
from pydantic import ValidationError

from daews.config.schema import Model
from daews.ingest.batch import Flaw
from daews.ingest.formats.python_records import from_records
from daews.ingest.validation import validate_rows

MODEL = Model(name="m", features={"prompt": "text"})


def read(*texts, model: Model = MODEL) -> pl.DataFrame:
    return validate_rows(from_records([{"prompt": text} for text in texts]), model, 0).batch


def test_a_text_becomes_its_length_its_script_and_hashes():
    batch = read(
        "Grüße aus Köln", "Привет, world мир", "今日は晴れです", "ሰላም", "12 + 3", " ", None, {"a": "b"}
    )
    assert batch["value:prompt (length)"].to_list() == [14, 17, 7, 3, 6, None, None, None]
    scripts = ["Latin", "Cyrillic", "Chinese or Japanese", "another script", "no letters", None, None, None]
    assert batch["value:prompt (script)"].to_list() == scripts
    assert batch["value:prompt"].list.len().to_list() == [3, 3, 4, 1, 0, None, None, None]
    assert batch["flaw:prompt"].to_list()[4:] == [Flaw.NONE, Flaw.MISSING, Flaw.MISSING, Flaw.TYPE]


def test_the_hashes_keep_no_order_no_digits_and_few_words_of_a_long_text():
    words = read("call Ann on 555 0100", "on ann, CALL", "word " * 50_000)["value:prompt"].to_list()
    assert words[0] == words[1]
    assert len(words[2]) == 32


def test_the_hashes_never_change_since_stored_references_hold_them():
    assert read("drift")["value:prompt"].to_list() == [[6861]]


def test_the_words_of_a_sensitive_text_are_hashed_with_the_key(monkeypatch):
    model, found = Model(name="m", features={"prompt": {"type": "text", "sensitive": True}}), set()
    for key in ("one key of some length", "another key of some length"):
        monkeypatch.setenv("DAEWS_SENSITIVE_KEY", key)
        found.add(read("drift", model=model)["value:prompt"][0][0])
    assert len(found - {read("drift")["value:prompt"][0][0]}) == 2


def test_a_text_cannot_have_a_role_in_which_it_would_be_stored():
    with pytest.raises(ValidationError, match="never stored"):
        Model(name="m", features={"prompt": "text"}, cohorts=["prompt"])
