"""The encoders' estimate for an episode's leading cohort, and the words of an episode that they raised."""

from pydantic import BaseModel

_EARLY = "Pre-emergent, not confirmed:"
_EARLY_STEP = "The detectors alone would not warn yet. Watch this cohort and gather labels before you act."


class Outlook(BaseModel):
    probability: float  # that drift is under way or about to begin
    classes: dict[str, float]
    uncertainty: float  # of the class, from 0 to 1
    weights: str  # the digest of the encoders' weights
    early: bool  # the encoders raised the level

    @property
    def likeliest(self) -> str:
        """The most probable kind of drift."""
        kinds = [name for name in self.classes if name not in ("stable", "transient")]
        return max(kinds, key=self.classes.__getitem__)

    @property
    def discount(self) -> float:
        """The factor by which a warning's confidence is multiplied."""
        return (1 + self.probability) / 2


def early_warning_fields(
    outlook: Outlook | None, summary: str, public_summary: str | None
) -> dict[str, str | None]:
    """Returns the fields that change in an episode that the encoders raised before the detectors would."""
    if not (outlook and outlook.early) or summary.startswith(_EARLY):
        return {}
    # The probability is left out, because it is not calibrated on real traffic.
    prefix = f"{_EARLY} most likely {outlook.likeliest}. "
    return {
        "summary": prefix + summary,
        "public_summary": public_summary and prefix + public_summary,
        "next_step": _EARLY_STEP,
    }
