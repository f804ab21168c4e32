import polars as pl
import pytest

from daews.config.grounding import TERMS, WEIGHTS
from daews.layers.grounding.passages import SourceText
from daews.layers.grounding.sentences import claims, hedged_share, is_correction, questions, sentences, words
from daews.layers.grounding.table import composite
from support.answers import town_history


@pytest.mark.parametrize(
    ("answer", "asserted"),
    [
        ("Hello! How can I help you today?", []),
        ("I'm sorry, but I don't know. Let me know if you need more.", []),
        ("The provided context does not mention a price.", []),
        ("Yes, it is. According to the documents, it opened in 1932 [1].", ["it opened in 1932."]),
        ("I'm not sure, but it opened in 1932.", ["it opened in 1932."]),
        ("Did you know that it opened in 1932?", ["it opened in 1932"]),
        (
            "Here are the steps:\n1. **Drain** the tank\n- close the valve",
            ["Drain the tank", "close the valve"],
        ),
        ("No dogs are allowed.", ["No dogs are allowed."]),
        ("Paris", ["Paris"]),
    ],
)
def test_only_assertions_are_claims(answer, asserted):
    assert claims(answer) == asserted


def test_offers_and_requests_are_not_checked_as_questions():
    assert questions("Hi! Was it sold to a railway? Can I help with more?") == ["Was it sold to a railway?"]
    assert questions("I don't know. Is it in the archive?") == []


def test_a_passage_says_what_its_pronoun_stands_for():
    ferry = "The ferry is Alba. It carries 400 passengers daily."
    source = SourceText(" ".join(["Alba is a name.", *town_history(1), ferry]))
    assert source.passage("The ferry carries 400 passengers.") == ferry


def test_initials_decimals_and_wrapped_lines_end_no_sentence():
    text = "The U.S. mint paid Dr. J. Doe 3.5 dollars\nfor it . It did n't last."
    assert sentences(text) == ["The U.S. mint paid Dr. J. Doe 3.5 dollars for it.", "It didn't last."]


def test_text_without_full_stops_is_cut_to_fit_and_loses_nothing():
    text = " ".join(f"word{number}" for number in range(2000))
    assert max(map(len, sentences(text))) < 600
    assert " ".join(sentences(text)) == text


def test_words_match_across_spellings_and_numbers_stay_whole():
    assert words("The cafés served 1,200,000") == words("cafe, served 1200000")
    assert words("1200000") != words("1200001")


def test_hedges_and_corrections_are_noticed():
    assert hedged_share("It opened in 1932. It is probably closed now.") == 0.5
    assert is_correction("No, I meant the other bridge")
    assert not is_correction("What is wrong with the bridge?")


def test_a_missing_term_is_left_out_of_the_composite():
    rows = [dict.fromkeys(TERMS, 0.5), {"unsupported_claims": 1.0, "contradiction": 0.0}, {}]
    table = pl.DataFrame(rows, dict.fromkeys(TERMS, pl.Float64))
    assert table.select(composite(WEIGHTS)).to_series().to_list() == pytest.approx([0.5, 0.4 / 0.55, None])
