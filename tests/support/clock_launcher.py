"""Runs daews with its wall clock shifted by the seconds in a file, which may change while it runs.

The host's clock is not a test's to set. The monotonic clock is left alone, as in a real step.
"""

import os
import sys
import threading
import time
from pathlib import Path

import time_machine

from daews.cli.main import app
from daews.encoders import weights
from daews.windows.schedules import event_time


def follow(file: Path, shift: float, clock) -> None:
    while True:
        time.sleep(0.05)
        if (wanted := float(file.read_text())) != shift:
            clock.shift(wanted - shift)
            shift = wanted


if __name__ == "__main__":
    file = Path(sys.argv.pop(1))
    shift = float(file.read_text())
    clock = time_machine.travel(time.time() + shift).start()
    threading.Thread(target=follow, args=(file, shift, clock), daemon=True).start()
    if not os.environ.get("REAL_TIMERS"):  # clients otherwise get up to a minute to resend
        event_time.MIN_RECOVERY = event_time.MAX_RECOVERY = 2_000_000
    weights.SHIPPED = os.environ.get("SHIPPED_ENCODERS", weights.SHIPPED)  # those of an earlier release
    app()
