"""The PromQL that panels share. It reads replicas as the rules do, and never takes silence for health."""

from dataclasses import dataclass

from daews.metrics import catalog
from daews.metrics.catalog import Metric

REPLICA = "instance, pod, container, endpoint, service, node, pod_template_hash"
EPISODE_WORDS = "held, settled, kind, cohort, diagnosis, summary, next_step, impact, notification"

# A state is a level, or one of these. A blip is a failed check that is not yet a fault.
UNKNOWN, PAUSED, BLIP, FAULT = -1, -0.5, 0.5, 1.5

# A backtick would end the raw string, and Grafana cannot escape it. So a variable of users' names shows the
# whole name, and has what follows its last backtick as its value.
USERS_NAMES = ("cohort", "feature")
WITHOUT_BACKTICKS = r"/^(?<text>(?:[\s\S]*`)?(?<value>[^`]+)`*)$/"


def chosen(label: str) -> str:
    """Matches a variable. In a raw string, as Grafana's default escaping leaves double quotes alone."""
    value = f"${{{label}:regex}}"
    return rf"{label}=~`(?s:.*\x60)?{value}\x60*`" if label in USERS_NAMES else f"{label}=~`{value}`"


DEPLOYMENT = ('cluster=~"$cluster"', 'namespace=~"$namespace"', 'job=~"$job"')
MODEL = (*DEPLOYMENT, chosen("model"))


def select(metric: Metric | str, *matchers: str, scope: tuple[str, ...] = MODEL) -> str:
    name = metric if isinstance(metric, str) else metric.name
    return f"{name}{{{', '.join((*scope, *matchers))}}}"


def once(expression: str, *dropped: str) -> str:
    """Replicas repeat each other's gauges and counters, so a sum would multiply them."""
    return f"max without ({', '.join((*dropped, REPLICA))}) ({expression})"


def per_second(metric: Metric) -> str:
    return once(f"rate({select(metric)}[$__rate_interval])")


_STUCK = select(
    "replica:daews_trouble:value",
    'trouble=~"stalled|failing|store_down|kafka_down|kafka_lag"',
    'kind!="labels"',
)
# Replicas that have the newest window, and are still getting further ones.
CURRENT = f"({select('replica:daews_windows_closed:newest')} unless ignoring (trouble, kind) {_STUCK})"
WATCHED = once(CURRENT)
MODELS = f"({select('model:daews_windows_closed:newest')} or {once(select(catalog.WINDOWS_CLOSED))})"


def current(metric: Metric, *matchers: str) -> str:
    """A gauge of the newest window. It is absent, not flat, while no replica is current."""
    own = ", ".join(label for label in metric.labels if label != "model")
    return once(f"{select(metric, *matchers)}\n  and ignoring ({own}) {CURRENT}")


def counted(expression: str) -> str:
    """0 only while some model is watched."""
    return f"count({expression})\nor 0 * count({WATCHED})"


def episodes(*matchers: str) -> str:
    """The open episodes. A series with a `resolution` is only the last word of an alert that is ending."""
    levels = select("episode:daews_level:max", 'resolution=""', *matchers)
    return f"max without () ({levels} > 0)"


def highest(count: int, metric: Metric, *matchers: str) -> str:
    """The series that peaked highest in the time range. A plain topk changes members at each step."""
    peaks = once(f"max_over_time({select(metric, *matchers)}[$__range] @ end())")
    return f"topk({count}, {peaks})"


def lowest(count: int, metric: Metric, *matchers: str) -> str:
    troughs = once(f"min_over_time({select(metric, *matchers)}[$__range] @ end())")
    return f"bottomk({count}, {troughs})"


def _at_worst(selector: str, over_time: bool) -> str:
    """Keeps a level that came and went between two steps of a timeline."""
    return f"(max_over_time({selector}[$__interval]) or {selector})" if over_time else selector


@dataclass(frozen=True)
class Cohorts:
    """The states of some cohorts. A level above 0 is held while daews cannot look; level 0 is not."""

    matchers: tuple[str, ...] = ()

    def current(self, metric: Metric, *matchers: str) -> str:
        return current(metric, *self.matchers, *matchers)

    @property
    def scored(self) -> str:
        listed, unscored = self.current(catalog.UNSCORED_WINDOWS), self.current(catalog.UNSCORED)
        return f"({listed}\n  unless ignoring (reason) {unscored})"

    def state(self, over_time: bool = False) -> str:
        level = select("cohort:daews_level:max", *self.matchers)
        worst = _at_worst(level, over_time)
        without_scores = f"max without (layer) ({self._levels_without_scores('drift')})"
        return _first_of(
            f"{worst} > 2",
            f"{without_scores} >= 2",
            f"{worst} == 2 unless ignoring (episode, layer) {self._members_without_alert}",
            f"max without (layer) ({self._faults(over_time)})",
            f"clamp_max({worst}, 1) > 0",
            without_scores,
            self._paused,
            f"{level} and {self.scored}",
            self._unknown,
        )

    def quality_over_time(self) -> str:
        return _first_of(
            f"max without (layer) ({self._faults(True)})",
            self._paused,
            f"max without (layer) ({self._checked})",
            self._unknown,
        )

    def layers_over_time(self) -> str:
        drift = self._layers('layer!="quality"')
        return _first_of(
            self._faults(True),
            f"{_at_worst(drift, True)} > 0",
            self._levels_without_scores("drift"),
            f"0 * {self._layers()} + {PAUSED} and ignoring (layer) ({self._paused})",
            self._checked,
            f"{drift} and ignoring (layer) {self.scored}",
            f"0 * {self._layers()} + {UNKNOWN}",
        )

    def _layers(self, *matchers: str) -> str:
        return select("cohort_layer:daews_level:max", *self.matchers, *matchers)

    @property
    def _paused(self) -> str:
        """Nothing is judged in a pause, so it must not pass for stable."""
        return f"0 * ({self.current(catalog.PAUSED)} == 1) + {PAUSED}"

    @property
    def _quality(self) -> str:
        return self._layers('layer="quality"')

    def _faults(self, over_time: bool) -> str:
        breaks = self._levels_without_scores("quality")
        return f"0 * ({_at_worst(self._quality, over_time)} > 0 or {breaks}) + {FAULT}"

    def _levels_without_scores(self, kind: str) -> str:
        """Breaks, steps and segments have no window scores, so a cohort has their episode's level."""
        members = self.current(catalog.EPISODE_MEMBER, 'layer=~"break|step|segment"')
        levels = episodes(f'kind="{kind}"')
        joined = f"0 * {members}\n  + ignoring (layer, {EPISODE_WORDS}) group_left () {levels}"
        return f"max without (episode) ({joined})"

    @property
    def _members_without_alert(self) -> str:
        """Those of cohorts in which all drift has settled, or has never fired."""
        members = self.current(catalog.EPISODE_MEMBER, 'layer!~"quality|break"')
        firing = f"{members} >= 2 unless ignoring (layer, {EPISODE_WORDS}) {episodes()} == 1"
        return f"({members}\n  unless ignoring (episode, layer) ({firing}))"

    @property
    def _checked(self) -> str:
        """0 or BLIP, where the last window had rows to check."""
        score = self.current(catalog.WINDOW_SCORE, 'layer="quality"', 'lag="0"')
        limit = current(catalog.BREACH_THRESHOLD, 'layer="quality"', 'level="2"')
        breached = f"max without (lag) ({score} > bool ignoring (cohort, lag, level) group_left () {limit})"
        return f"{BLIP} * {breached}\n  and ignoring (layer) {self.current(catalog.WINDOW_ROWS)} > 0"

    @property
    def _unknown(self) -> str:
        listed = select(catalog.UNSCORED_WINDOWS, *self.matchers)
        known = f"{self._layers()} or {listed}"
        if not self.matchers:  # a model has no cohorts before its first window, and must still have a row
            known += f' or label_replace({MODELS}, "cohort", "all", "", "")'
        return f"0 * {once(known, 'layer')} + {UNKNOWN}"


def _first_of(*choices: str) -> str:
    """The aggregation drops metric names, which would split one row of a timeline in two."""
    return "max without () (\n  " + "\n  or ".join(f"({choice})" for choice in choices) + "\n)"
