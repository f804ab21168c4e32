"""The words of a text column's reference, by which a text becomes a share of new words and a vector.

The vector is then watched as an embedding is. It has the words that the reference knows, hashed into a fixed
number of dimensions, so it moves with the topic and the language.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.record import Storable
from daews.ingest.values.texts import HASH_BITS
from daews.windows import tuning
from daews.windows.records import VocabularyRecord
from daews.windows.summaries.embedding import EmbeddedRows, EmbeddingSpace

_TEXTS_AT_ONCE = 2000
_UNKNOWN, _IN_SEVERAL_BLOCKS = -2, -3  # in place of the number of a word's only block
_OUTSIDE = -1  # the block of a row that is dated outside the reference
_TIE_BITS = 16


@dataclass(frozen=True)
class Vocabulary(Storable, record=VocabularyRecord):
    """The reference is cut into blocks in order of time, and none of its texts is judged by its own block.

    Otherwise it would have no new word at all, and a word of one conversation would count as a usual one.
    """

    column: int  # the position among the model's columns
    words: Ints  # hashes
    blocks: Ints  # for each word, the only block that has it, or `_IN_SEVERAL_BLOCKS`
    edges: Ints  # of the blocks, as `_order_keys` gives them; empty without a reference

    @cached_property
    def _block_of_word(self) -> Ints:
        table = np.full(1 << HASH_BITS, _UNKNOWN, np.int8)
        table[self.words] = self.blocks
        return table

    def read(self, texts: pl.Series, times: Ints) -> tuple[pl.Series, Floats]:
        """Returns each text's vector, and its share of new words. A text without words has neither."""
        rows, words = _words_by_row(texts)
        blocks = self._block_of_word[words]
        own_blocks = _blocks_of(self.edges, _order_keys(rows, words, times))
        is_new: Bools = (blocks == _UNKNOWN) | (blocks == own_blocks[rows])
        counts = np.bincount(rows, minlength=len(texts))
        shares = ratio(np.bincount(rows, is_new, len(texts)), counts, np.nan)

        # The hashes of a text are sorted, so a repeated word follows itself.
        is_first = np.append(True, (np.diff(words) != 0) | (np.diff(rows) != 0))[: len(words)]
        rows, words = rows[is_first & ~is_new], words[is_first & ~is_new]
        width = tuning.WORD_DIMENSIONS
        signs = np.where(words // width % 2, 1.0, -1.0) / np.sqrt(np.bincount(rows)[rows])
        vectors = np.bincount(rows * width + words % width, signs, len(texts) * width).astype(np.float32)
        lists = pl.Series(vectors.reshape(len(texts), width)).arr.to_list()
        return pl.select(pl.when(pl.Series(counts > 0)).then(lists)).to_series(), shares

    def embed(self, space: EmbeddingSpace, texts: pl.Series, times: Ints) -> EmbeddedRows:
        """Projects the texts' vectors. The share of new words stands in place of an embedding's distance."""
        shares = np.empty(len(texts))
        projected = np.empty((tuning.PROJECTED_DIMENSIONS, len(texts)), np.float32)
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            part = slice(first, first + _TEXTS_AT_ONCE)
            vectors, shares[part] = self.read(texts[part], times[part])
            projected[:, part] = space.read(vectors).projected
        return EmbeddedRows(~np.isnan(shares), np.zeros(len(texts), bool), shares, projected)


def fit_vocabulary(position: int, texts: pl.Series, times: Ints) -> Vocabulary:
    rows, words = _words_by_row(texts)
    keys = _order_keys(rows, words, times)
    edges = (
        np.sort(keys)[np.linspace(0, len(keys) - 1, tuning.VOCABULARY_BLOCKS + 1).astype(int)]
        if len(keys)
        else keys
    )
    seen = pl.DataFrame({"word": words, "block": _blocks_of(edges, keys)[rows]})
    block = pl.col("block")
    known = (
        seen.group_by("word")
        .agg(pl.when(block.min() == block.max()).then(block.min()).otherwise(_IN_SEVERAL_BLOCKS))
        .sort("word")
    )
    return Vocabulary(
        position, known["word"].to_numpy().astype(np.int32), known["block"].to_numpy().astype(np.int8), edges
    )


def _words_by_row(texts: pl.Series) -> tuple[Ints, Ints]:
    """Returns the row and the hash of each word."""
    counts = texts.list.len().fill_null(0).to_numpy()
    words = texts.filter(counts > 0).explode().to_numpy().astype(np.int64)
    return np.repeat(np.arange(len(texts)), counts), words


def _order_keys(rows: Ints, words: Ints, times: Ints) -> Ints:
    """Orders rows by their millisecond, and those of one instant by their words."""
    ties = np.bincount(rows, words, len(times)).astype(np.int64) % (1 << _TIE_BITS)
    keys: Ints = (times // 1000 << _TIE_BITS) + ties
    return keys


def _blocks_of(edges: Ints, keys: Ints) -> Ints:
    if not len(edges):
        return np.full(len(keys), _OUTSIDE)
    return np.where((edges[0] <= keys) & (keys <= edges[-1]), np.searchsorted(edges[1:-1], keys), _OUTSIDE)
