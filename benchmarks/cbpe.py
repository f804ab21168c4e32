"""Label-free accuracy on the census data, beside NannyML's CBPE; and false alerts on its shuffled rows.

    python benchmarks/cbpe.py DATA_DIR PEER_PYTHON

PEER_PYTHON is the interpreter of an environment with nannyml and statsmodels. DATA_DIR holds
census_ma_employment.parquet (folktables' ACS employment task, with the model outputs that NannyML publishes).
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import read_reference
from daews.ingest.traffic_file import Traffic
from daews.layers.outcome import performance
from daews.layers.outcome.columns import COHORT, ESTIMATE, LABEL, PREDICTED
from daews.layers.outcome.estimation.expectation import binary_estimator
from daews.layers.registry import replay_with_layers
from daews.windows.grid import WINDOW

SIZES, REPEATS, SHUFFLES = (1000, 2000, 5000, 10_000), 3, 10
PEER = """
import json, sys, time
import nannyml, pandas
data = pandas.read_parquet(sys.argv[1])
reference, rest = data[data.year == 2015], data[data.year > 2015].reset_index(drop=True)
for line in sys.stdin:
    size, metrics = json.loads(line)
    start = time.process_time()
    estimator = nannyml.CBPE(
        y_pred_proba="predicted_probability", y_pred="prediction", y_true="employed", metrics=metrics,
        chunk_size=size, problem_type="classification_binary",
    ).fit(reference)
    result = estimator.estimate(rest.drop(columns="employed"))
    seconds = time.process_time() - start
    values = result.filter(period="analysis").to_df()["accuracy"]["value"].tolist()
    print(json.dumps([seconds, values]), flush=True)
"""


def census_model(data: pl.DataFrame, size: int, reference: Path | None = None) -> Model:
    coded = [
        name for name, kind in data.schema.items() if kind == pl.String and name not in ("partition", "SEX")
    ]
    return Model.model_validate(
        {
            "name": "census",
            "reference": reference,
            "window": f"{size} rows",
            "cohorts": ["SEX"],
            "features": {"AGEP": "numeric"} | dict.fromkeys(coded, "categorical"),
            "prediction": {"column": "predicted_probability", "task": "binary"},
            "label": "employed",
        }
    )


def windowed(rows: pl.DataFrame, size: int) -> pl.DataFrame:
    columns = {PREDICTED: pl.col("predicted_probability"), LABEL: pl.col("employed").cast(pl.Float64)}
    return rows.select(**columns, **{WINDOW: pl.int_range(pl.len()) // size, COHORT: 0})


def estimate(reference: pl.DataFrame, rest: pl.DataFrame, model: Model) -> tuple[float, list[float]]:
    """Runs the fit and all five estimates, because daews has no way to ask for fewer."""
    start = time.process_time()
    curve, rows = binary_estimator(windowed(reference, 1)), windowed(rest, model.window.rows).drop(LABEL)
    table = performance.estimated(
        rows.with_columns(pl.Series(ESTIMATE, curve(rows[PREDICTED].to_numpy()))), model
    )
    return time.process_time() - start, table.sort(WINDOW)["estimated_accuracy"].to_list()


def compare(path: Path, peer_python: str) -> None:
    data = pl.read_parquet(path)
    reference, rest = data.filter(year=2015), data.filter(pl.col("year") > 2015)
    quiet = os.environ | {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1"}
    command = [peer_python, "-c", PEER, str(path)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=quiet
    ) as peer:

        def ask(size: int, metrics: list[str]) -> tuple[float, list[float]]:
            print(json.dumps([size, metrics]), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        print("rows | error: daews, CBPE | CPU ms: daews, CBPE accuracy only, CBPE with F1 and AUROC")
        for size in SIZES:
            model = census_model(data, size)
            truth = performance.realised(windowed(rest, size), model).sort(WINDOW)["accuracy"].to_numpy()
            runs = [
                (
                    estimate(reference, rest, model),
                    ask(size, ["accuracy"]),
                    ask(size, ["accuracy", "f1", "roc_auc"]),
                )
                for _ in range(REPEATS)
            ]
            errors = [f"{np.abs(values - truth).mean():.5f}" for _, values in runs[0][:2]]
            times = [f"{1e3 * statistics.median(run[at][0] for run in runs):.0f}" for at in range(3)]
            print(f"{size} | {', '.join(errors)} | {', '.join(times)}")


def shuffled(path: Path, size: int) -> None:
    data, alerts, windows = pl.read_parquet(path), [], 0
    with tempfile.TemporaryDirectory() as folder:
        model = census_model(data, size, Path(folder) / "reference.parquet")
        for seed in range(SHUFFLES):
            rows = data.sample(fraction=1, shuffle=True, seed=seed)
            rows.head(68_785).write_parquet(model.reference)
            traffic = Traffic.of_table(InputTable(rows.slice(68_785)), "the census", model)
            history = replay_with_layers(model, read_reference(model), traffic)
            alerts += [
                each.layers[0] for each in history.episodes if each.kind == "drift" and each.level >= 2
            ]
            windows += len(history.timeline.ends)
    allowed = windows / history.budget_windows
    print(f"shuffled, {windows} windows of {size} rows: false alerts {alerts}, of {allowed:.1f} allowed")


if __name__ == "__main__":
    file = Path(sys.argv[1]) / "census_ma_employment.parquet"
    compare(file, sys.argv[2])
    shuffled(file, 1000)
