"""Records what the forecast of harm receives while a deployment is replayed, and what then came true."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from daews.arrays import Floats, ratio, widen
from daews.config.schema import Model
from daews.config.sources import InMemory
from daews.encoders.harm import stage
from daews.encoders.harm.daily_history import DailyHistory, DailySequences
from daews.encoders.harm.tuning import HORIZON
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import read_reference
from daews.ingest.traffic_file import Traffic
from daews.layers.outcome.layer import OutcomeLayer
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.replay import replay_windows
from daews.notifications.loss import LossReport
from daews.offline.training.harm.deployment import Deployment
from daews.windows.cohorts import ALL
from daews.windows.schedules.recorded import ReplayWindows


@dataclass(frozen=True)
class HarmRecording:
    model: Model
    windows: stage.UnlabelledWindows
    reports: list[LossReport]
    # [window, cohort]: the next week's loss, as a multiple of the reference's; NaN if it has few labels.
    coming_loss: Floats

    @property
    def harmed(self) -> Floats:
        """1 where harm came, 0 where it did not, and NaN where that is unknown."""
        harmed = self.coming_loss > 1 + self.model.loss_tolerance
        return np.where(np.isnan(self.coming_loss) | ~self.windows.watched, np.nan, harmed)

    def sequences(self, label_delay: int | None = 0) -> DailySequences:
        """Returns the inputs as they are if labels take this many microseconds, or with None, never come."""
        windows = self.windows
        if label_delay is None:
            vectors = windows.vectors(self.model, ())
        else:
            vectors = windows.vectors(self.model, self.reports, label_delay)
        return DailyHistory.empty().add(windows.ends, vectors)


def record(deployment: Deployment) -> HarmRecording:
    """Replays the model's own columns and its loss. The other layers give the forecast nothing."""
    model = deployment.model.model_copy(update={"reference": InMemory("reference", deployment.reference)})
    reference = read_reference(model)
    assert reference
    windows = ReplayWindows.of_stream(Traffic.of_table(InputTable(deployment.live), model.name, model), model)
    layer = replace(OutcomeLayer.of(model), approved=ApprovedReference("", lambda: reference))
    with stage.recording() as parts:
        replay_windows(model, reference, windows)
    cohorts = parts[-1].cohorts
    unlabelled = stage.UnlabelledWindows(
        cohorts,
        np.concatenate([part.ends for part in parts]),
        np.concatenate([widen(part.inputs, len(cohorts), 1) for part in parts]),
        np.concatenate([widen(part.watched, len(cohorts), 1) for part in parts]),
    )
    coming_loss = np.stack([_coming_loss(deployment, name, unlabelled.ends) for name in cohorts], axis=1)
    return HarmRecording(deployment.model, unlabelled, layer.loss_reports(windows), coming_loss)


def _coming_loss(deployment: Deployment, cohort: str, ends: np.ndarray) -> Floats:
    """Works the loss out from the rows, so that the truth does not rest on daews's own measure of it."""
    model = deployment.model
    assert model.timestamp and model.prediction and model.label
    error = pl.col(model.prediction.column) - pl.col(model.label.column)
    loss = (error**2 if model.task == "binary" else error.abs()).alias("loss")
    column, _, value = cohort.partition("=")
    inside = pl.lit(True) if cohort == ALL else pl.col(column) == value
    reference, live = (
        rows.filter(inside).select(pl.col(model.timestamp).dt.epoch("us"), loss).drop_nulls()
        for rows in (deployment.reference, deployment.live)
    )
    times, sums = live[model.timestamp].to_numpy(), np.append(0, np.cumsum(live["loss"].to_numpy()))
    first, last = np.searchsorted(times, [ends, ends + HORIZON])
    enough = (last - first >= np.median(last - first) / 2) & (ends + HORIZON <= ends[-1])
    multiple = ratio(sums[last] - sums[first], (last - first) * reference["loss"].to_numpy().mean(), np.nan)
    return np.where(enough, multiple, np.nan)
