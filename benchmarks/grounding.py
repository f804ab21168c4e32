"""How well the text scorer ranks answers, how fast, and what the grounding layer alerts on.

    daews grounding score grounding_qags.parquet --out scored.parquet
    python benchmarks/grounding.py rank scored.parquet
    python benchmarks/grounding.py speed grounding_qags.parquet . OTHER_CHECKOUT

`watch` takes the scored answers of grounding_begin_wow.parquet.
benchmarks/results/README.md names the data's sources.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import zlib
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import typer
from scipy.stats import mannwhitneyu

from daews.config.grounding import COMPOSITE, EMBEDDING_MODEL, ENTAILMENT_MODEL
from daews.config.schema import Model
from daews.episodes.episode import Episode, instant
from daews.ingest.input_table import InputTable
from daews.layers.grounding.layer import GroundingLayer
from daews.layers.grounding.models import use_threads
from daews.layers.grounding.scorer import Exchange, load_scorer

TIMED_ROWS = 40
LIVE_BATCH = 8  # as many as the sidecar scores at once
RUNS = 20
WINDOW_ROWS = 20

app = typer.Typer()


def auroc(scores: np.ndarray, labels: np.ndarray) -> float:
    bad, good = scores[labels == 1], scores[labels == 0]
    return mannwhitneyu(bad, good).statistic / len(bad) / len(good)


def unshared_words(source: str, output: str) -> float:
    known, said = (re.findall(r"\w+", text.lower()) for text in (source, output))
    return 1 - np.isin(said, known).mean() if said else 0.0


@app.command()
def rank(scored: Path) -> None:
    """Only the development half may serve to change the scorer. A source's answers stay in one half."""
    table = pl.read_parquet(scored)
    held_out = pl.Series([zlib.crc32(source.encode()) % 2 == 1 for source in table["source"]])
    parts = {"development": table.filter(~held_out), "held out": table.filter(held_out)}
    if "set" in table.columns:
        parts |= {f"held out, {name}": rows for (name,), rows in parts["held out"].group_by("set")}
    for part, rows in parts.items():
        labels = rows["label"].to_numpy()
        overlap = np.array([unshared_words(*row) for row in rows["source", "output"].rows()])
        resamples = np.random.default_rng(0).integers(len(labels), size=(500, len(labels)))
        for name, scores in ((COMPOSITE, rows[COMPOSITE].to_numpy()), ("word overlap", overlap)):
            low, high = np.quantile([auroc(scores[at], labels[at]) for at in resamples], [0.025, 0.975])
            print(f"{part} ({len(rows)}), {name}: AUROC {auroc(scores, labels):.3f}, {low:.3f} to {high:.3f}")


@app.command()
def speed(data: Path, checkouts: list[Path]) -> None:
    """Times each checkout's scorer on the same answers. They run side by side, and so under the same load."""
    runs = [
        subprocess.Popen(
            [sys.executable, __file__, "time-scorer", data, checkout],
            env=os.environ | {"PYTHONPATH": str(checkout / "exporter")},
        )
        for checkout in checkouts
    ]
    sys.exit(max(abs(run.wait()) for run in runs))


@app.command(hidden=True)
def time_scorer(data: Path, name: str) -> None:
    use_threads(1)
    scorer = load_scorer(EMBEDDING_MODEL, ENTAILMENT_MODEL)
    rows = pl.read_parquet(data).sample(TIMED_ROWS, seed=0).select("source", "question", "output")
    scorer([Exchange("It rained.", "Why?", "It was wet.")])  # weights are read when they are first used
    began = time.process_time()
    for batch in rows.iter_slices(LIVE_BATCH):
        scorer([Exchange(*row) for row in batch.rows()])
    print(f"{name}: {len(rows) / (time.process_time() - began):.2f} answers in a CPU second")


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


@app.command()
def watch(scored: Path) -> None:
    table = pl.read_parquet(scored)
    delays, counts, false_alerts, windows, improvements = [], [], 0, 0, 0
    for seed in range(RUNS):
        shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
        before, after = shuffled.filter(model="ctrl").head(880), shuffled.filter(model="t5")
        raised = alerts(before.head(600), pl.concat([before.slice(600), after]))
        hours = [(each.raised_at - instant(0)).total_seconds() / 3600 - 880 / WINDOW_ROWS for each in raised]
        delays += hours[:1]
        counts.append(len(raised))
        improvements += len(alerts(after.head(600), pl.concat([after.slice(600), before])))
        false_alerts += len(alerts(shuffled.head(1200), shuffled.slice(1200, 2400)))
        windows += 2400 // WINDOW_ROWS
    print(f"ctrl to t5: alerts in each run {counts}; windows from the switch to the first {sorted(delays)}")
    print(f"t5 to ctrl, which is better: {improvements} alerts in {RUNS} runs")
    print(f"shuffled: {false_alerts} alerts in {windows:,} windows; the budget allows {windows / 200:.0f}")


if __name__ == "__main__":
    app()
