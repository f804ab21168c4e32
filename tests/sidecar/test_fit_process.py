"""Fits run in a child process, whose failure or cancellation costs the sidecar nothing else."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from daews.config.load import load_config
from daews.errors import InputError
from daews.ingest.reference_file import read_isolated, read_reference
from daews.isolation import FitError, isolated, running_with
from daews.runtime.fit_process import FitProcess
from support.sidecar import Sidecar, run_sidecar, running, write_config
from support.stack import eventually

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it finds children in /proc")

PLAIN = {"name": "plain", "window": "10 rows", "features": {"x": "numeric"}}
FITTED = PLAIN | {"name": "fitted", "reference": "reference.parquet"}


@pytest.fixture
def folder(tmp_path):
    pl.DataFrame({"x": np.random.default_rng(0).normal(size=2000)}).write_parquet(
        tmp_path / "reference.parquet"
    )
    return tmp_path


def held_fit(sidecar: Sidecar, folder: Path, name: str) -> int:
    """Adds a model to the config, and returns the process of its fit, which is stopped so that it lasts."""
    write_config(folder, PLAIN, FITTED | {"name": name})
    sidecar.process.send_signal(signal.SIGHUP)
    (child,) = eventually(sidecar.children, "a fit to begin")
    os.kill(child, signal.SIGSTOP)
    return child


def assert_scores(sidecar: Sidecar) -> None:
    closed = sidecar.value("daews_windows_closed_total", model="plain") or 0
    sidecar.post("plain", [{"x": float(row)} for row in range(10)])
    sidecar.wait_for("daews_windows_closed_total", closed + 1, model="plain")


def test_a_fit_past_the_memory_limit_is_told_and_leaves_the_other_models_running(folder):
    with run_sidecar(write_config(folder, FITTED, PLAIN), "--max-memory-mib", "1") as sidecar:
        assert_scores(sidecar)

        assert sidecar.value("daews_fit_failed", model="fitted", reason="memory") == 1
        assert sidecar.value("daews_model_healthy", model="fitted") == 0
        assert sidecar.value("daews_fit_failed", model="plain") is None
        failed, plain = sidecar.get("/api/v1/models")
        assert (failed["healthy"], plain["healthy"], plain["fit_failure"]) == (False, True, None)
        assert "needs more than the sidecar's 1 MiB" in failed["fit_failure"]
        assert "It is not scored, as its fit needs more" in sidecar.http.get("/models/fitted").text
        assert "retried in 10 s" in sidecar.log


def test_a_reload_s_fit_may_be_killed_or_cancelled(folder):
    with run_sidecar(write_config(folder, PLAIN, FITTED)) as sidecar:
        assert sidecar.value("daews_reference_version", model="fitted") == 1
        assert not sidecar.children()

        os.kill(held_fit(sidecar, folder, "killed"), signal.SIGKILL)
        sidecar.wait_for("daews_config_refused", 1)
        assert "model killed: its fit was killed by SIGKILL" in sidecar.log
        assert [model["name"] for model in sidecar.get("/api/v1/models")] == ["plain", "fitted"]

        child = held_fit(sidecar, folder, "outdated")
        (folder / "daews.yaml").write_text("models: [")
        assert_scores(sidecar)
        assert child in running(), "an invalid config is no reason to give up a valid one"
        write_config(folder, PLAIN)
        eventually(lambda: len(sidecar.get("/api/v1/models")) == 1, "the newest config to be in force")
        assert child not in running()

        child = held_fit(sidecar, folder, "unfinished")
        assert sidecar.stop() == 0
        assert child not in running()


def test_errors_come_back_from_the_child_and_it_serves_the_next_fit():
    with closing(FitProcess(None)) as process, running_with(process.run):
        child = isolated("m", os.getpid)
        assert child != os.getpid()
        with pytest.raises(InputError, match=r"^bad$"):
            isolated("m", exec, "from daews.errors import InputError; raise InputError('bad')")
        for work, cause in [(partial(int, "x"), "crashed"), (partial(bytearray, 2**60), "memory")]:
            with pytest.raises(FitError, match=r"^model m: its fit") as raised:
                isolated("m", work)
            assert raised.value.cause == cause
        assert isolated("m", os.getpid) == child
        large = np.arange(3_000_000.0).reshape(3, -1).T
        assert np.array_equal(isolated("m", np.negative, large), -large)

        with pytest.raises(FitError, match="killed by SIGKILL"):
            isolated("m", os.kill, child, signal.SIGKILL)
        assert isolated("m", os.getpid) != child


def test_a_large_reference_waits_outside_this_process_s_memory(tmp_path):
    pl.DataFrame({"x": np.arange(500_000.0)}).write_parquet(tmp_path / "reference.parquet")
    (model,) = load_config(write_config(tmp_path, FITTED)).models
    with closing(FitProcess(None)) as process, running_with(process.run):
        reference = read_isolated(model)

        assert "batch" not in vars(reference)
        assert reference.batch.equals(read_reference(model).batch)
        assert isolated("m", attrgetter("batch.height"), reference) == 500_000


def test_a_busy_child_does_not_outlive_a_killed_parent():
    endless = "import os; print(os.getpid(), flush=True)\nwhile True: pass"
    program = (
        "from functools import partial; from daews.runtime.fit_process import FitProcess\n"
        f"FitProcess(None).run(partial(exec, {endless!r}), lambda: None)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()

    eventually(lambda: child not in running(), "the child to end")
