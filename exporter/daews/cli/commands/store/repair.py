"""`daews repair` finds damaged state in the store, and can remove it."""

import time
from typing import Annotated

import typer

from daews.cli.console import say
from daews.cli.options import DEFAULT_CONFIG, StoreConfig
from daews.cli.store_access import explaining_failure, open_without_upgrade, operator
from daews.errors import InputError
from daews.store.maintenance import repair as repairs


def repair(
    config: StoreConfig = DEFAULT_CONFIG,
    reset: Annotated[bool, typer.Option("--reset", help="Remove what is damaged.")] = False,
) -> None:
    """Check every model's stored state. With --reset, a damaged one starts again from its reference.

    It exits with 1 if anything is damaged, and says what a reset would cost. A reset ends the model's
    warnings about values, and an outcome layer loses the rows that waited for labels. Waiting rows,
    references, the history and incidents about missing rows stay. A running sidecar carries on within a
    minute.

    It never removes state that a newer daews wrote. It does not check episodes, actions, pauses or reference
    versions; if one of those is damaged, restore a backup.
    """

    with explaining_failure("repair"), open_without_upgrade(config) as store:
        found = repairs.find_damage(store)
        for damage in found:
            if reset:
                ended = repairs.repair(store, damage, operator(), time.time_ns() // 1000)
                say(f"Removed from {damage}. Warnings ended: {', '.join(e.id for e in ended) or 'none'}.")
            else:
                cost = "scores, levels and warnings about values" if damage.resets else "no score or warning"
                say(f"Damaged in {damage}. A reset costs {cost}.")
    if not found:
        say("Every stored part is whole.")
    elif not reset:
        raise InputError("restore a backup, or add --reset")
