"""Lets the event loop answer scrapes and probes promptly on a core that it shares with our other threads."""

import os
import sys
from contextlib import suppress


def give_way() -> None:
    """The calling thread, and those that it starts, keep their share of the core but no longer wake onto it.

    Otherwise they would seize the interpreter at each system call of the loop.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
