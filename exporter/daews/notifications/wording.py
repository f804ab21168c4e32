"""The sentences that a notification adds to its episode's summary."""

from collections.abc import Sequence

from daews.episodes.episode import Episode, FiringReason, Impact
from daews.episodes.figures import number, percent
from daews.windows.cohorts import ALL

_WHY_AGAIN: dict[FiringReason | None, str] = {
    "grew": "Fired again, because it has grown.",
    "spread": "Fired again, because it has spread.",
    "harm": "Fired again, because the model's loss is now up.",
}


def notification_text(episode: Episode, summary: str) -> str:
    """Returns a summary of the episode, after why it fired again and before its impact."""
    parts = (
        _WHY_AGAIN.get(episode.fired_because),
        summary,
        impact_in_words(episode.impact, episode.cohorts[:1]),
    )
    return " ".join(filter(None, parts))


def impact_in_words(impact: Impact, named: Sequence[str] = ()) -> str:
    """A sentence for a notification; empty if nothing is known. It names no cohort, so it may be public.

    It says so if the loss is not that of a cohort that has just been `named`.
    """
    if impact.loss is not None and impact.reference_loss is not None:
        verdict = {"harmful": "harmful", "harmless": "harmless so far", "unknown": "not yet clear"}
        resolution = max(abs(impact.loss - impact.reference_loss) / 4, impact.reference_loss / 1000)
        place = ""
        if named and impact.cohort not in named:
            place = " in all traffic" if impact.cohort == ALL else " in another of its cohorts"
        figures = f"{impact.measure} {number(impact.loss, resolution)} lately{place}, "
        figures += f"against {number(impact.reference_loss, resolution)}"
        return f"Impact: {verdict[impact.verdict]} (measured {figures} in the reference)."
    if impact.importance:
        name = max(impact.importance, key=impact.importance.__getitem__)
        share = percent(impact.importance[name])
        return f"Impact: not measured; {name} explains {share} of the prediction's variance."
    return ""
