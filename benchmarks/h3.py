"""H3: does the grounding score predict failures in later windows, beyond similarity and confidence?

    python benchmarks/h3.py grounding_begin_wow.parquet

Labelled answers have no order in time, so one is constructed. That can show whether the score tracks a
lasting state of quality better than the controls do, but not that real failures last.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax
from scipy.stats import pearsonr

from daews.arrays import Floats, Ints
from daews.config.grounding import COMPOSITE, EMBEDDING_MODEL, ENTAILMENT_MODEL, WEIGHTS
from daews.errors import InputError
from daews.ingest.formats.files import read_rows
from daews.layers.grounding.scorer import load_scorer
from daews.layers.grounding.table import composite, has_current_scores, score_texts, text_column
from daews.offline.evaluation.bootstrap import Estimate
from daews.offline.scenarios.background import autocorrelated_noise

WINDOWS, ANSWERS = 4000, 20  # of a stream, and in each window
AHEAD = 3  # the failures to predict are those of so many next windows
MEMORY = 0.9
_TEXTS = ("source", "question", "output")
# What wanders: the column whose mix changes, and its autocorrelation from window to window.
STREAMS = {
    "mix of generators": ("model", MEMORY),
    "share of failures": ("label", MEMORY),
    "control: mix, no persistence": ("model", 0.0),
    "control: share, no persistence": ("label", 0.0),
}
# A predictor and its controls. `uncertainty` is the scorer's reading of hedging in the answer's words.
MAIN = "score, given similarity and confidence"
TESTS = {
    "score alone": (COMPOSITE,),
    MAIN: (COMPOSITE, "dissimilarity", "doubt"),
    "score, given word overlap too": (COMPOSITE, "dissimilarity", "doubt", "unshared"),
    "score, given the window's own labels too": (COMPOSITE, "dissimilarity", "doubt", "unshared", "label"),
    "similarity, given the score": ("dissimilarity", COMPOSITE, "doubt"),
    "word overlap, given the score": ("unshared", COMPOSITE, "dissimilarity", "doubt"),
}
_COLUMNS = [COMPOSITE, "dissimilarity", "doubt", "unshared", "label"]


@dataclass(frozen=True)
class H3:
    """Partial correlations with later failures, by test and then by stream."""

    correlations: dict[str, dict[str, Estimate]]
    confidence: str  # what stood for it

    @property
    def supported(self) -> bool:
        """The main test's interval is above 0 wherever quality persists, and in no control."""
        return all(
            ((found.low or 0) > 0) == bool(STREAMS[name][1])
            for name, found in self.correlations[MAIN].items()
        )

    def as_json(self) -> dict[str, Any]:
        figures = {
            test: {name: each.as_json() for name, each in found.items()}
            for test, found in self.correlations.items()
        }
        return {"supported": self.supported, "confidence": self.confidence, "partial_correlations": figures}

    def markdown(self) -> str:
        lines = [
            f"| partial correlation with later failures | {' | '.join(STREAMS)} |",
            "|---" * (len(STREAMS) + 1) + "|",
        ]
        for test, found in self.correlations.items():
            cells = (f"{each.value:z.2f} ({each.low:z.2f} to {each.high:z.2f})" for each in found.values())
            lines.append(f"| {test} | {' | '.join(cells)} |")
        verdict = "supported" if self.supported else "not supported"
        return "\n".join(
            [*lines, "", f"H3 is {verdict} on constructed streams. Confidence: {self.confidence}."]
        )


def with_scores(answers: pl.DataFrame) -> pl.DataFrame:
    """Adds the grounding score and `similarity`, the cosine of source and answer, where they are lacking."""
    if has_current_scores(answers) and "similarity" in answers.columns:
        return answers
    scorer = load_scorer(EMBEDDING_MODEL, ENTAILMENT_MODEL)
    if not has_current_scores(answers):
        texts = answers.select(pl.col(part).alias(text_column(part)) for part in _TEXTS)
        answers = answers.with_columns(score_texts(scorer, texts).with_columns(composite(WEIGHTS)))
    pairs = answers.select("source", "output").fill_null("").rows()
    vectors = scorer.embed([text for pair in pairs for text in pair])
    return answers.with_columns(similarity=pl.Series([float(vectors[a] @ vectors[b]) for a, b in pairs]))


def run_h3(path: Path, resamples: int = 200) -> H3:
    """`path` holds source, question, output, model, and label, which is 1 for a failure."""
    answers = read_rows(path).table
    if lacking := [name for name in (*_TEXTS, "model", "label") if name not in answers.columns]:
        raise InputError(f"{path} has no column {lacking[0]!r}, which the test of grounding needs")
    return judge(with_scores(answers), resamples)


def judge(answers: pl.DataFrame, resamples: int) -> H3:
    """Each resample draws the sources anew, with all their answers, and builds new streams from them."""
    stated = "confidence" in answers.columns
    answer_words, source_words = (
        pl.col(each).str.to_lowercase().str.extract_all(r"\w+") for each in ("output", "source")
    )
    answers = answers.with_columns(
        dissimilarity=1 - pl.col("similarity"),
        doubt=-pl.col("confidence") if stated else pl.col("uncertainty").fill_null(0),
        unshared=(
            answer_words.list.set_difference(source_words).list.len() / answer_words.list.n_unique()
        ).fill_nan(0),
    ).drop_nulls(_COLUMNS)
    values, rng = answers.select(_COLUMNS).cast(pl.Float64).to_numpy(), np.random.default_rng(0)
    codes = {
        name: answers[name].rank("dense").to_numpy().astype(int) - 1 for name in ("source", "model", "label")
    }
    sources = codes["source"].max() + 1
    draws = np.empty((resamples, len(TESTS), len(STREAMS)))
    for draw in draws:
        weights = rng.multinomial(sources, np.full(sources, 1 / sources))[codes["source"]]
        pool = np.arange(len(values)).repeat(weights)
        for at, (column, memory) in enumerate(STREAMS.values()):
            windows = values[pool[_order(codes[column][pool], memory, rng)]].mean(axis=1)
            draw[:, at] = [_partial_correlation(windows, names) for names in TESTS.values()]
    spans = np.quantile(draws, [0.5, 0.025, 0.975], axis=0).transpose(1, 2, 0).tolist()
    return H3(
        {
            test: {
                name: Estimate(span[0], span[1], span[2], len(values))
                for name, span in zip(STREAMS, row, strict=True)
            }
            for test, row in zip(TESTS, spans, strict=True)
        },
        "the generator's own" if stated else "none is recorded, so hedging in the answer stands for it",
    )


def _order(groups: Ints, memory: float, rng: np.random.Generator) -> Ints:
    """Draws answers as [window, answer], from groups whose shares vary slowly about their usual ones."""
    sizes = np.bincount(groups)
    shares = softmax(
        np.log(np.maximum(sizes, 1e-9)) + autocorrelated_noise(rng, (len(sizes), WINDOWS), memory).T, axis=1
    )
    chosen = (rng.random((WINDOWS, ANSWERS, 1)) > shares.cumsum(axis=1)[:, None, :-1]).sum(axis=-1)
    within = (rng.random(chosen.shape) * sizes[chosen]).astype(int)
    return np.asarray(np.argsort(groups, kind="stable")[(sizes.cumsum() - sizes)[chosen] + within])


def _partial_correlation(windows: Floats, names: tuple[str, ...]) -> float:
    """Correlates the first column with the next windows' failures, controlling for the other columns."""
    later = np.convolve(windows[1:, _COLUMNS.index("label")], np.ones(AHEAD), "valid")
    now = windows[: len(later), [_COLUMNS.index(name) for name in names]]
    controls, pair = np.column_stack([np.ones(len(later)), now[:, 1:]]), np.column_stack([now[:, 0], later])
    residuals = pair - controls @ np.linalg.lstsq(controls, pair)[0]
    return float(pearsonr(*residuals.T).statistic)


if __name__ == "__main__":
    print(run_h3(Path(sys.argv[1])).markdown())
