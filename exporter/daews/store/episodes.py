"""Stores episodes, open and resolved, with every earlier version of each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256

import sqlalchemy as sa

from daews.checkpoint.documents import EPISODE, without_version
from daews.episodes.episode import Episode, Resolution, instant
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.database import Store, replace_rows
from daews.store.schema.review_tables import audit as audit_table
from daews.store.schema.review_tables import episode_versions
from daews.store.schema.tables import episodes

CONFIRMED = 3  # The level that only a review gives.
EXPLAINED = "warning.explained"  # The event of a warning that a new reference will end.


@dataclass(frozen=True)
class EpisodeQuery:
    """The filters of a search. A filter that is None matches every episode."""

    models: Collection[str]
    id: str | None = None
    kind: str | None = None
    open: bool | None = None
    min_level: int = 0
    since: datetime | None = None
    limit: int = 100
    offset: int = 0
    resolution: str | None = None
    until: datetime | None = None
    person: str | None = None  # who has an entry in the audit log about it


def micros(moment: datetime) -> int:
    return (moment - instant(0)) // timedelta(microseconds=1)


def load_episode(body: str) -> Episode:
    return EPISODE.load(Episode, body)


def as_ended(episode: Episode, now: int, resolution: Resolution) -> Episode:
    """Ends an episode in place of its monitor, which is gone or has lost its state."""
    end = max(instant(now), episode.raised_at)
    ending = {"resolved_at": end, "resolution": resolution, "firing": episode.spans_until(end)}
    return episode.model_copy(update=ending)


def write_episodes(connection: sa.Connection, changed: Sequence[Episode], now: int) -> None:
    """Each real change becomes a version of the warning's record, and an entry of the audit log."""
    if changed:
        audit.lock(connection)
    for episode in {episode.id: episode for episode in changed}.values():
        known = connection.execute(episodes.select().where(episodes.c.id == episode.id)).first()
        if known and known.level == CONFIRMED and episode.level < CONFIRMED:  # A monitor knows no reviews.
            episode = episode.model_copy(update={"level": CONFIRMED})
        body = EPISODE.dump(episode)
        # The stored body is migrated first, so that a newer schema alone is no change.
        before = load_episode(known.body) if known else None
        if before and body == EPISODE.dump(before):
            continue
        event = "changed" if known else "raised"
        if episode.resolved_at:
            event = "resolved"
        detail = episode.model_dump(include={"kind", "level", "diagnosis", "summary"})
        detail |= _news_of_firing(before, episode)
        if episode.resolution:
            detail["resolution"] = episode.resolution
        if episode.resolution == "reset":
            detail |= _approval_behind_reset(connection, episode)
        detail["sha256"] = sha256(without_version(body).encode()).hexdigest()
        entry = audit.append(
            connection, SYSTEM, f"warning.{event}", model=episode.model, subject=episode.id, detail=detail
        )
        write_version(connection, episode, entry.number, now)


def _approval_behind_reset(connection: sa.Connection, episode: Episode) -> dict[str, object]:
    """What an audit entry adds if an approved reference, and not a new config, has ended the episode."""
    for entry in audit.read_entries(connection, model=episode.model, subject=episode.id):
        if entry.event == EXPLAINED:
            return {"reference_version": entry.detail["reference_version"], "approved_by": entry.actor}
    return {}


def _news_of_firing(before: Episode | None, episode: Episode) -> dict[str, object]:
    """What an audit entry adds if the episode has fired or settled, or its impact has another verdict."""
    news: dict[str, object] = {}
    if len(episode.firing) > (len(before.firing) if before else 0):
        news |= {"notification": len(episode.firing), "fired_because": episode.fired_because}
    if episode.is_settled and (news or (before and before.is_firing)):
        news["settled"] = True
    if episode.impact.verdict != (before.impact.verdict if before else "unknown"):
        news["impact"] = episode.impact.verdict
    return news


def write_version(connection: sa.Connection, episode: Episode, entry: int, now: int) -> None:
    """`entry` is the number of the audit entry that accounts for the change."""
    body = EPISODE.dump(episode)
    row = {
        "model": episode.model,
        "id": episode.id,
        "kind": episode.kind,
        "level": episode.level,
        "open": episode.resolved_at is None,
        "raised_at": micros(episode.raised_at),
        "written_at": now,
        "body": body,
    }
    replace_rows(connection, episodes, [row])
    connection.execute(episode_versions.insert().values(entry=entry, id=episode.id, body=body))


def read_episode(connection: sa.Connection, id: str, as_of: int | None = None) -> Episode | None:
    """Gives the episode as it is now, or as it was at an entry of the audit log."""
    query = sa.select(episodes.c.body).where(episodes.c.id == id)
    if as_of is not None:
        kept = episode_versions.c
        query = sa.select(kept.body).where(kept.id == id, kept.entry <= as_of).order_by(kept.entry.desc())
    body = connection.scalar(query.limit(1))
    return load_episode(body) if body else None


def open_episodes(connection: sa.Connection, model: str) -> list[Episode]:
    query = sa.select(episodes.c.body).where(episodes.c.model == model, episodes.c.open)
    return [load_episode(body) for body in connection.scalars(query.order_by(episodes.c.id))]


def ended_episodes(connection: sa.Connection, model: str, raised_after: int) -> list[Episode]:
    query = sa.select(episodes.c.body).where(
        episodes.c.model == model, ~episodes.c.open, episodes.c.raised_at > raised_after
    )
    return [load_episode(body) for body in connection.scalars(query.order_by(episodes.c.raised_at))]


def open_at_level(connection: sa.Connection, model: str, level: int) -> list[Episode]:
    query = sa.select(episodes.c.body).where(
        episodes.c.model == model, episodes.c.open, episodes.c.level == level
    )
    return [load_episode(body) for body in connection.scalars(query)]


def notified_at(episode: Episode) -> datetime:
    """When the episode last fired, which may be long after it was raised."""
    return episode.firing[-1][0] if episode.firing else episode.raised_at


def reviewed_drift(connection: sa.Connection, model: str, after: datetime) -> list[Episode]:
    """Gives the reviewed alerts that count against the budget and fired after a time, oldest first."""
    judged = sa.exists().where(
        audit_table.c.subject == episodes.c.id, audit_table.c.event.in_(["review.dismiss", "review.confirm"])
    )
    query = sa.select(episodes.c.body).where(
        episodes.c.model == model,
        episodes.c.kind == "drift",
        episodes.c.level.in_([2, CONFIRMED]),
        judged,
    )
    reviewed = map(load_episode, connection.scalars(query))
    return sorted((episode for episode in reviewed if notified_at(episode) > after), key=notified_at)


def search_episodes(store: Store, search: EpisodeQuery) -> list[Episode]:
    return [load_episode(body) for body in _matching_bodies(store, search)]


def find_episodes(store: Store, search: EpisodeQuery) -> list[str]:
    """Gives each episode's JSON as the API serves it, which is the text whose hash the audit log holds."""
    return [without_version(body) for body in _matching_bodies(store, search)]


def _matching_bodies(store: Store, search: EpisodeQuery) -> list[str]:
    """Open episodes come first, so that no limit hides one behind history; then the newest."""
    query = sa.select(episodes.c.body).where(
        episodes.c.model.in_(search.models), episodes.c.level >= search.min_level
    )
    for name in ("id", "kind", "open"):
        if (wanted := getattr(search, name)) is not None:
            query = query.where(episodes.c[name] == wanted)
    if search.resolution:  # Users' text cannot match, because its quotes are escaped.
        query = query.where(episodes.c.body.contains(f'"resolution":"{search.resolution}"'))
    if search.since is not None:
        query = query.where(episodes.c.raised_at >= micros(search.since))
    if search.until is not None:
        query = query.where(episodes.c.raised_at < micros(search.until))
    if search.person is not None:
        by_person = audit_table.c.subject == episodes.c.id, audit_table.c.actor == search.person
        query = query.where(sa.exists().where(*by_person))
    query = query.order_by(episodes.c.open.desc(), episodes.c.raised_at.desc(), episodes.c.id)
    with store.reading() as connection:
        return list(connection.scalars(query.limit(search.limit).offset(search.offset)))
