"""Tells apart the episodes for which other decisions are possible than their kind and level suggest."""

from daews.episodes.episode import Episode

GROSS_BREAK_SIGNAL = "break"


def may_be_intended(episode: Episode) -> bool:
    """Returns whether it is a gross break that a new unit, sign or order of columns explains.

    A column that was replaced by a default is not one, because it has lost its information.
    """
    return bool(episode.evidence) and episode.evidence[0].signal == GROSS_BREAK_SIGNAL


def is_weak_signal(episode: Episode) -> bool:
    """Movement that has never fired is shown at level 1 too, but its record has the level that it reached."""
    return max(episode.level, episode.record.level if episode.record else 0) < 2
