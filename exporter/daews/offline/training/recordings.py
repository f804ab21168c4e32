"""A stream as the encoders meet it, recorded once so that training need not run the engine again."""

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
    """Windows that were scored while calibration was provisional are left out."""
    with stage.recording() as takes:
        model = replay().model
    kept = sorted((each for each in takes if not each.provisional), key=lambda each: each.name)
    if not kept:
        raise InputError(
            f"model {model.name}: no window was scored with a finished calibration, so there is nothing "
            "to learn from; give it a reference with timestamps"
        )
    return Recording(
        [_joined(list(own)) for _, own in groupby(kept, lambda each: each.name)],
        list(events),
        horizon,
        [each.name for each in model.grounding.scores.values()] if model.grounding else [],
        model.label.column if model.label else "",
    )


def _joined(takes: list[RecordedWindows]) -> RecordedWindows:
    """Later takes may know more cohorts."""
    cohorts = len(takes[-1].cohorts)
    seen = [
        StageOutputs(**{name: widen(array, cohorts, 1) for name, array in vars(each.seen).items()})
        for each in takes
    ]
    return replace(
        takes[-1],
        starts=np.concatenate([each.starts for each in takes]),
        ends=np.concatenate([each.ends for each in takes]),
        seen=concatenated(seen),
        material=np.concatenate([widen(each.material, cohorts, 1) for each in takes]),
    )
