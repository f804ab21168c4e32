"""Stores actions, and the recent performance that their follow-up compares."""

from collections.abc import Mapping

import sqlalchemy as sa

from daews.store.database import replace_rows
from daews.store.schema.documents import PERFORMANCE
from daews.store.schema.review_tables import actions, performance

Measures = Mapping[str, Mapping[str, float]]  # By cohort, and then by measure.
_WINDOWS_KEPT = 200


def write_action(connection: sa.Connection, **row: object) -> None:
    replace_rows(connection, actions, [row])


def find_actions(connection: sa.Connection, **wanted: object) -> list[str]:
    """Gives the documents of the actions whose columns have these values, oldest first."""
    query = sa.select(actions.c.body).where(*(actions.c[name] == value for name, value in wanted.items()))
    return list(connection.scalars(query.order_by(actions.c.entry)))


def write_performance(connection: sa.Connection, model: str, windows: Mapping[int, Measures]) -> None:
    rows = [
        {"model": model, "window_end": end, "body": PERFORMANCE.dump(measures)}
        for end, measures in windows.items()
    ]
    replace_rows(connection, performance, rows)


def trim_performance(connection: sa.Connection, model: str) -> None:
    of_model = performance.c.model == model
    end = performance.c.window_end
    oldest = connection.scalar(
        sa.select(end).where(of_model).order_by(end.desc()).offset(_WINDOWS_KEPT).limit(1)
    )
    if oldest is not None:
        connection.execute(performance.delete().where(of_model, end <= oldest))


def read_performance(connection: sa.Connection, model: str) -> dict[int, Measures]:
    """Gives the measures by each window's end, oldest first."""
    query = performance.select().where(performance.c.model == model).order_by(performance.c.window_end)
    return {row.window_end: PERFORMANCE.parse(row.body) for row in connection.execute(query)}
