"""What the dashboards have in common: variables, links and the grid."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from daews.metrics import catalog
from daews.stack.bundle import DAEWS_URL

from .panels import DATASOURCE, Panel
from .queries import DEPLOYMENT, USERS_NAMES, WITHOUT_BACKTICKS, select

Strip = tuple[int, Sequence[Panel]]  # a height, and the panels that share the width


def variable(name: str, series: str, several: bool = True, anything: str = ".+") -> dashboard.QueryVariable:
    query = f"label_values({series}, {name})"
    built = (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(DATASOURCE)
        .query(query)
        .definition(query)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    if name in USERS_NAMES:
        built.regex(WITHOUT_BACKTICKS)
    if several:
        built.multi(True).include_all(True).all_value(anything)
        built.current(model.VariableOption(text=["All"], value=["$__all"]))
    return built


def model_variables(several: bool = True) -> list[dashboard.QueryVariable]:
    """Each narrows the next. All of `cluster` and `namespace` also matches targets that have none."""

    def known(depth: int) -> str:
        return select(catalog.WINDOWS_CLOSED, scope=DEPLOYMENT[:depth])

    return [
        variable("cluster", catalog.WINDOWS_CLOSED.name, anything=".*"),
        variable("namespace", known(1), anything=".*"),
        variable("job", known(2)),
        variable("model", known(3), several),
    ]


def board(
    name: str,
    title: str,
    about: str,
    variables: Sequence[dashboard.QueryVariable],
    *content: Strip | str,
    span: str = "2d",
    pages: dashboard.DashboardLink | None = None,
) -> model.Dashboard:
    """A string in `content` starts a section. Alerts link to the uid, so it must never change.

    `pages` links to daews' own pages; without it, the link leads to the front page.
    """
    others = dashboard.DashboardLink("daews").type(model.DashboardLinkType.DASHBOARDS).tags(["daews"])
    pages = pages or dashboard.DashboardLink("Open daews").url(f"{DAEWS_URL}/").target_blank(True)
    built = (
        dashboard.Dashboard(f"daews / {title}")
        .uid(f"daews-{name}")
        .description(about)
        .tags(["daews"])
        .readonly()
        .timezone("utc")  # as in the alerts
        .time(f"now-{span}", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True))
        .link(pages.type(model.DashboardLinkType.LINK).icon("external link"))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for each in variables:
        built.with_variable(each)
    for part in content:
        if isinstance(part, str):
            built.with_row(dashboard.Row(part))
            continue
        height, panels = part
        for panel in panels:
            built.with_panel(panel.height(height).span(24 // len(panels)))
    result = built.build()
    for number, each_panel in enumerate(result.panels or [], 1):
        each_panel.id_val = number
    return result
