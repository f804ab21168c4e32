"""Episodes, open and resolved, kept as the JSON that the API gives."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from daews.policy.episode import Episode, instant
from daews.store.database import Store, replace_rows
from daews.store.tables import episodes


@dataclass(frozen=True)
class Search:
    models: Collection[str]
    id: str | None = None
    kind: str | None = None
    open: bool | None = None
    min_level: int = 0
    since: datetime | None = None
    limit: int = 100
    offset: int = 0


def _micros(moment: datetime) -> int:
    return (moment - instant(0)) // timedelta(microseconds=1)


def write_episodes(connection: sa.Connection, changed: Sequence[Episode], now: int) -> None:
    rows = {
        episode.id: {
            "model": episode.model,
            "id": episode.id,
            "kind": episode.kind,
            "level": episode.level,
            "open": episode.resolved_at is None,
            "raised_at": _micros(episode.raised_at),
            "written_at": now,
            "body": episode.model_dump_json(),
        }
        for episode in changed
    }
    replace_rows(connection, episodes, list(rows.values()))


def find_episodes(store: Store, search: Search) -> list[str]:
    """Open episodes come first, so that no limit hides one behind history; then the newest."""
    query = sa.select(episodes.c.body).where(
        episodes.c.model.in_(search.models), episodes.c.level >= search.min_level
    )
    for name in ("id", "kind", "open"):
        if (wanted := getattr(search, name)) is not None:
            query = query.where(episodes.c[name] == wanted)
    if search.since is not None:
        query = query.where(episodes.c.raised_at >= _micros(search.since))
    query = query.order_by(episodes.c.open.desc(), episodes.c.raised_at.desc(), episodes.c.id)
    with store.reading() as connection:
        return list(connection.scalars(query.limit(search.limit).offset(search.offset)))
