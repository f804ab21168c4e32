"""What the encoders made of an episode's leading cohort, and the words of a pre-emergent warning."""

from pydantic import BaseModel

_EARLY = "Pre-emergent, not confirmed:"
_EARLY_STEP = "The detectors alone would not warn yet. Watch this cohort and gather labels before you act."


class Outlook(BaseModel):
    probability: float  # that drift is under way or about to begin
    classes: dict[str, float]
    uncertainty: float  # of the class, from 0 to 1
    weights: str  # their digest
    early: bool  # the encoders raised the level

    @property
    def likeliest(self) -> str:
        """Of the kinds of drift."""
        kinds = [name for name in self.classes if name not in ("stable", "transient")]
        return max(kinds, key=self.classes.__getitem__)

    @property
    def discount(self) -> float:
        """What a warning's confidence is multiplied by."""
        return (1 + self.probability) / 2

    @property
    def in_words(self) -> str:
        # No calibration reaches as far as certainty.
        return f"{min(self.probability, 0.99):.0%} probability of drift, most likely {self.likeliest}"


def worded(outlook: Outlook | None, summary: str, public_summary: str | None) -> dict[str, str | None]:
    """The fields of an episode that change."""
    if not (outlook and outlook.early) or summary.startswith(_EARLY):
        return {}
    before = f"{_EARLY} {outlook.in_words}. "
    return {
        "summary": before + summary,
        "public_summary": public_summary and before + public_summary,
        "next_step": _EARLY_STEP,
    }
