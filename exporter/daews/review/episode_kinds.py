"""Tells apart the episodes for which other decisions are possible than their kind and level suggest."""

from daews.episodes.episode import Episode
from daews.report.episode_facts import is_unnotified


def may_be_intended(episode: Episode) -> bool:
    """Returns whether it is a gross break that a new unit, sign or order of columns explains.

    A column that was replaced by a default is not one, because it has lost its information.
    """
    return _leading_signal(episode) == "break"


def is_weak_signal(episode: Episode) -> bool:
    """Movement that has never fired is shown at level 1 too, but is no weak signal."""
    return episode.level < 2 and not is_unnotified(episode)


def is_harm(episode: Episode) -> bool:
    return _leading_signal(episode) == "loss"


def _leading_signal(episode: Episode) -> str | None:
    return episode.evidence[0].signal if episode.evidence else None
