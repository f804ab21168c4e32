"""Records how many LLM answers each process holds in memory, so that they are counted if it ends."""

from collections.abc import Mapping

import sqlalchemy as sa

from daews.store.database import Store, replace_rows
from daews.store.schema.tables import models, waiting_text


def record(store: Store, process: str, answers: Mapping[str, int], at: int, gone_before: int) -> None:
    """Notes the answers by model, and counts as lost those that were last noted before `gone_before`."""
    with store.writing() as connection:
        for model, count in sorted(answers.items()):
            this_model = models.c.name == model
            connection.execute(sa.select(models.c.number).where(this_model).with_for_update())
            row = {"model": model, "process": process, "answers": count, "noted_at": at}
            replace_rows(connection, waiting_text, [row])
            gone = waiting_text.delete().where(
                waiting_text.c.model == model, waiting_text.c.noted_at < gone_before
            )
            if lost := sum(connection.scalars(gone.returning(waiting_text.c.answers))):
                counts = {"lost_answers": models.c.lost_answers + lost, "appends": models.c.appends + 1}
                connection.execute(models.update().where(this_model).values(counts))


def count_as_lost(store: Store, process: str, answers: Mapping[str, int]) -> None:
    """Counts a process's answers as lost at once."""
    record(store, process, answers, at=0, gone_before=1)
