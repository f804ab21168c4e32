"""Changes of a text feature, each of which is one notification in plain words."""

import numpy as np
import polars as pl
import pytest

import daews
from daews.config.schema import Model
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows
from daews.windows.summaries.basis import fit_basis
from support.outcomes import replayed
from support.texts import CYRILLIC, LATIN, START, chat_model, prompts


@pytest.fixture(scope="module")
def notified(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chat")
    settings, before = chat_model(directory), prompts(10, 1)

    def replay(after: pl.DataFrame) -> list:
        history = replayed(directory, settings, pl.concat([before, after]))
        return [episode for episode in history.episodes if episode.firing]

    return replay


def later(**changes) -> pl.DataFrame:
    return prompts(20, 2, first_hour=10, **changes)


def test_unchanged_texts_are_quiet(notified):
    assert not notified(later())


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (lambda: later(letters=CYRILLIC), "prompt (script): Cyrillic rose to"),
        (lambda: later(letters=LATIN[::-1]), "prompt: share of new words "),
        (lambda: later(topic=20), "prompt: "),
        (lambda: later().with_columns(pl.col("prompt").str.head(39)), "prompt (length): "),
    ],
    ids=["script", "language", "topic", "truncation"],
)
def test_a_change_is_one_notification(notified, rows, said):
    (episode,) = notified(rows())
    assert episode.raised_at.timestamp() > START + 10 * 3600
    assert (episode.kind, episode.diagnosis) == ("drift", "covariate")
    assert said in episode.public_summary


def test_a_cut_that_makes_all_lengths_equal_is_no_default_value(notified):
    (episode,) = notified(later().with_columns(pl.col("prompt").str.head(34).str.pad_end(57)))
    assert episode.kind == "drift"
    assert "prompt (length): down by" in episode.summary


def test_two_frames_are_compared_by_their_nested_texts():
    def nested(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(request=pl.struct("prompt"))

    reference, features = nested(prompts(20, 1)), {"request.prompt": "text"}
    assert daews.compare(reference, nested(later()), features=features).drifted == []
    assert daews.compare(reference, nested(later(topic=20)), features=features).drifted == ["request.prompt"]


@pytest.mark.parametrize("timestamp", [pl.col("t"), pl.lit(START)], ids=["in time", "of one instant"])
def test_the_reference_has_as_many_new_words_as_later_texts(timestamp):
    model = Model(name="m", timestamp="t", features={"prompt": "text"})
    # Without an order in time, nothing shows which rows are one conversation, so each has one row here.
    step = 1 if timestamp.meta.is_column() else 4
    reference, live = (
        validate_rows(InputTable(rows.gather_every(step)), model, None).batch
        for rows in (prompts(60, 0, first_hour=-60).with_columns(t=timestamp), later())
    )
    basis = fit_basis(model, reference)
    usual, found = (np.mean(basis.embed(rows)[0].distances) for rows in (reference, live))
    assert found == pytest.approx(usual, rel=0.15)
