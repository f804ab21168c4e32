"""Monitor health: can the other dashboards, and silence from the alerts, be trusted?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from daews.metrics import catalog
from daews.metrics.catalog import Metric

from . import ageing
from .board import board, model_variables, variable
from .overview import models_unwatched, rows_accepted
from .panels import GREY, WHERE, Column, Line, Names, Panel, graph, listing, number, timeline
from .queries import DEPLOYMENT, MODELS, REPLICA, WATCHED, current, once, per_second, select

_MODEL = "{{model}}" + WHERE
_INSTANCE = 'instance=~"$instance"'
_PROCESS = (*DEPLOYMENT, _INSTANCE)


def _statuses() -> Panel:
    def trouble(name: str) -> str:
        found = select("model:daews_trouble:max", f'trouble="{name}"', 'kind!="labels"')
        return f"max without (trouble, kind) ({found})"

    recorded, scraped = select("model:daews_windows_closed:newest"), once(select(catalog.WINDOWS_CLOSED))
    # The first that holds.
    statuses = [
        ("rules not loaded", GREY, f"{scraped} unless {recorded}"),
        ("sidecar down", "dark-red", f"{recorded} unless {scraped}"),
        ("watched", "green", f"{WATCHED} > 0"),
        ("store down", "red", trouble("store_down")),
        ("windows failing", "red", trouble("failing")),
        ("Kafka unreachable", "red", trouble("kafka_down")),
        ("behind on Kafka", "orange", trouble("kafka_lag")),
        ("windows stalled", "orange", trouble("stalled")),
        ("no window yet", GREY, f"{recorded} == 0"),
        ("sidecar behind", "orange", MODELS),
    ]
    names: Names = {value: (name, colour) for value, (name, colour, _) in enumerate(statuses)}
    return timeline(
        "Status of each model",
        "Watched means that a replica has the newest window and is closing further ones.",
        "\nor ".join(f"0 * ({holds}) + {value}" for value, (*_, holds) in enumerate(statuses)),
        _MODEL,
        names,
    )


def _headline() -> list[Panel]:
    uncalibrated = current(catalog.CALIBRATION, 'state=~"no_reference|provisional"')
    return [
        models_unwatched(),
        number(
            "Replicas answering",
            "Sidecars that Prometheus scrapes.",
            f"count({select(catalog.BUILD, scope=_PROCESS)})",
        ),
        number(
            "Models not calibrated",
            "Models without a reference, or with a provisional one. Small drift goes unseen in them.",
            f"count({uncalibrated}) or 0 * count({WATCHED})",
            alarm="yellow",
        ),
        number(
            "Series dropped",
            catalog.SERIES_DROPPED.help,
            f"sum({current(catalog.SERIES_DROPPED)})",
            alarm="orange",
        ),
    ]


def _alerts() -> Panel:
    def alerts(state: str) -> str:
        matchers = 'alertname=~"Daews.+"', 'episode=""', f'alertstate="{state}"'
        absent = select("ALERTS", *matchers, 'model=""', scope=())  # DaewsAbsent has no model to match
        return f"max without (alertstate) ({select('ALERTS', *matchers)} or {absent})"

    return listing(
        "Alerts on daews itself",
        "Each has an entry in the runbook. A pending alert fires if its cause lasts.",
        "status, alertname, model",
        Column(
            "status",
            f"2 * {alerts('firing')}\nor {alerts('pending')}",
            "none",
            {1: ("pending", "yellow"), 2: ("firing", "red")},
        ),
        empty="None reported",
        hidden="severity",
        wrapped={"alertname": 190},
    )


def _replicas() -> Panel:
    closed = select(catalog.WINDOWS_CLOSED, _INSTANCE)
    store = select(catalog.STORE_UP, scope=_PROCESS)
    most = once(select(catalog.WINDOWS_CLOSED))
    return listing(
        "Replicas",
        "Levels are read only from replicas that are 0 windows behind. One of them closes the windows.",
        "model, instance, windows behind, role, store",
        Column("windows behind", f"{most} - ignoring ({REPLICA}) group_right () {closed}"),
        Column(
            "role",
            f"1 * {select(catalog.CLOSER, _INSTANCE)}",
            "none",
            {0: ("follows", "text"), 1: ("closes", "text")},
        ),
        Column(
            "store",
            f"0 * {closed} + on (cluster, namespace, job, instance) group_left () {store}",
            "none",
            {0: ("down", "red"), 1: ("up", "text")},
        ),
        empty="unknown: no sidecar is scraped",
        hidden="container endpoint service pod_template_hash",
    )


def _calibration() -> Panel:
    def beside(expression: str) -> str:
        return f"0 * {current(catalog.CALIBRATION)}\n+ ignoring (state) group_left () {expression}"

    return listing(
        "Calibration",
        "What each model's thresholds rest on, and the windows per allowed false drift alert.",
        "model, state, reference windows, windows per false alert",
        Column("reference windows", beside(current(catalog.REFERENCE_WINDOWS)), "locale", decimals=0),
        Column("windows per false alert", beside(current(catalog.BUDGET)), "locale", decimals=0),
        empty="unknown",
    )


def _configs() -> Panel:
    running, refused = (
        select(each, scope=_PROCESS) for each in (catalog.CONFIG_INFO, catalog.CONFIG_REFUSED)
    )
    return listing(
        "Config of each replica",
        "`sha256` is of the file that it runs. A replica that refuses the file on disk runs the one before.",
        "instance, file on disk, sha256",
        Column(
            "file on disk",
            f"0 * {running} + ignoring (sha256) group_left () {refused}",
            "none",
            {0: ("loaded", "text"), 1: ("refused", "red")},
        ),
        empty="unknown: no sidecar is scraped",
        hidden="container endpoint service pod_template_hash",
    )


def _flow() -> list[Panel]:
    return [
        rows_accepted(),
        graph(
            "Time since a window closed",
            "A saw as high as the window is long. Before the first window, the time since the first row.",
            "s",
            Line(f"clamp_min(time() - {once(f'{select(catalog.LAST_CLOSE)} > 0')}, 0)", _MODEL),
        ),
        graph(
            "Journal", catalog.JOURNAL_BYTES.help, "bytes", Line(once(select(catalog.JOURNAL_BYTES)), _MODEL)
        ),
    ]


def _blind_spots() -> list[Panel]:
    return [
        graph(
            "Cohorts without a score",
            "Cohorts that got no drift score in the last window, by reason.",
            "short",
            Line(f"sum without (cohort) ({current(catalog.UNSCORED)})", "{{model}} {{reason}}"),
            empty="None reported",
        ).decimals(0),
        graph(
            "Rows beyond a limit",
            catalog.OVERFLOW_ROWS.help,
            "rowsps",
            Line(per_second(catalog.OVERFLOW_ROWS), "{{model}} {{limit}}"),
        ),
        graph(
            "Corrupt journal entries",
            "Entries a second that failed their checksum. Their rows are lost.",
            "cps",
            Line(per_second(catalog.JOURNAL_CORRUPT), _MODEL),
        ),
    ]


def _kafka() -> list[Panel]:
    def lag(title: str, about: str, unit: str, metric: Metric) -> Panel:
        line = Line(once(select(metric)), "{{model}} {{kind}}" + WHERE)
        return graph(title, f"{about} A gap means that the brokers did not answer.", unit, line)

    return [
        lag(
            "Kafka lag in time",
            "How long the oldest unread message has waited.",
            "s",
            catalog.KAFKA_LAG_SECONDS,
        ),
        lag(
            "Kafka lag in messages", "Messages that are not stored yet.", "short", catalog.KAFKA_LAG_MESSAGES
        ),
    ]


def _scrapes() -> list[Panel]:
    def of_sidecars(name: str) -> Line:
        sidecars = select(catalog.BUILD, scope=_PROCESS)
        return Line(f"{select(name, scope=_PROCESS)} and ignoring (version) {sidecars}", "{{instance}}")

    return [
        graph(
            "Series in a scrape",
            "A scrape above its `sample_limit` fails whole.",
            "short",
            of_sidecars("scrape_samples_scraped"),
        ),
        graph("Scrape time", "As Prometheus measured it.", "s", of_sidecars("scrape_duration_seconds")),
    ]


def build() -> Dashboard:
    return board(
        "health",
        "Monitor health",
        "Whether daews itself is running, current and calibrated.",
        [*model_variables(), variable("instance", select(catalog.WINDOWS_CLOSED))],
        (3, _headline()),
        (6, [_statuses()]),
        (8, [_alerts(), _replicas()]),
        (5, [_configs()]),
        "Windows",
        (8, _flow()),
        "Kafka",
        (7, _kafka()),
        "Blind spots",
        (8, _blind_spots()),
        "Ageing",
        (8, ageing.panels()),
        "Calibration and scrapes",
        (5, [_calibration()]),
        (7, _scrapes()),
        span="6h",
    )
