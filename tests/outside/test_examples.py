"""The examples run in a clean environment that has daews' wheel beside MLflow 3, pandas and scikit-learn."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import httpx
import numpy as np
import polars as pl
import pytest

from daews.stack.bundle import ROOT
from daews.stack.programs import free_address
from support.environments import build_wheel, clean_variables, new_environment, run_clean
from support.stack import eventually

EXAMPLES = ROOT / "examples/python"
BESIDE = ("mlflow==3.19.0", "pandas", "scikit-learn", "nbclient", "ipykernel")
NO_USAGE_REPORTS = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data-science")
    return new_environment(folder / "environment", build_wheel(ROOT, folder / "dist"), *BESIDE)


def test_the_notebook_goes_from_a_model_to_a_warning(python, tmp_path):
    notebook = tmp_path / "notebook.ipynb"
    notebook.write_bytes((EXAMPLES / "model_to_warning.ipynb").read_bytes())
    done = run_clean(
        python.with_name("jupyter-execute"), "--inplace", notebook, cwd=tmp_path, HOME=str(tmp_path)
    )
    assert done.returncode == 0, done.stderr

    cells = json.loads(notebook.read_text())["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    _, april, comparison, _, replay, fired, _ = outputs
    assert april["data"]["text/plain"] == ["'fine'"]
    assert "channel=app: income: up" in "".join(comparison["data"]["text/plain"])
    assert all("".join(each["data"]["text/html"]).startswith("<iframe") for each in (comparison, replay))
    assert fired["text"][0].startswith("2026-05-11")
    assert " channel=app income " in fired["text"][0]


def test_the_batch_check_fails_only_the_bad_runs(python, tmp_path):
    def run(name, seed, amount="amount"):
        values = np.random.default_rng(seed).normal(50, 10, 2000)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"amount": values}).select(amount=amount).write_parquet(tmp_path / name)
        return name

    def check(batch):
        return run_clean(python, EXAMPLES / "batch_check.py", "past", batch, "report.html", cwd=tmp_path)

    for day in range(3):
        run(f"past/day=2026-01-0{day + 1}/scores.parquet", day)
    assert check(run("good.parquet", 10, pl.col("amount") + 1)).returncode == 0
    shifted = check(run("shifted.parquet", 11, pl.col("amount") + 5))
    assert (shifted.returncode, "amount: up by" in shifted.stdout) == (3, True)
    assert "amount" in (tmp_path / "report.html").read_text()
    assert check(run("gaps.parquet", 12, pl.when(pl.col("amount") < 55).then("amount"))).returncode == 4


@pytest.fixture
def mlflow(python, tmp_path):
    host, _, port = free_address().partition(":")
    flags = ["--host", host, "--port", port, "--workers", "1", "--backend-store-uri", "sqlite:///mlflow.db"]
    variables = clean_variables(**NO_USAGE_REPORTS, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    with (tmp_path / "mlflow.log").open("wb") as log:
        server = subprocess.Popen(
            [python.with_name("mlflow"), "server", *flags],
            cwd=tmp_path,
            env=variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    http = httpx.Client(base_url=f"http://{host}:{port}", timeout=60, trust_env=False)

    def is_ready():
        assert server.poll() is None, (tmp_path / "mlflow.log").read_text()
        with suppress(httpx.TransportError):
            return http.get("/health").is_success
        return False

    try:
        eventually(is_ready, "MLflow", 240)
        yield http
    finally:
        http.close()
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_mlflow_holds_the_reference_and_the_report(python, mlflow, tmp_path):
    variables = NO_USAGE_REPORTS | {"MLFLOW_TRACKING_URI": str(mlflow.base_url), "NO_PROXY": "127.0.0.1"}
    done = run_clean(python, EXAMPLES / "log_to_mlflow.py", cwd=tmp_path, **variables)
    assert done.returncode == 0, done.stderr

    found = mlflow.post("/api/2.0/mlflow/runs/search", json={"experiment_ids": ["1"]}).json()["runs"]
    runs = {run["info"]["run_name"]: run for run in found}

    def artifact(run, path):
        return mlflow.get("/get-artifact", params={"run_id": runs[run]["info"]["run_id"], "path": path})

    tags = {tag["key"]: tag["value"] for tag in runs["check"]["data"]["tags"]}
    assert (tags["daews.state"], tags["daews.drifted"].split(",")[0]) == ("drift", "usage")
    assert {each["key"]: each["value"] for each in runs["check"]["data"]["metrics"]}["effect/usage"] > 1
    assert pl.read_parquet(artifact("training", "daews/reference.parquet").content).height == 3000
    assert "usage" in artifact("check", "daews/report.html").text
