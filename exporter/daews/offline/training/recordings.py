"""Records what the encoders receive during a replay, so that training need not replay the stream again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from daews.arrays import concatenated, widen
from daews.encoders import stage
from daews.encoders.inputs import StageOutputs
from daews.encoders.observations import RecordedWindows
from daews.errors import InputError
from daews.monitor.outputs.timeline import History
from daews.offline.scenarios.events import Event


@dataclass(frozen=True)
class Recording:
    layers: list[RecordedWindows]  # the model's own columns come first
    events: list[Event]
    horizon: int  # microseconds
    grounding_columns: list[str]
    label_column: str


def record(replay: Callable[[], History], events: Sequence[Event], horizon: int) -> Recording:
    """Runs a replay and records it, leaving out windows that were scored under a provisional calibration."""
    with stage.recording() as parts:
        model = replay().model
    calibrated = sorted((part for part in parts if not part.provisional), key=lambda part: part.name)
    if not calibrated:
        raise InputError(
            f"model {model.name}: no window was scored with a finished calibration, so there is nothing "
            "to learn from; give it a reference with timestamps"
        )
    return Recording(
        [_joined(list(group)) for _, group in groupby(calibrated, lambda part: part.name)],
        list(events),
        horizon,
        [score.name for score in model.grounding.scores.values()] if model.grounding else [],
        model.label.column if model.label else "",
    )


def _joined(parts: list[RecordedWindows]) -> RecordedWindows:
    """Joins the parts of one layer. Later parts may have more cohorts, so earlier ones are widened."""
    cohorts = len(parts[-1].cohorts)
    seen = [
        StageOutputs(**{name: widen(array, cohorts, 1) for name, array in vars(part.seen).items()})
        for part in parts
    ]
    return replace(
        parts[-1],
        starts=np.concatenate([part.starts for part in parts]),
        ends=np.concatenate([part.ends for part in parts]),
        seen=concatenated(seen),
        material=np.concatenate([widen(part.material, cohorts, 1) for part in parts]),
    )
