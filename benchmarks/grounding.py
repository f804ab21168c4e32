"""How well the text scorer ranks answers, how fast, and what the grounding layer alerts on.

    daews grounding score grounding_begin_wow.parquet --out scored.parquet
    python benchmarks/grounding.py scored.parquet

The data is the Wizard of Wikipedia part of BEGIN (Dziri, Rashkin, Linzen and Reitter, 2022).
"""

import re
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import mannwhitneyu

from daews.config.grounding import COMPOSITE, EMBEDDING_MODEL, ENTAILMENT_MODEL
from daews.config.schema import Model
from daews.episodes.episode import Episode, instant
from daews.ingest.input_table import InputTable
from daews.layers.grounding.layer import GroundingLayer
from daews.layers.grounding.models import use_threads
from daews.layers.grounding.scorer import Exchange, load_scorer

TIMED_ROWS = 300
RUNS = 20
WINDOW_ROWS = 20


def auroc(scores: np.ndarray, labels: np.ndarray) -> float:
    bad, good = scores[labels == 1], scores[labels == 0]
    return mannwhitneyu(bad, good).statistic / len(bad) / len(good)


def unshared_words(source: str, output: str) -> float:
    known, said = (re.findall(r"\w+", text.lower()) for text in (source, output))
    return 1 - np.isin(said, known).mean() if said else 0.0


def rank(scored: pl.DataFrame) -> None:
    use_threads(1)
    scorer = load_scorer(EMBEDDING_MODEL, ENTAILMENT_MODEL)

    def cosine(rows: list[tuple[str, str]]) -> list[float]:
        vectors = scorer.embed([text for row in rows for text in row])
        return [1 - vectors[source] @ vectors[output] for source, output in rows]

    def overlap(rows: list[tuple[str, str]]) -> list[float]:
        return [unshared_words(*row) for row in rows]

    def per_second(work, rows: list) -> float:
        began = time.process_time()
        work(rows)
        return len(rows) / (time.process_time() - began)

    labels, pairs = scored["label"].to_numpy(), scored.select("source", "output").rows()
    some = [
        Exchange(*row) for row in scored.sample(TIMED_ROWS, seed=0)["source", "question", "output"].rows()
    ]
    resamples = np.random.default_rng(0).integers(len(labels), size=(500, len(labels)))
    for name, scores, speed in (
        ("grounding_drift", scored[COMPOSITE].to_numpy(), per_second(scorer, some)),
        ("cosine alone", np.array(cosine(pairs)), per_second(cosine, [(e.source, e.output) for e in some])),
        ("word overlap alone", np.array(overlap(pairs)), per_second(overlap, pairs)),
    ):
        low, high = np.quantile([auroc(scores[at], labels[at]) for at in resamples], [0.025, 0.975])
        print(
            f"{name}: AUROC {auroc(scores, labels):.3f} ({low:.3f} to {high:.3f}), {speed:,.0f} a CPU second"
        )


def alerts(reference: pl.DataFrame, live: pl.DataFrame) -> list[Episode]:
    """Measures the episodes of level 2 and up, with hourly windows and a budget of 200 windows."""
    rows = pl.concat([reference, live]).with_columns(
        time=datetime(1970, 1, 1, tzinfo=UTC)
        + pl.duration(seconds=pl.int_range(pl.len()) * 3600 // WINDOW_ROWS)
    )
    with tempfile.TemporaryDirectory() as folder:
        rows.head(len(reference)).write_parquet(path := Path(folder, "reference.parquet"))
        model = Model(name="chat", reference=path, timestamp="time", false_alert_every="200h", grounding={})
        history = GroundingLayer.of(model).replay_answers(InputTable(rows.tail(len(live))))
    return [episode for episode in history.episodes if episode.level >= 2]


def watch(scored: pl.DataFrame) -> None:
    delays, counts, false_alerts, windows = [], [], 0, 0
    for seed in range(RUNS):
        shuffled = scored.sample(fraction=1, shuffle=True, seed=seed)
        before, after = shuffled.filter(model="ctrl").head(880), shuffled.filter(model="t5")
        raised = alerts(before.head(600), pl.concat([before.slice(600), after]))
        hours = [(each.raised_at - instant(0)).total_seconds() / 3600 - 880 / WINDOW_ROWS for each in raised]
        delays += hours[:1]
        counts.append(len(raised))
        false_alerts += len(alerts(shuffled.head(1200), shuffled.slice(1200, 2400)))
        windows += 2400 // WINDOW_ROWS
    print(f"ctrl to t5: alerts in each run {counts}; windows from the switch to the first {sorted(delays)}")
    print(f"shuffled: {false_alerts} alerts in {windows:,} windows; the budget allows {windows / 200:.0f}")


if __name__ == "__main__":
    table = pl.read_parquet(sys.argv[1])
    watch(table)
    rank(table)
