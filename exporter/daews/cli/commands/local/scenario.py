"""`daews scenario` writes a generated stream with labelled events."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from daews.cli.console import say
from daews.cli.options import FamilyOption, GeneratorSeed
from daews.errors import InputError
from daews.offline.scenarios.scenario import generate
from daews.offline.scenarios.settings import FAMILIES
from daews.report.replay_result import plural
from daews.report.write import prepare_folder, writing


def scenario(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("scenario"),
    family: FamilyOption = "held-out",
    seed: GeneratorSeed = 0,
) -> None:
    """Write a generated stream with its config, reference and labelled events."""
    prepare_folder(out)
    with writing(out):
        if any(out.iterdir()):
            raise InputError(f"--out: {out} is not empty, and its config could be lost; name a new folder")
        generated = generate(FAMILIES[family], seed)
        generated.write(out)
    live, config, events = (
        shlex.quote(str(out / name)) for name in ("live.parquet", "daews.yaml", "events.json")
    )
    say(f"Wrote {len(generated.live):,} live rows with {plural(len(generated.events), 'event')}. Next:")
    say(f"  daews evaluate {live} --config {config} --events {events}")
