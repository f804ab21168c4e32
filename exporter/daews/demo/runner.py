"""Starts the demo's processes, runs its script against them, and prints what happens."""

import math
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from daews.demo.fleet import DEVICES, FIRMWARES, GATEWAYS, RATE, Conditions, Fleet
from daews.demo.script import Delivery, DemoStep, mismatches
from daews.demo.sidecar import MODEL, DemoSidecar, launch_sidecar
from daews.errors import InputError
from daews.stack.inbox import Notification
from daews.stack.local import Stack, run_stack
from daews.stack.programs import find_program

Say = Callable[[str, str | None], None]  # a text and its colour

_REFERENCE_SECONDS = 600
_SPEEDUP = 10
_DELIVERY_TIMEOUT_SECONDS = 60  # for one step's deliveries
_WIDTH = 100
_MARGIN = " " * 7


class DemoRunner:
    def __init__(self, fleet: Fleet, sidecar: DemoSidecar, stack: Stack, say: Say, began: float) -> None:
        self._fleet, self._sidecar, self._stack, self._say, self._began = fleet, sidecar, stack, say, began
        self._second = math.ceil(time.time())
        self._received: list[Notification] = []

    def play(self, steps: Sequence[DemoStep]) -> None:
        """Runs the steps. Raises InputError unless each expected notification came once, and no other."""
        for number, step in enumerate(steps, 1):
            self._narrate(step.narration, "cyan")
            start = self._second
            while not self._is_over(step, elapsed=self._second - start):
                self._send_one_second(step.conditions)
            found = mismatches(self._received, steps[:number])
            if step.harmless_feature:
                if movement := self._sidecar.harmless_movement(step.harmless_feature):
                    self._narrate("daews shows it at level 1, and has notified nobody.", "green")
                    self._print_fact("description", movement)
                else:
                    found.append(f"missing: harmless movement of {step.harmless_feature}")
            if found:
                raise InputError(
                    f"the demo did not go as it should ({'; '.join(found)}).{self._lateness_note()}"
                )
        self._narrate(
            "Three changes, two notified: the break and the harm, once each, and each to its owners.", "green"
        )

    def idle(self) -> None:
        self._narrate("Staying up, with healthy traffic. Ctrl-C stops it.", "cyan")
        self.list_urls()
        while True:
            self._send_one_second(Conditions())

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

    def _is_over(self, step: DemoStep, elapsed: int) -> bool:
        delivered = set(step.deliveries) <= set(map(Delivery.of, self._received))
        shown = not step.harmless_feature or bool(self._sidecar.harmless_movement(step.harmless_feature))
        return elapsed >= step.seconds and ((delivered and shown) or elapsed >= _DELIVERY_TIMEOUT_SECONDS)

    def _send_one_second(self, conditions: Conditions) -> None:
        """Sends one second's rows once it has passed, and prints the notifications that came meanwhile."""
        rows = self._fleet.second(self._second, conditions)
        self._second += 1
        time.sleep(max(self._second - time.time(), 0))
        self._sidecar.post(rows)
        for notification in self._stack.notifications[len(self._received) :]:
            self._received.append(notification)
            self._print_notification(notification)

    def _print_notification(self, notification: Notification) -> None:
        firing, annotations = notification.status == "firing", notification.annotations
        self._narrate(
            f"Alertmanager -> {notification.receiver}: "
            f"{notification.status.upper()} {notification.labels['alertname']}",
            "yellow" if firing else "green",
        )
        shown = ("summary", "description", "since", "diagnosis", "next_step") if firing else ("summary",)
        for key in shown:
            if key in annotations:
                self._print_fact(key.replace("_", " "), annotations[key])

    def _print_fact(self, name: str, text: str) -> None:
        lead = f"{_MARGIN}| {name:<13}"
        rest = f"{_MARGIN}|".ljust(len(lead))
        self._say(textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=rest), None)

    def _narrate(self, text: str, colour: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        lead = f"[{minutes}:{seconds:02}] "
        self._say("\n" + textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=_MARGIN), colour)

    def _lateness_note(self) -> str:
        late = sum(rows for _, rows in self._stack.query("daews_rows_late_total"))
        return f" {late:,.0f} rows were late: this machine paused, or is too busy." if late else ""


@contextmanager
def start_demo(seed: int, say: Say) -> Iterator[DemoRunner]:
    """Starts everything on loopback, and leaves no process or file behind."""
    began = time.monotonic()
    for name in ("prometheus", "alertmanager"):
        find_program(name)
    introduction = (
        f"The model `{MODEL}` predicts the power of {DEVICES} simulated pumps, "
        f"on {len(FIRMWARES)} firmware versions and "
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
        runner = DemoRunner(fleet, sidecar, stack, say, began)
        runner.list_urls()
        yield runner
