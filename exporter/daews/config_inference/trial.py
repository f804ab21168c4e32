"""Tries a guessed config on its own reference, so that a config that cannot work is noticed at once."""

from dataclasses import dataclass

from daews.config.schema import Model
from daews.config_inference.tuning import MIN_SCORED_SHARE, TRIAL_WINDOWS
from daews.ingest.batch import value_column
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import reference_from
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.monitor.monitor import Monitor
from daews.monitor.sensitivity import describe_sensitivity
from daews.windows.grid import in_slices
from daews.windows.schedules.recorded import ReplayWindows


@dataclass(frozen=True)
class ReferenceTrial:
    windows: int  # The windows with rows that were replayed.
    scored: int  # Those of them in which drift was scored.
    notes: list[str]


def try_on_reference(model: Model, table: InputTable) -> ReferenceTrial:
    """Learns the baseline from the reference's rows, and then scores its first windows."""
    reference = reference_from(table, model, "the reference")
    if model.label and model.prediction and model.task == "binary":  # It raises if the classes are unclear.
        labels, predictions = (
            reference.batch[value_column(each.column)] for each in (model.label, model.prediction)
        )
        BinaryLabels.of(model.label, labels, predictions)
    monitor = Monitor.start(model.model_copy(update={"encoders": "off"}), reference)
    notes = [*reference.notes, *monitor.baseline.notes]
    notes += filter(None, [describe_sensitivity(model, monitor.baseline)])
    recorded = ReplayWindows.of(reference.batch, model)
    filled = scored = 0
    first_windows = recorded.windows[:TRIAL_WINDOWS]
    for windows, rows, done in in_slices(first_windows, recorded.rows, lambda: monitor.max_windows):
        is_cut_short = recorded.cut_short and done == len(recorded.windows)
        timeline = monitor.advance(windows, [rows], cut_short=is_cut_short)
        filled += int((timeline.rows[:, 0] > 0).sum())
        scored += int(timeline.scored[:, 0].sum())

    if not scored:
        notes.append(
            f"This config scores no drift: the reference's {reference.batch.height:,} rows are too few to "
            "learn from. Only data quality will be checked. Give more rows, or a later --reference-until."
        )
    elif scored < MIN_SCORED_SHARE * filled:
        notes.append(
            f"Drift was scored in only {scored} of {filled} windows. A longer --window has more rows."
        )
    episodes = sorted(monitor.take_episodes(), key=lambda episode: episode.raised_at)
    if alerts := [episode for episode in episodes if episode.kind == "quality" or episode.level >= 2]:
        notes.append(
            f"The reference does not look normal throughout, since it raises {len(alerts)} "
            f"{'alert' if len(alerts) == 1 else 'alerts'} itself. The first is: {alerts[0].summary}"
        )
    return ReferenceTrial(filled, scored, notes)
