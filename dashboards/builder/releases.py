"""The overview's panels for a rollout: each candidate against its incumbent, on concurrent traffic."""

from daews.metrics import catalog

from .panels import Column, Line, Panel, graph, listing
from .queries import current

_EMPTY = "unknown, or no two releases side by side"
_PAIR = "{{model}} {{candidate}} against {{incumbent}}, {{bound}}"


def panels() -> list[Panel]:
    def beside(expression: str) -> str:
        return f"0 * {current(catalog.RELEASE_COMPARISON)}\n+ ignoring (state) group_left () {expression}"

    def difference(title: str, about: str, evidence: str) -> Panel:
        line = Line(current(catalog.RELEASE_DIFFERENCE, f'evidence="{evidence}"'), _PAIR + " {{measure}}")
        return graph(title, f"{about}, with its 95% bounds.", "none", line, empty=_EMPTY, from_zero=False)

    return [
        listing(
            "Releases compared",
            f"The gate is `{catalog.RELEASE_VERDICT.name}`: -1 differs or is worse, 1 is alike or better, "
            "and 0 until that is sure. A difference between releases raises no drift alert.",
            "model, candidate, incumbent, evidence, state, gate, rows",
            Column("gate", beside(current(catalog.RELEASE_VERDICT)), "none"),
            Column("rows", beside(current(catalog.RELEASE_ROWS)), "locale", decimals=0),
            empty=_EMPTY,
        ),
        difference(
            "Releases: predictions", "The distance between the two releases' predictions", "predictions"
        ),
        difference(
            "Releases: outcomes", "The candidate's extra loss, of which below 0 is better", "outcomes"
        ),
    ]
