"""The bodies of real inferences, at KServe's Python server and at MLServer, become the right rows.

KServe's logger is part of a Go program, which is not run. It passes both bodies on unchanged,
as this test does. Each server also has daews-client alone, with which its model logs the same inferences.
"""

import base64
import json
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from daews.stack.bundle import ROOT
from daews.stack.programs import free_address
from daews.store.database import Store
from daews.store.journal import log as journal
from support.environments import CLIENT_FROM_GIT, build_wheel, clean_variables, new_environment, run_clean
from support.model_servers import MODEL_SERVERS
from support.senders import event_headers
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

TYPES = {"floor": "categorical", "member": "categorical", "site": "categorical", "vector": "embedding"}
# By the form of the model's answer: the task, and the predictions for a negative and a positive row.
PREDICTIONS = {
    "probability": ("binary", (0.25, 0.75)),
    "probabilities": ("binary", (0.25, 0.75)),
    "boolean": ("binary", (0, 1)),
    "index": ("multiclass", ("no", "yes")),
    "name": ("multiclass", ("no", "yes")),
    "frame": ("multiclass", ("no", "yes")),
}
LOGGED = {"name": "logged", "window": "1000 rows", "timestamp": None, "features": {"p": "numeric"}}


def environment(server: str, folder: Path) -> Path:
    """A clean environment with the server and the client, which comes from a wheel or from a git URL."""
    client = build_wheel(ROOT / "client", folder / "dist") if server == "kserve" else CLIENT_FROM_GIT
    return new_environment(folder / "environment", *MODEL_SERVERS[server], client)


@contextmanager
def serving(script: list[Path], folder: Path, sidecar_url: str) -> Iterator[httpx.Client]:
    address, log = free_address(), folder / "server.log"
    with log.open("wb") as output:
        command = [*script, "serve", address.partition(":")[2]]
        variables = clean_variables(DAEWS_URL=sidecar_url)
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output)
    http = httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False)

    def is_ready() -> bool:
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return all(http.get(f"/v2/models/{name}/ready").is_success for name in PREDICTIONS)
        return False

    try:
        eventually(is_ready, "the model server", 180)
        yield http
    finally:
        http.close()
        process.kill()
        process.wait()


def model_of(case: dict) -> dict:
    columns, task = case["rows"][0], PREDICTIONS[case["output"]][0]
    return {
        "name": case["name"],
        "window": "1000 rows",  # it stays open, so the journal keeps its rows
        "timestamp": "at" if "at" in columns else None,
        "features": {name: TYPES.get(name, "numeric") for name in columns if name != "at"},
        "prediction": {"column": "p", "task": task},
        "kserve": {"classes": ["no", "yes"] if task == "multiclass" else []},
    }


def stored_rows(store: Store, model: dict) -> list[list[dict]]:
    """The rows of each of the model's batches. Without a timestamp, their time is that of their arrival."""
    batches = journal.batches(store, model["name"], range(100)).values()
    return [each.drop([] if model["timestamp"] else "time").to_dicts() for each in batches]


@pytest.mark.parametrize(("server", "inferences"), [("kserve", 36), ("mlserver", 19)])
def test_real_inferences_give_the_rows_that_flat_json_gives(server, inferences, tmp_path):
    script = [environment(server, tmp_path), Path(__file__).with_name("model_servers") / f"with_{server}.py"]
    printed = run_clean(*script, "requests", cwd=tmp_path)
    assert printed.returncode == 0, printed.stderr
    cases = [json.loads(line) for line in printed.stdout.splitlines()]
    assert len(cases) == inferences
    models = list(map(model_of, cases))

    with (
        run_sidecar(write_config(tmp_path, *models, LOGGED)) as sidecar,
        serving(script, tmp_path, f"http://{sidecar.address}") as http,
    ):
        for case in cases:
            request = base64.b64decode(case["body"])
            response = http.post(case["path"], content=request, headers=case["headers"])
            assert response.status_code == 200, (case["name"], response.text)
            media = {"Content-Type": case["headers"]["Content-Type"]}  # the request's, on both events
            for side, body in (("request", request), ("response", response.content)):
                headers = event_headers(case["name"], side, "1") | media
                sidecar.http.post("/kserve", content=body, headers=headers).raise_for_status()

            values = PREDICTIONS[case["output"]][1]
            rows = zip(case["rows"], case["positive"], strict=True)
            sidecar.post(case["name"], [row | {"p": values[positive]} for row, positive in rows])

        with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:

            def without_both_batches() -> list[str]:
                assert "WARNING kserve" not in sidecar.log, sidecar.log
                return [model["name"] for model in models if len(stored_rows(store, model)) < 2]

            eventually(lambda: not without_both_batches(), "the rows of every inference")
            batches = {model["name"]: stored_rows(store, model) for model in models}

            def logged() -> list[float]:
                return [row["value:p"] for rows in stored_rows(store, LOGGED) for row in rows]

            answered = [0.75 if positive else 0.25 for case in cases for positive in case["positive"]]
            eventually(lambda: len(logged()) >= len(answered), "the rows that the client logged")
            assert logged() == answered

    assert not any(value for rows, _ in batches.values() for row in rows for value in flaws(row))
    assert {name: pair for name, pair in batches.items() if pair[0] != pair[1]} == {}


def flaws(row: dict) -> list[int]:
    """Two batches could be equal by being equally unreadable. Only the column `gap` may have flaws."""
    return [value for name, value in row.items() if name.startswith("flaw:") and name != "flaw:gap"]
