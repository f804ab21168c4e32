"""Keeps a model's reference with its training run in MLflow, and logs a later check against it.

    MLFLOW_TRACKING_URI=http://127.0.0.1:5000 python log_to_mlflow.py

It needs daews, MLflow, pandas and scikit-learn. The data is generated, and one feature of the new rows moves.
"""

import tempfile
from pathlib import Path

import mlflow
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import daews

FEATURES = ["tenure", "usage", "tickets", "discount"]
REFERENCE = "daews/reference.parquet"


def scored(model: LogisticRegression, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[FEATURES].assign(probability=model.predict_proba(rows[FEATURES])[:, 1])


def train(training: pd.DataFrame, held_out: pd.DataFrame) -> tuple[LogisticRegression, str]:
    """Logs the held-out rows with their predictions, which show what is normal for this model."""
    with mlflow.start_run(run_name="training") as run, tempfile.TemporaryDirectory() as folder:
        model = LogisticRegression().fit(training[FEATURES], training["churned"])
        path = Path(folder, Path(REFERENCE).name)
        scored(model, held_out).to_parquet(path, index=False)
        mlflow.log_artifact(str(path), str(Path(REFERENCE).parent))
    return model, run.info.run_id


def check(rows: pd.DataFrame, training_run: str) -> None:
    """Compares new rows with the training run's reference, and logs the verdict and the report."""
    reference = mlflow.artifacts.download_artifacts(run_id=training_run, artifact_path=REFERENCE)
    comparison = daews.compare(reference, rows)
    with mlflow.start_run(run_name="check", tags={"training_run": training_run}):
        mlflow.set_tags({"daews.state": comparison.state, "daews.drifted": ",".join(comparison.drifted)})
        effects = comparison.to_frame().select("column", "effect").drop_nulls()
        mlflow.log_metrics(
            {f"effect/{column}": effect for column, effect in effects.rows() if column in rows}
        )
        mlflow.log_text(comparison.to_html(), "daews/report.html")
    print(comparison)


if __name__ == "__main__":
    values, labels = make_classification(9000, len(FEATURES), n_redundant=0, random_state=0)
    customers = pd.DataFrame(values, columns=FEATURES).assign(churned=labels)
    mlflow.set_experiment("churn")
    model, training_run = train(customers[:3000], customers[3000:6000])
    check(scored(model, customers[6000:].assign(usage=lambda rows: rows["usage"] + 1.5)), training_run)
