"""`daews demo` runs a simulated fleet through the whole stack."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from daews.cli.console import say
from daews.demo.runner import start_demo
from daews.demo.script import STEPS


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Stay up after the story, until Ctrl-C.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the simulated fleet.")] = 0,
) -> None:
    """Play a simulated sensor fleet with two incidents through Prometheus and Alertmanager."""

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt_once)
    try:
        with start_demo(seed, say) as runner:
            runner.play(STEPS)
            if keep:
                with suppress(KeyboardInterrupt):
                    runner.idle()
    except KeyboardInterrupt:
        say("\nInterrupted. Everything is stopped and removed.")
        raise typer.Exit(130) from None
    say("\nEverything is stopped and removed." + ("" if keep else " `daews demo --keep` stays up."))
    say("For your own data, start with `daews init DATA`.")


def _interrupt_once(*_: object) -> None:
    """Raises KeyboardInterrupt, and ignores later signals so that they cannot stop the clean-up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
