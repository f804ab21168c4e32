"""Runs a dashboard's queries as Grafana would. Grafana itself is not run."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

import httpx

from daews.stack.bundle import ROOT

DASHBOARDS = {path.stem: json.loads(path.read_bytes()) for path in sorted(ROOT.glob("dashboards/*.json"))}
ALL = ["$__all"]

_VARIABLE = re.compile(r"\$\{(\w+)(?::(\w+))?\}|\$(\w+)")
_SPECIAL = re.compile(r"[\\^$*+?.()|[\]{}/]")
_HTTP = httpx.Client(timeout=60, trust_env=False)


def panels(dashboard: dict) -> list[dict]:
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def variables(dashboard: dict) -> dict[str, dict]:
    return {each["name"]: each for each in dashboard["templating"]["list"] if each["type"] == "query"}


def mapped(panel: dict) -> dict[float, dict]:
    """The text and colour of each value that a panel, or its first column, names."""
    config = panel["fieldConfig"]
    of_column = [
        each["value"]
        for each in (config.get("overrides") or [{"properties": []}])[0]["properties"]
        if each["id"] == "mappings"
    ]
    mappings = of_column[0] if of_column else config["defaults"].get("mappings", [])
    return {float(value): result for mapping in mappings for value, result in mapping["options"].items()}


def _escaped(value: str, form: str | None) -> str:
    if form == "regex":
        return _SPECIAL.sub(r"\\\g<0>", value)
    # The Prometheus data source's default for a variable of several values. It leaves quotes alone.
    return re.sub(r"[$^*{}[\]+?.()|]", r"\\\\\g<0>", value.replace("\\", "\\" * 4))


def _value_of(name: str, variable: dict) -> str:
    """An option is chosen, or found from a link, by its text. The variable's `regex` gives its value."""
    if not variable.get("regex"):
        return name
    found = re.search(variable["regex"].strip("/").replace("(?<", "(?P<"), name)
    assert found["text"] == name
    return found["value"]


@dataclass(frozen=True)
class Series:
    labels: dict[str, str]
    points: list[tuple[float, float]]

    @property
    def last(self) -> float:
        return self.points[-1][1]


@dataclass
class View:
    """A dashboard with some variables chosen, over the last `seconds`."""

    prometheus_url: str
    uid: str
    chosen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    seconds: int = 120
    step: int = 1

    @classmethod
    def of_link(cls, prometheus_url: str, link: str) -> "View":
        parts = urlsplit(link)
        chosen = {name.removeprefix("var-"): values for name, values in parse_qs(parts.query).items()}
        view = cls(prometheus_url, parts.path.removeprefix("/d/"), chosen)
        assert set(chosen) <= set(variables(view.dashboard))
        return view

    @property
    def dashboard(self) -> dict:
        return DASHBOARDS[self.uid]

    def panel(self, title: str) -> dict:
        (found,) = (panel for panel in panels(self.dashboard) if panel["title"] == title)
        return found

    def interpolate(self, text: str) -> str:
        built_in = {"__range": self.seconds, "__interval": self.step, "__rate_interval": 4 * self.step}

        def value(found: re.Match[str]) -> str:
            name = found[1] or found[3]
            if name in built_in:
                return f"{built_in[name]}s"
            variable = variables(self.dashboard)[name]
            values = self.chosen.get(name) or variable["current"]["value"]
            if values == ALL:
                return variable["allValue"]
            names = [values] if isinstance(values, str) else values
            escaped = [_escaped(_value_of(each, variable), found[2]) for each in names]
            return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"

        return _VARIABLE.sub(value, text)

    def options(self, name: str) -> list[str]:
        """What a variable offers."""
        query = variables(self.dashboard)[name]["query"]
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        answer = _HTTP.get(
            f"{self.prometheus_url}/api/v1/label/{label}/values", params={"match[]": self.interpolate(series)}
        )
        assert answer.is_success, answer.text
        return answer.json()["data"]

    def run(self, target: dict, now: float | None = None) -> list[Series]:
        end = round(now or time.time(), 3)
        route, times = "query_range", {"start": f"{end - self.seconds:.3f}", "end": end, "step": self.step}
        if target["instant"]:
            route, times = "query", {"time": end}
        answer = _HTTP.post(
            f"{self.prometheus_url}/api/v1/{route}", data={"query": self.interpolate(target["expr"]), **times}
        )
        assert answer.is_success, answer.text
        return [
            Series(
                each["metric"], [(at, float(value)) for at, value in each.get("values") or [each["value"]]]
            )
            for each in answer.json()["data"]["result"]
        ]

    def shows(self, title: str, by: str = "", query: int = 0) -> dict[str, object]:
        """What a panel shows now, by a label: the name of each value if it has one, or the value."""
        panel, now = self.panel(title), time.time()
        names = {value: result["text"] for value, result in mapped(panel).items()} if query == 0 else {}
        found = [each for each in self.run(panel["targets"][query], now) if each.points[-1][0] > now - 0.1]
        shown = {each.labels.get(by, ""): names.get(each.last, each.last) for each in found}
        assert len(shown) == len(found), f"{title} has several series for one {by}"
        return shown
