"""The sentences that a notification adds to its episode's summary."""

from daews.episodes.episode import Episode, FiringReason, Impact
from daews.episodes.wording import number, percent

_WHY_AGAIN: dict[FiringReason | None, str] = {
    "grew": "Fired again, because it has grown.",
    "spread": "Fired again, because it has spread.",
    "harm": "Fired again, because the model's loss is now up.",
}


def notification_text(episode: Episode, summary: str) -> str:
    """Returns a summary of the episode, after why it fired again and before its impact."""
    parts = _WHY_AGAIN.get(episode.fired_because), summary, impact_in_words(episode.impact)
    return " ".join(filter(None, parts))


def impact_in_words(impact: Impact) -> str:
    """A sentence for a notification; empty if nothing is known. It names no cohort, so it may be public."""
    if impact.loss is not None and impact.reference_loss is not None:
        verdict = {"harmful": "harmful", "harmless": "harmless so far", "unknown": "not yet clear"}
        figures = f"{impact.measure} {number(impact.loss)}, against {number(impact.reference_loss)}"
        return f"Impact: {verdict[impact.verdict]} (measured {figures} in the reference)."
    if impact.importance:
        name = max(impact.importance, key=impact.importance.__getitem__)
        share = percent(impact.importance[name])
        return f"Impact: not measured; {name} explains {share} of the prediction's variance."
    return ""
