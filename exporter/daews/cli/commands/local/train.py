"""`daews train` fine-tunes the encoders on one model's history."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from daews.cli.console import say, warn
from daews.cli.model_choice import chosen_model
from daews.cli.options import (
    DEFAULT_CONFIG,
    ModelOption,
    StepsOption,
    StoreConfig,
    TrainingSeed,
    WeightsOption,
)
from daews.cli.store_access import open_store
from daews.cli.weights_file import prepare_training, write_weights
from daews.errors import InputError
from daews.ingest.formats.files import read_rows
from daews.offline.evaluation.events_file import read_events
from daews.offline.evaluation.folds import window_length
from daews.offline.evaluation.operations import read_alerts
from daews.offline.evaluation.recorded_traffic import RecordedTraffic
from daews.offline.scenarios.events import Event
from daews.offline.scenarios.scenario import Scenario
from daews.offline.scenarios.settings import HELD_OUT
from daews.offline.training.examples import StreamExamples
from daews.offline.training.recordings import record
from daews.offline.training.tuning import FINE_TUNING_STEPS, FINE_TUNING_STREAMS
from daews.report.replay_result import plural


def train(
    data: Annotated[Path, typer.Argument(help="Past traffic, in any format that replay reads.")],
    config: StoreConfig = DEFAULT_CONFIG,
    model: ModelOption = None,
    events: Annotated[
        Path | None, typer.Option(help="What happened in DATA, instead of the store's reviewed warnings.")
    ] = None,
    out: WeightsOption = Path("encoders.onnx"),
    steps: StepsOption = FINE_TUNING_STEPS,
    generated: Annotated[int, typer.Option(min=0, help="Generated streams to mix in.")] = FINE_TUNING_STREAMS,
    seed: TrainingSeed = 0,
) -> None:
    """Fine-tune the encoders on a model's reviewed history. Nothing uses them until they are approved.

    A confirmed or accepted warning counts as drift, an unreviewed one is left out, and all other time counts
    as stable. Reviews tell nothing of drift that raised no warning, so --events can be better.

    It learns from the first 70% of the windows, mixed with generated streams. It writes a file only if the
    Brier score on the later windows beats that of the shipped encoders.
    """
    prepare_training(out.parent)
    from daews.offline.training.fine_tuning import events_from_reviews, fine_tune

    chosen = chosen_model(config, model)
    recorded = RecordedTraffic.read(chosen, read_rows(data), data)
    if recorded.reference is None:
        raise InputError(
            f"model {chosen.name} has no `reference`; name a file of rows from before {data.name}"
        )
    for note in recorded.notes:
        warn(note)
    unreviewed: list[Event] = []
    if events:
        labelled = read_events(events, chosen.timezone, recorded.cohorts, recorded.span[1])
    else:
        with open_store(config, create=False) as store:
            labelled, unreviewed = events_from_reviews(read_alerts(store, chosen.name), recorded.span[1])
    left_out = plural(len(unreviewed), "unreviewed warning")
    say(f"Learning from {plural(len(labelled), 'event')}, without {left_out}.")
    horizon = HELD_OUT.horizon * window_length(recorded)
    scenario = Scenario(chosen, recorded.reference, recorded.rows, labelled, horizon)
    tuned = fine_tune(
        chosen.name,
        StreamExamples.of(record(scenario.replay, labelled, horizon)),
        unreviewed,
        steps,
        generated,
        seed,
    )
    say(f"Brier score on the later windows: {tuned.before:.4f} as shipped, {tuned.after:.4f} fine-tuned.")
    if tuned.weights is None:
        raise InputError("the fine-tuned encoders do no better than the shipped ones, so no file was written")
    write_weights(tuned.weights, out)
    arguments = shlex.join([str(out), "--config", str(config), "--model", chosen.name])
    say(f"Next: daews encoders propose {arguments}")
