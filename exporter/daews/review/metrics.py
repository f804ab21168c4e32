"""The gauges that come from people's decisions, and not from a monitor's snapshot."""

from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from daews.config.schema import Model
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.review import history
from daews.review.actions.storage import read_actions
from daews.review.documents import FLAGS, Action
from daews.store.audit import AuditHead
from daews.store.episodes import open_episodes


def review_samples(connection: sa.Connection, models: Iterable[Model], head: AuditHead) -> Iterator[Sample]:
    yield Sample(catalog.AUDIT_ENTRIES, (), head.number)
    yield Sample(catalog.AUDIT_HEAD, (str(head),), 1)
    for model in models:
        yield Sample(catalog.HIGH_RISK, (model.name,), model.risk == "high")
        for episode in open_episodes(connection, model.name):
            if decision := history.read_record(connection, episode).standing:
                metric = catalog.EPISODE_CONFIRMED if decision == "confirm" else catalog.EPISODE_DISMISSED
                yield Sample(metric, (model.name, episode.id), 1)
        yield from _action_samples(model.name, read_actions(connection, model=model.name, live=True))


def _action_samples(model: str, actions: list[Action]) -> Iterator[Sample]:
    for flag in FLAGS:
        yield Sample(catalog.FLAG, (model, flag), any(action.action == flag for action in actions))
    for action in actions:
        labels = model, action.warning, action.action, action.id
        if action.state != "recorded":
            yield Sample(catalog.HANDOFF_FAILING, labels, action.problem is not None)
        if action.follow_up:
            yield Sample(catalog.ROLLBACK_DUE, labels, action.follow_up.rollback_due is not None)
