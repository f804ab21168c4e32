"""What each new snapshot means for past decisions. Doing it twice, as replicas do, changes nothing."""

import sqlalchemy as sa

from daews.config.schema import Model
from daews.review import history, paused_windows
from daews.review.actions.follow_up import follow
from daews.review.model_status import ModelStatus
from daews.review.records import WarningRecord
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.actions import Measures, read_performance, trim_performance
from daews.store.database import Store
from daews.store.episodes import open_episodes, read_episode
from daews.store.pauses import read_pauses

_NOISE = 3  # standard errors


def catch_up(store: Store, model: Model, gauges: ModelStatus) -> None:
    with store.writing() as connection:
        audit.lock(connection)
        for episode in open_episodes(connection, model.name):
            record = history.read_record(connection, episode)
            if record.standing in history.SILENCING and (growth := _growth(model, record, gauges)):
                audit.append(
                    connection, SYSTEM, history.LAPSED, model=model.name, subject=episode.id, detail=growth
                )
        _follow(connection, model, gauges)
        trim_performance(connection, model.name)  # only now: more may mature together than are kept


def _growth(model: Model, record: WarningRecord, gauges: ModelStatus) -> dict[str, float] | None:
    episode = record.warning
    if (now := gauges.effect(episode)) is None:
        return None
    # The smoothed effect is still catching up when a warning is new, so the findings count too.
    found = [abs(finding.effect or 0) for finding in episode.evidence if episode.kind == "drift"]
    then = max([history.deciding(record.reviews).effect or 0, *found])
    doubt = min(gauges.uncertainty(episode) or 0, 0.5) if episode.kind == "drift" else 0
    margin = max(model.min_effect, _NOISE * now * doubt / (1 - doubt))
    grown = now > max(then * model.review.regrowth, then + margin)
    return {"effect_at_review": then, "effect": now} if grown else None


def _follow(connection: sa.Connection, model: Model, gauges: ModelStatus) -> None:
    past = None
    for action in history.read_actions(connection, model=model.name, live=True):
        if (before := action.follow_up) is None or before.done:
            continue
        if past is None:
            paused = paused_windows.spans(read_pauses(connection, model.name))
            past = paused_windows.performance(read_performance(connection, model.name), paused, model)
        episode = read_episode(connection, action.warning)
        onset = episode.since if episode else before.since
        compared = _by_cohort(past) if episode and episode.resolution == "retired" else past
        after = follow(action, before, gauges, compared, onset, model.review.follow_windows)
        if after.rollback_due != before.rollback_due:
            history.change_action(connection, action, SYSTEM, "action.rollback_due", follow_up=after)
        elif after.done:
            history.change_action(connection, action, SYSTEM, "action.followed_up", follow_up=after)
        elif after != before:
            history.save_action(connection, action.model_copy(update={"follow_up": after}))


def _by_cohort(past: dict[int, Measures]) -> dict[int, Measures]:
    """Once the drifting cohort is gone, the whole model improves whatever the action did."""
    return {end: {name: each for name, each in known.items() if name != "all"} for end, known in past.items()}
