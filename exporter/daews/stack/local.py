"""Runs Prometheus and Alertmanager on loopback, with the shipped rules and routes on faster timers."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from daews.config.durations import parse_duration
from daews.stack.bundle import ROUTES, RULE_FILES, linked_to_daews
from daews.stack.inbox import Inbox, Notification, open_inbox
from daews.stack.programs import get_json, serving

_TIMERS = {"interval", "for", "group_wait", "group_interval", "repeat_interval"}
_SHORTEST_TIMER_MS = 250


@dataclass(frozen=True)
class Stack:
    prometheus_url: str
    alertmanager_url: str
    notifications: list[Notification]  # of every receiver; grows, in order of arrival

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """Runs an instant query, and returns the labels and value of each series."""
        answer = get_json(f"{self.prometheus_url}/api/v1/query?{urlencode({'query': expression})}")
        return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]


@contextmanager
def run_stack(
    directory: Path, targets: Sequence[str], speedup: float = 10, scrape_interval: str = "1s"
) -> Iterator[Stack]:
    """Scrapes `targets` (host:port) until the block ends. Configs, data and logs go into `directory`.

    `speedup` divides the rules' and routes' timers, but not the times inside expressions.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with (
        open_inbox() as inbox,
        run_alertmanager(directory, routes_to(inbox, speedup)) as alertmanager,
        _run_prometheus(directory, targets, alertmanager, speedup, scrape_interval) as prometheus,
    ):
        yield Stack(prometheus, alertmanager, inbox.notifications)


def routes_to(inbox: Inbox, speedup: float) -> dict[str, Any]:
    """Returns the shipped Alertmanager config, with every receiver posting to the inbox."""
    config: dict[str, Any] = _faster(yaml.safe_load(ROUTES.read_bytes()), speedup)
    config["templates"] = [str(ROUTES.parent / pattern) for pattern in config["templates"]]
    config["receivers"] = [
        {"name": receiver["name"], "webhook_configs": [{"url": f"{inbox.url}/{receiver['name']}"}]}
        for receiver in config["receivers"]
    ]
    return config


def run_alertmanager(directory: Path, config: dict[str, Any]) -> AbstractContextManager[str]:
    flags = [
        f"--config.file={_write(directory / 'alertmanager.yml', config)}",
        f"--storage.path={directory / 'alertmanager'}",
        "--cluster.listen-address=",
    ]
    return serving("alertmanager", flags, directory, lambda url: get_json(f"{url}/api/v2/status"))


def _run_prometheus(
    directory: Path, targets: Sequence[str], alertmanager: str, speedup: float, scrape_interval: str
) -> AbstractContextManager[str]:
    for path in RULE_FILES:
        rules = linked_to_daews(f"http://{targets[0]}", path.read_bytes()) if targets else path.read_bytes()
        _write(directory / path.name, _faster(yaml.safe_load(rules), speedup))
    alertmanagers = [{"static_configs": [{"targets": [alertmanager.removeprefix("http://")]}]}]
    config = {
        "global": {"scrape_interval": scrape_interval},
        "rule_files": [path.name for path in RULE_FILES],
        "alerting": {"alertmanagers": alertmanagers},
        "scrape_configs": [{"job_name": "daews", "static_configs": [{"targets": list(targets)}]}],
    }
    flags = [
        f"--config.file={_write(directory / 'prometheus.yml', config)}",
        f"--storage.tsdb.path={directory / 'prometheus'}",
    ]

    def has_discovered(url: str) -> bool:
        # Discovery takes about five seconds, and an alert sent before it is not repeated for a minute.
        return bool(
            get_json(f"{url}/api/v1/alertmanagers")["data"]["activeAlertmanagers"]
            and len(get_json(f"{url}/api/v1/targets")["data"]["activeTargets"]) == len(set(targets))
        )

    return serving("prometheus", flags, directory, has_discovered)


def _faster(node: Any, speedup: float, key: str = "") -> Any:
    """Returns parsed YAML with each of its timers divided by `speedup`."""
    if isinstance(node, dict):
        return {name: _faster(value, speedup, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_faster(item, speedup) for item in node]
    if key in _TIMERS and (micros := parse_duration(node)):
        return f"{max(round(micros / 1000 / speedup), _SHORTEST_TIMER_MS)}ms"
    return node


def _write(path: Path, content: object) -> Path:
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return path
