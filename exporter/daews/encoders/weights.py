"""Checks a file of trained encoders, and runs it with ONNX Runtime."""

from functools import cache

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from daews.arrays import Bools, Floats
from daews.encoders import onnx_loading
from daews.encoders.classes import CLASSES
from daews.encoders.inputs import INPUTS, LONG
from daews.errors import InputError

LARGEST = 2_000_000  # bytes
SHIPPED = "pretrained.onnx"
CARD = "daews.card"  # a key of the file's metadata


class FalseWarningCurve(BaseModel):
    """The log of a stable cohort's false warnings per window, as a line in the threshold's log odds."""

    intercept: FiniteFloat
    slope: float = Field(lt=0)

    def rarity(self, odds: Floats, scored: Bools) -> Floats:
        """Returns minus the log of the model's false warnings per window, with these odds as threshold."""
        cohorts = np.maximum(scored.sum(axis=1, keepdims=True), 1)
        return np.asarray(-self.intercept - self.slope * odds - np.log(cohorts))

    def odds_at(self, rate: float) -> float:
        """Returns the threshold, in log odds, at which one cohort gives this rate of false warnings."""
        return float((np.log(rate) - self.intercept) / self.slope)


class ModelCard(BaseModel):
    """The description that a file of encoders carries in its metadata."""

    inputs: tuple[str, ...]
    chance: FalseWarningCurve
    origin: str  # how it was trained, in words
    measured: dict[str, FiniteFloat] = {}  # on data that it was not trained on


class Weights:
    """A loaded file of encoders. A file that this version of daews cannot run raises `InputError`."""

    def __init__(self, content: bytes) -> None:
        if len(content) > LARGEST:
            raise InputError(f"a file of encoders may have at most {LARGEST:,} bytes")
        options = onnx_loading.load_runtime()
        self.content, self.digest = content, onnx_loading.digest_of(content)
        try:
            self._session = onnx_loading.open_session(content, options)
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self.card = ModelCard.model_validate_json(self.metadata[CARD])
            fits = self.card.inputs == INPUTS and self._gives_valid_output()
        except Exception:  # the errors of ONNX Runtime have no base of their own
            raise InputError("this is not a file that `daews train` wrote") from None
        if not fits:
            raise InputError("these encoders do not fit this version of daews; train them again")

    def __call__(self, horizons: Floats) -> tuple[Floats, Floats]:
        """Returns the log odds of drift and the classes' logits. `horizons` is [sample, step, input]."""
        odds, logits = onnx_loading.run(self._session, horizons)
        return odds, logits

    def _gives_valid_output(self) -> bool:
        odds, logits = self(np.ones((3, LONG, len(INPUTS)), np.float32))
        shaped = (odds.shape, logits.shape) == ((3,), (3, len(CLASSES)))
        return bool(shaped and np.isfinite(odds).all() and np.isfinite(logits).all())


@cache
def shipped() -> Weights:
    """Returns the pretrained encoders that come with daews."""
    return Weights(onnx_loading.read_packaged_file(SHIPPED))
