"""Reduces a text to its length, its script and the hashes of some words, before anything is stored."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.schema import Feature
from daews.ingest import tuning
from daews.ingest.batch import WORDS, Flaw
from daews.ingest.input_table import NESTED
from daews.ingest.values.categories import as_text

HASH_BITS = 20
_LETTERS = {
    **{name: rf"\p{{{name}}}" for name in ("Latin", "Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari")},
    **{name: rf"\p{{{name}}}" for name in ("Bengali", "Tamil", "Thai", "Hangul")},
    "Chinese or Japanese": r"\p{Han}\p{Hiragana}\p{Katakana}",
}
_ANOTHER_SCRIPT, _NO_LETTERS = "another script", "no letters"
SCRIPTS = (*_LETTERS, _ANOTHER_SCRIPT, _NO_LETTERS)
# These scripts have no spaces, so two characters stand for a word. Digits are in no word, which keeps the
# numbers of phones, cards and accounts out of the hashes.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}]{{1,2}}|[\p{{L}}\p{{M}}--{_UNSPACED}]+"
_TEXTS_AT_ONCE = 2000  # This bounds the words that are in memory at once.


class DescribedTexts(NamedTuple):
    """Each series is null where the text has a flaw."""

    words: pl.Series
    lengths: pl.Series  # in characters
    scripts: pl.Series
    flaws: Ints


def describe_texts(column: pl.Series, feature: Feature, key: bytes) -> DescribedTexts:
    """`key` is that of the hashes, and may be empty. A list of texts counts as one text."""
    text = as_text(column.list.join("\n") if column.dtype == pl.List(pl.String) else column)
    markers = ["", *map(str, feature.missing)]
    is_missing = text.str.strip_chars().is_in(markers).fill_null(True).to_numpy()
    is_nested = text.str.starts_with(NESTED).fill_null(False).to_numpy()
    flaws = np.select([is_missing, is_nested], [Flaw.MISSING, Flaw.TYPE], Flaw.NONE).astype(np.uint8)
    text = text.set(pl.Series(flaws != Flaw.NONE), None).rename("text")
    parts = (text.slice(first, _TEXTS_AT_ONCE) for first in range(0, len(text), _TEXTS_AT_ONCE))
    words = pl.concat([pl.Series("text", dtype=WORDS), *(_hashed_words(part, key) for part in parts)])
    return DescribedTexts(words, text.str.len_chars().cast(pl.Float64), _scripts(text), flaws)


def _ends(text: pl.Series, characters: int) -> pl.Series:
    """Keeps both ends of a long text, since many prompts begin with the same instructions."""
    whole = pl.first()
    ends = whole.str.head(characters) + " " + whole.str.tail(characters)
    return (
        text.to_frame()
        .select(pl.when(whole.str.len_chars() > 2 * characters).then(ends).otherwise(whole))
        .to_series()
    )


def _hashed_words(text: pl.Series, key: bytes) -> pl.Series:
    """Hashes evenly spaced words of each text. The hashes are sorted, so the words' order is lost."""
    words = _ends(text, tuning.TEXT_END_CHARACTERS).str.to_lowercase().str.extract_all(_WORD)
    counts = words.list.len().fill_null(0).to_numpy().astype(np.int64)
    kept = np.minimum(counts, tuning.TEXT_SAMPLED_WORDS)
    rows = np.repeat(np.arange(len(text)), kept)
    places = np.arange(len(rows)) - (np.cumsum(kept) - kept)[rows]
    positions = (np.cumsum(counts) - counts)[rows] + places * counts[rows] // kept[rows]
    sampled = words.filter(counts > 0).explode().gather(positions)
    distinct = sampled.unique()
    # Stored references hold these hashes, and Polars' own hash may change with its version.
    digests = b"".join(blake2b(word.encode(), digest_size=4, key=key).digest() for word in distinct)
    hashes = pl.Series(np.frombuffer(digests, "<u4") >> (32 - HASH_BITS))
    padded = np.full((len(text), tuning.TEXT_SAMPLED_WORDS), 1 << HASH_BITS, np.uint32)
    padded[rows, places] = sampled.replace_strict(distinct, hashes, return_dtype=pl.UInt32).to_numpy()
    lists = pl.lit(pl.Series(np.sort(padded))).arr.to_list().list.head(pl.lit(pl.Series(kept)))
    return pl.select(text=pl.when(text.is_not_null()).then(lists)).to_series()


def _scripts(text: pl.Series) -> pl.Series:
    """Returns the script of most of each text's letters."""
    ends = _ends(text, tuning.SCRIPT_END_CHARACTERS)
    scripts = np.where(
        ends.str.contains("[A-Za-z]").fill_null(False), SCRIPTS.index("Latin"), len(SCRIPTS) - 1
    )
    # Only a text with a letter beyond ASCII needs counting.
    is_mixed = ends.str.contains(r"[\p{L}--\p{ASCII}]").fill_null(False)
    if is_mixed.any():
        mixed = ends.filter(is_mixed)
        patterns = [
            *(f"[{letters}]" for letters in _LETTERS.values()),
            rf"[\p{{L}}--{''.join(_LETTERS.values())}]",
        ]
        counts = [mixed.str.count_matches(pattern).to_numpy() for pattern in patterns]
        scripts[is_mixed.to_numpy()] = np.argmax(counts, axis=0)
    return pl.Series(SCRIPTS).gather(scripts).set(text.is_null(), None)
