"""Plays the story against the running stack, and tells it."""

import math
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from daews.demo.fleet import DEVICES, FIRMWARES, GATEWAYS, RATE, Faults, Fleet
from daews.demo.sidecar import MODEL, DemoSidecar, launch_sidecar
from daews.demo.story import Act, Delivery, departures
from daews.errors import InputError
from daews.stack.inbox import Notification
from daews.stack.local import Stack, run_stack
from daews.stack.programs import find_program

Say = Callable[[str, str | None], None]  # a text and its colour

_REFERENCE_SECONDS = 600
_SPEEDUP = 10
_PATIENCE_SECONDS = 60  # for one act's deliveries
_WIDTH = 100
_MARGIN = " " * 7


class Show:
    def __init__(self, fleet: Fleet, sidecar: DemoSidecar, stack: Stack, say: Say, began: float) -> None:
        self._fleet, self._sidecar, self._stack, self._say, self._began = fleet, sidecar, stack, say, began
        self._second = math.ceil(time.time())
        self._told: list[Notification] = []

    def play(self, acts: Sequence[Act]) -> None:
        """Raises InputError unless the acts' notifications came, each once, and no others."""
        for number, act in enumerate(acts, 1):
            self._narrate(act.narration, "cyan")
            start = self._second
            while self._second - start < act.seconds or (
                not set(act.deliveries) <= set(map(Delivery.of, self._told))
                and self._second - start < _PATIENCE_SECONDS
            ):
                self._tick(act.faults)
            if found := departures(self._told, acts[:number]):
                raise InputError(f"the demo did not go as it should ({'; '.join(found)}).{self._excuse()}")
        self._narrate("Two incidents, two receivers: each was sent once, and resolved once.", "green")

    def idle(self) -> None:
        self._narrate("Staying up, with healthy traffic. Ctrl-C stops it.", "cyan")
        self.list_urls()
        while True:
            self._tick(Faults())

    def list_urls(self) -> None:
        graph = urlencode(
            {"g0.expr": "cohort_layer:daews_level:max", "g0.tab": 0, "g0.range_input": "5m"}, safe=":"
        )
        for name, url in (
            ("sidecar", self._sidecar.url),
            ("evidence", f"{self._sidecar.url}/api/v1/warnings"),
            ("Prometheus", f"{self._stack.prometheus_url}/graph?{graph}"),
            ("Alertmanager", self._stack.alertmanager_url),
        ):
            self._say(f"  {name:<13}{url}", None)

    def _tick(self, faults: Faults) -> None:
        """Sends one second's rows once it has passed, and tells what was delivered meanwhile."""
        rows = self._fleet.second(self._second, faults)
        self._second += 1
        time.sleep(max(self._second - time.time(), 0))
        self._sidecar.post(rows)
        for notification in self._stack.notifications[len(self._told) :]:
            self._told.append(notification)
            self._tell(notification)

    def _tell(self, notification: Notification) -> None:
        firing, words = notification.status == "firing", notification.annotations
        self._narrate(
            f"Alertmanager -> {notification.receiver}: "
            f"{notification.status.upper()} {notification.labels['alertname']}",
            "yellow" if firing else "green",
        )
        for key in ("summary", "description", "since", "diagnosis", "next_step")[: None if firing else 1]:
            if key in words:
                lead = f"{_MARGIN}| {key.replace('_', ' '):<13}"
                rest = f"{_MARGIN}|".ljust(len(lead))
                self._say(
                    textwrap.fill(words[key], _WIDTH, initial_indent=lead, subsequent_indent=rest), None
                )

    def _narrate(self, text: str, colour: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        lead = f"[{minutes}:{seconds:02}] "
        self._say("\n" + textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=_MARGIN), colour)

    def _excuse(self) -> str:
        late = sum(rows for _, rows in self._stack.query("daews_rows_late_total"))
        return f" {late:,.0f} rows were late: this machine paused, or is too busy." if late else ""


@contextmanager
def stage(seed: int, say: Say) -> Iterator[Show]:
    """Starts everything on loopback, and leaves no process or file behind."""
    began = time.monotonic()
    for name in ("prometheus", "alertmanager"):
        find_program(name)
    introduction = (
        f"The model `{MODEL}` has {DEVICES} simulated sensors, on {len(FIRMWARES)} firmware versions and "
        f"behind {len(GATEWAYS)} gateways, which send {DEVICES * RATE} rows a second (seed {seed}). daews "
        f"learns from {_REFERENCE_SECONDS // 60} minutes of their past, then judges windows of one second. "
        f"Prometheus and Alertmanager are real, and run the shipped rules and routes with timers {_SPEEDUP} "
        "times faster."
    )
    say(textwrap.fill(introduction, _WIDTH) + "\n\nStarting...", None)
    fleet = Fleet(seed)
    with (
        TemporaryDirectory(prefix="daews-demo-") as folder,
        launch_sidecar(Path(folder), fleet.history(int(time.time()), _REFERENCE_SECONDS)) as sidecar,
        run_stack(Path(folder), [sidecar.address], _SPEEDUP) as stack,
    ):
        sidecar.wait_until_ready()
        show = Show(fleet, sidecar, stack, say, began)
        show.list_urls()
        yield show
