"""Representation drift in real sentence embeddings. Needs the `grounding` extra.

    DAEWS_DATA_DIR=... PYTHONPATH=tests python benchmarks/embeddings.py

The sentences are the answers of the BEGIN data. The reference and the live stream share none.
"""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.layers.grounding.models import Embedder
from support.streams import START, run, warnings_of, window_of

MODEL = Model(name="chat", timestamp="t", window="1d", features={"v": "embedding", "words": "numeric"})
ROWS, REFERENCE, CALM, CHANGED, SEEDS = 20, 80, 55, 20, 10
TOPIC = re.compile(r"\b(band|music|album|song|singer|rock|guitar|jazz|dance)s?\b", re.IGNORECASE)


def table(vectors: np.ndarray, first: int, rng: np.random.Generator) -> pl.DataFrame:
    times = START + 86_400 * (first + np.arange(len(vectors)) / ROWS)
    return pl.DataFrame({"t": times, "v": vectors, "words": rng.normal(size=len(vectors))})


def main() -> None:
    texts = (
        pl.read_parquet(Path(os.environ["DAEWS_DATA_DIR"]) / "grounding_begin_wow.parquet")["output"]
        .unique()
        .sort()
    )
    embedded = Embedder("sentence-transformers/all-MiniLM-L6-v2")(texts.to_list())
    vectors = np.array([embedded[text] for text in texts])
    on_topic = np.array([bool(TOPIC.search(text)) for text in texts])
    axes = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[2][:8]
    found: dict[str, list[int]] = {"a third of the rows turn to music": [], "collapse to 8 dimensions": []}
    other: Counter[str] = Counter()
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        past, calm, later = np.split(rng.permutation(len(texts)), np.cumsum([REFERENCE, CALM]) * ROWS)
        usual, music = (
            vectors[later[: CHANGED * ROWS]],
            vectors[rng.choice(later[on_topic[later]], CHANGED * ROWS)],
        )
        collapsed = (usual - vectors.mean(axis=0)) @ axes.T @ axes + vectors.mean(axis=0)
        changes = (
            np.where(rng.random((len(usual), 1)) < 1 / 3, music, usual),
            collapsed / np.linalg.norm(collapsed, axis=1, keepdims=True),
        )
        for name, changed in zip(found, changes, strict=True):
            live = table(
                np.concatenate([vectors[calm], changed]), REFERENCE, np.random.default_rng(seed + 100)
            )
            history = run(MODEL, table(vectors[past], 0, np.random.default_rng(seed + 200)), live)
            for each in warnings_of(history):
                delay = window_of(history, each.raised_at) - CALM + 1
                if delay > 0 and each.layers == ["latent"]:
                    found[name].append(delay)
                else:
                    other[name] += 1
    for name, delays in found.items():
        print(
            f"{name}: {len(delays)} latent alerts in {SEEDS} runs, "
            f"after {np.median(delays):g} windows; {other[name]} others"
        )


if __name__ == "__main__":
    main()
