"""Trains every ablation and baseline, and compares them at the same false-alert rate.

python -m benchmarks.ablations --data FOLDER --grounding grounding_begin_wow.parquet
"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.ablations import public_streams, tables
from benchmarks.ablations.methods import compare
from benchmarks.h3 import run_h3
from daews.errors import InputError
from daews.offline.scenarios.settings import HELD_OUT
from daews.offline.training import curriculum
from daews.offline.training.examples import StreamExamples
from daews.offline.training.pretraining import Recipe, TrainingSet
from daews.offline.training.tuning import PRETRAINING_STEPS, PRETRAINING_STREAMS


def main(
    out: Annotated[Path, typer.Option(help="The folder for the tables and the JSON.")] = Path("ablations"),
    data: Annotated[
        Path | None, typer.Option(envvar="DAEWS_DATA_DIR", help="A folder with the public streams.")
    ] = None,
    grounding: Annotated[Path | None, typer.Option(help="Labelled answers, to test H3 too.")] = None,
    tests: Annotated[
        int, typer.Option(min=1, help="Held-out streams: so many generated, and so many real.")
    ] = 60,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    streams: Annotated[int, typer.Option(min=2, help="Generated streams to train on.")] = PRETRAINING_STREAMS,
    steps: Annotated[int, typer.Option(min=1, help="Of gradient descent.")] = PRETRAINING_STEPS,
    cache: Annotated[Path | None, typer.Option(help="A folder that keeps replayed streams.")] = None,
) -> None:
    """Train every ablation and baseline, and compare them at the same false-alert rate."""
    out.mkdir(parents=True, exist_ok=True)
    held_out = {"Held-out generator settings": curriculum.recordings((HELD_OUT,), range(tests), cache)}
    if data:
        public_streams.check_folder(data)
        held_out["Real streams"] = public_streams.recordings(data, tests, cache)
    else:
        print("Without --data, real streams are left out.")
    h3 = run_h3(grounding) if grounding else None

    print(f"Replaying {streams + tests * len(held_out)} streams.", flush=True)
    suites = {name: list(map(StreamExamples.of, recordings)) for name, recordings in held_out.items()}
    training_set = TrainingSet.of(Recipe(seed, streams, steps), cache)
    weights = training_set.complete()
    rows = []
    for row in compare(training_set, weights, suites):
        print(f"  {row.method}", flush=True)
        rows.append(row)

    markdown = tables.markdown(rows)
    figures = {"encoders": weights.digest, **tables.as_json(rows)}
    if h3:
        markdown += f"\n## H3\n\n{h3.markdown()}\n"
        figures["H3"] = h3.as_json()
    (out / "ablations.md").write_text(markdown, "utf-8")
    (out / "ablations.json").write_text(json.dumps(figures, indent=1, allow_nan=False) + "\n", "utf-8")
    print(f"Wrote {out / 'ablations.md'} and {out / 'ablations.json'}")


if __name__ == "__main__":
    try:
        typer.run(main)
    except InputError as error:
        sys.exit(f"error: {error}")
