"""`daews demo`: its fleet, its verdict, and the command itself."""

import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager

import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.demo.fleet import DEVICES, RATE, Conditions, Fleet
from daews.demo.script import STEPS, mismatches
from daews.stack.inbox import Notification
from daews.stack.programs import find_program
from support.sidecar import DAEWS
from support.stack import eventually


def test_the_fleet_follows_its_seed():
    assert Fleet(1).history(100, 3).equals(Fleet(1).history(100, 3))
    assert not Fleet(1).history(100, 3).equals(Fleet(2).history(100, 3))


def test_each_fault_touches_only_its_cohort():
    healthy, broken, overloaded = (
        Fleet(0).second(100, each)
        for each in (Conditions(), Conditions(wrong_unit=True), Conditions(overload=True))
    )
    assert healthy.height == DEVICES * RATE
    factor = pl.when(pl.col("gateway") == "east").then(100).otherwise(1)
    assert broken.equals(healthy.with_columns(pl.col("pressure") * factor))
    extra = pl.when(pl.col("firmware") == "2.4").then(1.5).otherwise(0)
    assert overloaded.equals(healthy.with_columns(pl.col("power") + extra))


def test_a_missing_repeated_or_misrouted_notification_fails_the_story():
    right = [
        Notification(each.receiver, {"status": each.status, "commonLabels": {"cohort": each.cohort}})
        for step in STEPS
        for each in step.deliveries
    ]
    first = "firing for gateway=east at daews-data-quality"
    assert mismatches(right, STEPS) == []
    assert mismatches(right[1:], STEPS) == [f"missing: {first}"]
    assert mismatches([*right, right[0]], STEPS) == [f"unexpected: {first}"]
    assert len(mismatches([Notification("daews-monitor", right[0].body), *right[1:]], STEPS)) == 2
    assert len(mismatches(right, STEPS[:3])) == 2  # those that came before their time


def test_without_prometheus_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("daews.stack.programs.ROOT", tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # leaves pytest's own handlers alone
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 1
    assert "apt install prometheus prometheus-alertmanager" in result.output


@contextmanager
def running_demo(directory, *flags):
    """Gives the process and a reader of its output. Afterwards no server and no file may be left."""
    for name in ("prometheus", "alertmanager"):
        find_program(name)  # here, where a missing one skips the test
    scratch, log = directory / "scratch", directory / "demo.log"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "DAEWS_STORE": f"sqlite:///{scratch}/mine.db"}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [DAEWS, "demo", *flags], env=environment, stdout=output, stderr=output, start_new_session=True
        )

    def wait_for(text):
        eventually(lambda: text in log.read_text() or process.poll() is not None, text, 300)
        assert text in log.read_text()
        return log.read_text()

    try:
        yield process, wait_for
    finally:
        process.terminate()
        process.wait(60)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)  # finds any child that it left
    assert not list(scratch.iterdir())


def test_the_story_happens_and_stays_up_until_ctrl_c(tmp_path):
    with running_demo(tmp_path, "--keep") as (process, wait_for):
        told = wait_for("Staying up")
        assert sorted(re.findall(r"-> (\S+): (\w+)", told)) == [
            ("daews-data-quality", "FIRING"),
            ("daews-data-quality", "RESOLVED"),
            ("daews-emerging-drift", "FIRING"),
        ]
        movement, broken, harm = re.sub(r"[\s|]+", " ", told).split("FIRING")
        assert "temperature: up by" in movement.partition("at level 1")[2]
        assert "pressure: about x100, like a change of unit" in broken
        assert "cohort firmware=2.4 (impact harmful)" in harm
        ports = set(re.findall(r"http://127\.0\.0\.1:(\d+)", told))
        assert len(ports) == 3
        for port in ports:
            socket.create_connection(("127.0.0.1", int(port)), timeout=30).close()
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert process.wait(60) == 0


def test_an_interrupted_story_is_no_success(tmp_path):
    with running_demo(tmp_path) as (process, wait_for):
        wait_for("The fleet is healthy")
        process.terminate()
        assert process.wait(60) == 130
