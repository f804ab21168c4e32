"""The tutorial's commands take a file to a notification, through real Prometheus and Alertmanager."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from daews.stack.bundle import ROOT
from daews.stack.inbox import open_inbox
from daews.stack.programs import find_program, free_address
from support.stack import eventually

PAGE = (ROOT / "docs/tutorial.md").read_text()
PORTS = SIDECAR, _, _ = "9790", "9090", "9093"


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def write_orders(path):
    times = pl.datetime_range(date(2026, 1, 11), date(2026, 2, 11), "10m", eager=True)
    random = np.random.default_rng(0)
    amounts = random.lognormal(3.5, 0.4, len(times)).round(2)
    regions = random.choice(["north", "south"], len(times))
    pl.DataFrame({"timestamp": times, "amount": amounts, "region": regions}).write_parquet(path)


def free_ports():
    """Gives a port for each of the page's, since other programs may be using those."""
    return {port: free_address().rpartition(":")[2] for port in PORTS}


def replace_receiver(path, text):
    """Does the edit that the page asks for."""
    config, (receiver,) = yaml.safe_load(path.read_text()), yaml.safe_load(text)
    config["receivers"] = [
        receiver if old["name"] == receiver["name"] else old for old in config["receivers"]
    ]
    path.write_text(yaml.safe_dump(config))


@pytest.fixture
def shell(tmp_path):
    """Gives a function that types commands into one shell, waits for them, and returns all output so far."""
    ports, programs, output = free_ports(), tmp_path / "bin", tmp_path / "output"
    programs.mkdir()
    for name in ("prometheus", "alertmanager", "amtool"):
        (programs / name).write_text(f'#!/bin/sh\nexec "{find_program(name)}" "$@"\n')
        (programs / name).chmod(0o755)
    env = os.environ | {
        "PATH": os.pathsep.join(map(str, [programs, Path(sys.executable).parent, os.environ["PATH"]])),
        "DAEWS_URL": f"http://127.0.0.1:{ports[SIDECAR]}",
        "no_proxy": "127.0.0.1",
    }
    settings = {"cwd": tmp_path, "env": env, "text": True, "start_new_session": True}
    with (
        output.open("w") as log,
        subprocess.Popen(["bash", "-e"], stdin=subprocess.PIPE, stdout=log, stderr=log, **settings) as bash,
    ):

        def run(commands):
            done = tmp_path / "done"
            done.unlink(missing_ok=True)
            bash.stdin.write(re.sub("|".join(PORTS), lambda port: ports[port[0]], commands) + "touch done\n")
            bash.stdin.flush()
            eventually(lambda: done.exists() or bash.poll() is not None, commands)
            assert done.exists(), output.read_text()
            return output.read_text()

        try:
            yield run
        finally:
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)


@pytest.mark.stack
def test_the_commands_lead_to_the_alert_that_the_page_shows(shell, tmp_path):
    write_orders(tmp_path / "history.parquet")
    *until_the_alert, reload, stop = blocks(PAGE, "sh")
    (shown,), (receiver,) = blocks(PAGE, "text"), blocks(PAGE, "yaml")

    alert = shell("".join(until_the_alert)).splitlines()[-1]
    assert [part for part in shown.split("...") if part.strip() not in alert] == [], alert
    assert (tmp_path / "report/report.html").exists()

    with open_inbox() as inbox:
        receiver = receiver.replace("https://tickets.example", inbox.url)
        replace_receiver(tmp_path / "stack/alertmanager/alertmanager.yml", receiver)
        shell(reload)
        (notification,) = eventually(lambda: inbox.notifications, "the notification")
    assert (notification.status, notification.labels["alertname"]) == ("firing", "DaewsDataQualityIncident")
    assert re.search("`(about x100.*?)`", PAGE)[1] in notification.annotations["description"]
    shell(stop + "wait\n")
