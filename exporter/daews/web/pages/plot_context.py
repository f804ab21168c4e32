"""Gathers from the store what a model's plots need: its history, and what is marked on the time axis."""

from urllib.parse import quote

from daews.config.schema import Model
from daews.plots.marks import pause_mark, reference_mark, release_marks
from daews.plots.period import PlotContext
from daews.references.storage import read_versions
from daews.store.pauses import read_pauses
from daews.web.api.history import stored_history
from daews.web.services import Services


def plot_context(services: Services, model: Model, root: str) -> PlotContext:
    """`root` is the path from the page to the root. The context has no episodes yet."""
    history = stored_history(services.store, model)
    with services.store.reading() as connection:
        pauses = read_pauses(connection, model.name)
        versions = read_versions(connection, model.name, ("active", "retired"))
    marks = [
        *(
            pause_mark(pause.start, pause.until, pause.reason, pause.cohorts)
            for pause in pauses
            if not pause.cancelled
        ),
        *(
            reference_mark(each.version, each.approved_at, f"{root}references/{model.name}/{each.version}")
            for each in versions
            if each.approved_at
        ),
        *release_marks(model, history),
    ]
    return PlotContext(
        model,
        history,
        model.timezone,
        sorted(marks, key=lambda mark: mark.start),
        link_to=lambda episode: f"{root}warnings/{quote(episode.id, safe='')}",
    )
