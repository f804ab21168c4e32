"""The four kinds of panel. A state is green only by a mapped value, so no gap or default can be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from daews.stack.bundle import DAEWS_URL

from .queries import BLIP, FAULT, PAUSED, UNKNOWN

Panel = stat.Panel | statetimeline.Panel | table.Panel | timeseries.Panel
P = TypeVar("P", stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel)
Names = Mapping[float, tuple[str, str]]  # a text and a colour for each value

DATASOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
GREY = "#8e8e8e"
STATES: Names = {
    UNKNOWN: ("unknown", GREY),
    PAUSED: ("paused", "blue"),
    0: ("stable", "green"),
    BLIP: ("check failed", "super-light-purple"),
    1: ("1 weak signal", "yellow"),
    FAULT: ("pipeline fault", "purple"),
    2: ("2 emerging", "orange"),
    3: ("3 confirmed", "red"),
    4: ("4 critical", "dark-red"),
}
WHERE = " {{namespace}} {{cluster}}"  # tells apart models of one name; empty where targets have neither


def drill_down(source: str) -> dashboard.DashboardLink:
    """A link to the cohort whose labels are under `source`."""
    labels = "&".join(f"var-{name}=${{{source}.{name}:percentencode}}" for name in ("model", "cohort", "job"))
    kept = "&".join(f"${{{name}:queryparam}}" for name in ("datasource", "cluster", "namespace"))
    url = f"/d/daews-cohort?{labels}&{kept}&${{__url_time_range}}"
    return dashboard.DashboardLink("Open this cohort").url(url)


def model_page(name: str) -> dashboard.DashboardLink:
    """A link to a model's page, given the variable that has its name. `daews export` sets the address."""
    url = f"{DAEWS_URL}/models/${{{name}:percentencode}}"
    return dashboard.DashboardLink("Open this model in daews").url(url).target_blank(True)


def _warning_page() -> dashboard.DashboardLink:
    url = f"{DAEWS_URL}/warnings/${{__data.fields.episode:percentencode}}"
    return dashboard.DashboardLink("Open this warning in daews").url(url).target_blank(True)


def _mappings(names: Names) -> list[model.ValueMapping]:
    results = {
        f"{value:g}": model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (value, (text, colour)) in enumerate(names.items())
    }
    return [model.ValueMap(options=results)]


def _fixed(colour: str) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(colour)


def _legend() -> options.VizLegendOptions:
    return options.VizLegendOptions().show_legend(True).display_mode(common.LegendDisplayMode.LIST)


def _begin(panel: P, title: str, about: str, queries: Sequence[prometheus.Dataquery]) -> P:
    for letter, query in zip("ABCDEFGH", queries, strict=False):
        panel.with_target(query.ref_id(letter).datasource(DATASOURCE))
    return panel.title(title).description(about).datasource(DATASOURCE)


def _query(expression: str, legend: str = "") -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).legend_format(legend)


def number(
    title: str, about: str, expression: str, unit: str = "short", alarm: str = "", names: Names | None = None
) -> stat.Panel:
    """The value now, in the colour `alarm` from 1 up. A range query would show an old value as current."""
    panel = _begin(stat.Panel(), title, about, [_query(expression).instant()])
    panel.reduce_options(options.ReduceDataOptions().calcs(["last"])).text_mode(common.BigValueTextMode.VALUE)
    panel.graph_mode(common.BigValueGraphMode.NONE).unit(unit).no_value("unknown")
    if not alarm:
        return panel.color_scheme(_fixed("text")).mappings(_mappings(names) if names else [])
    steps = [model.Threshold(value=None, color="text"), model.Threshold(value=1, color=alarm)]
    panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
    return panel.thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))


def timeline(
    title: str, about: str, expression: str, legend: str, names: Names = STATES
) -> statetimeline.Panel:
    return (
        _begin(statetimeline.Panel(), title, about, [_query(expression, legend).range()])
        .color_scheme(_fixed(GREY))
        .mappings(_mappings(names))
        .unit("none")
        .no_value("unknown")
        .merge_values(True)
        .show_value(common.VisibilityMode.AUTO)
        .fill_opacity(80)
        .per_page(15)
        .legend(_legend())
    )


@dataclass(frozen=True)
class Line:
    expression: str
    legend: str
    colour: str = ""  # for a line that is one series
    dashed: bool = False


def threshold(expression: str, legend: str, colour: str) -> Line:
    return Line(expression, legend, colour, dashed=True)


def graph(
    title: str, about: str, unit: str, *lines: Line, empty: str = "unknown", from_zero: bool = True
) -> timeseries.Panel:
    """Drawn in steps, as a gauge keeps its value for a window."""
    queries = [_query(line.expression, line.legend).range() for line in lines]
    panel = _begin(timeseries.Panel(), title, about, queries)
    # By name, so that a feature or model has one colour in every panel.
    panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC_BY_NAME))
    for line, query in zip(lines, queries, strict=True):
        if line.colour:
            style = {"fill": "dash", "dash": [8, 6]} if line.dashed else {"fill": "solid"}
            settings = {"color": _fixed(line.colour).build(), "custom.lineStyle": style}
            panel.override_by_query(str(query.build().ref_id), _properties(settings))
    if from_zero:
        panel.axis_soft_min(0)
    return (
        panel.unit(unit)
        .no_value(empty)
        .line_interpolation(common.LineInterpolation.STEP_AFTER)
        .legend(_legend())
        .tooltip(
            options.VizTooltipOptions()
            .mode(common.TooltipDisplayMode.MULTI)
            .sort(common.SortOrder.DESCENDING)
        )
    )


@dataclass(frozen=True)
class Column:
    title: str
    expression: str  # a table's columns must give the same series
    unit: str = "short"
    names: Names | None = None
    decimals: int | None = None


def listing(
    title: str,
    about: str,
    order: str,
    *columns: Column,
    empty: str,
    hidden: str = "",
    wrapped: Mapping[str, int] | None = None,
) -> table.Panel:
    """A row for each series now, sorted by the first column, highest first.

    `order` names the labels and columns that lead, with commas; the targets' own labels follow.
    `wrapped` gives the least width, in pixels, of labels that hold sentences.
    """
    queries = [_query(column.expression).instant().format(PromQueryFormat.TABLE) for column in columns]
    panel = _begin(table.Panel(), title, about, queries)
    # Grafana numbers the values only if several queries answer.
    fields = {"Value": columns[0].title} | {
        f"Value #{query.build().ref_id}": column.title for query, column in zip(queries, columns, strict=True)
    }
    leading = order.split(", ")
    organize = {
        "excludeByName": dict.fromkeys(["Time", *hidden.split()], True),
        "renameByName": fields,
        "indexByName": {name: at for at, name in enumerate(leading) if name not in fields.values()}
        | {field: leading.index(name) for field, name in fields.items() if name in leading},
    }
    panel.with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
    panel.with_transformation(model.DataTransformerConfig(id_val="organize", options=organize))
    for column in columns:
        settings: dict[str, Any] = {"unit": column.unit}
        if column.decimals is not None:
            settings["decimals"] = column.decimals
        if column.names:
            settings |= {"mappings": _mappings(column.names), "custom.cellOptions": {"type": "color-text"}}
        panel.override_by_name(column.title, _properties(settings))
    for label, width in (wrapped or {}).items():
        sentence = {"custom.minWidth": width, "custom.cellOptions": {"type": "auto", "wrapText": True}}
        panel.override_by_name(label, _properties(sentence))
    if "cohort" in leading:
        linked = {"custom.minWidth": 170, "links": [drill_down("__data.fields").build()]}
        panel.override_by_name("cohort", _properties(linked))
    for label, link in (("model", model_page("__data.fields.model")), ("episode", _warning_page())):
        if label in leading:
            panel.override_by_name(label, _properties({"custom.minWidth": 130, "links": [link.build()]}))
    # `noValue` is the text of an empty table, and also of an empty cell.
    panel.override_by_regexp("/.*/", _properties({"noValue": "-"}))
    return (
        panel.unit("string")  # or else a label such as 1.10 would be shown as the number 1.1
        .no_value(empty)
        .color_scheme(_fixed("text"))
        .min_width(90)
        .inspect(True)
        .sort_by([options.TableSortByFieldState().display_name(columns[0].title).desc(True)])
    )


def _properties(settings: Mapping[str, Any]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val=name, value=value) for name, value in settings.items()]
