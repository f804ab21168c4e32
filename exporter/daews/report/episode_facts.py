"""The words in which pages, reports and the terminal give an episode's state, impact and notifications."""

from daews.episodes.episode import Episode, FiringReason, Impact
from daews.episodes.wording import UNNOTIFIED_STEP, number, percent

_MOST_FEATURES = 3
_VERDICTS = {"harmful": "harmful", "harmless": "harmless so far", "unknown": "not yet clear"}
_WHY_AGAIN: dict[FiringReason | None, str] = {
    "grew": "it has grown",
    "spread": "it has spread",
    "harm": "the model's loss is now up",
}


def firing_state(episode: Episode) -> str:
    if episode.resolved_at:
        return "ended"
    if episode.is_firing:
        return "firing"
    return "settled" if episode.firing else "not firing"


def is_unnotified(episode: Episode) -> bool:
    """Returns whether it has level 1 only because the labels or another warning speak for it."""
    return episode.level == 1 and episode.next_step == UNNOTIFIED_STEP


def why_fired_again(episode: Episode) -> str | None:
    """Returns the reason for the newest notification, or None if there has been at most one."""
    if len(episode.firing) < 2:
        return None
    return _WHY_AGAIN.get(episode.fired_because, "its level rose")


def impact_text(impact: Impact) -> str:
    """Returns the verdict with its basis."""
    if impact.loss is None or impact.reference_loss is None:
        return "unknown, as no recent labels measure the loss"
    cohort = f" in {impact.cohort}" if impact.cohort else ""
    figures = f"{impact.measure}{cohort} is {number(impact.loss)}, against {number(impact.reference_loss)}"
    return f"{_VERDICTS[impact.verdict]} ({impact.basis}: {figures} in the reference)"


def importance_text(impact: Impact) -> str | None:
    """Returns the shares of the most important features, or None if there is no estimate."""
    ranked = sorted(impact.importance.items(), key=lambda item: -item[1])[:_MOST_FEATURES]
    shares = ", ".join(f"{name} {percent(share)}" for name, share in ranked)
    return f"{shares} of the prediction's variance (estimated)" if ranked else None


def facts(episode: Episode) -> dict[str, str]:
    """Returns the episode's segment, impact and importance, as far as it has them, each under its title."""
    found = {
        "Segment": " and ".join(episode.segment or ()),
        "Impact": impact_text(episode.impact),
        "Importance": importance_text(episode.impact),
    }
    return {title: text for title, text in found.items() if text}
