"""The keys of daews.yaml."""

from collections import Counter
from collections.abc import Set
from functools import cached_property
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from daews.config import outcome, tuning
from daews.config.durations import MINUTE, SECOND, WindowSize, parse_window
from daews.config.expression import parse_condition
from daews.config.grounding import ANSWERED, Grounding
from daews.config.kafka import LiveSource
from daews.config.key_effects import LAYER_KEYS
from daews.config.pauses import Pause
from daews.config.review import Governance, Proxy
from daews.config.routing import Budget, Labels, Mode
from daews.config.section import Column, Duration, Section, Share
from daews.config.sources import Source, parse_source
from daews.config.time_format import usable_time_format

Window = Annotated[WindowSize, PlainValidator(parse_window), PlainSerializer(str)]
SourceKey = Annotated[Source, PlainValidator(parse_source), PlainSerializer(str)]
DetectorName = Literal["ks", "wasserstein", "psi", "jensen_shannon", "chi_square", "cusum", "paced_cusum"]
# Every model runs these. Any other detector runs only in the models whose `detectors` name it.
DEFAULT_DETECTORS: tuple[DetectorName, ...] = (
    "ks",
    "wasserstein",
    "psi",
    "jensen_shannon",
    "chi_square",
    "cusum",
    "paced_cusum",
)


class Feature(Section):
    type: Literal["numeric", "categorical", "embedding", "text"]
    """One of `numeric`, `categorical`, `text` and `embedding`, which is a list of numbers."""
    min: FiniteFloat | None = None
    """A lower number counts against data quality, and is left out of drift."""
    max: FiniteFloat | None = None
    """A higher number is treated in the same way."""
    max_slew: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """The fastest plausible change of a number, in units per second."""
    missing: tuple[FiniteFloat | str, ...] = ()
    """Values that mean "no value", such as `[-200, "n/a"]`."""
    allow_new_values: bool = False
    """Whether new categories are normal in this column, and so raise nothing."""
    sensitive: bool = False
    """Whether the values are hashed or rounded before they are stored."""
    round_to: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """The step to which a sensitive number is rounded. The default is two significant digits."""

    @model_validator(mode="after")
    def _limits_fit(self) -> Self:
        if self.type != "numeric" and (self.min, self.max, self.max_slew) != (None, None, None):
            raise ValueError("min, max and max_slew apply to numeric features only; remove them")
        if self.type == "embedding" and self.missing:
            raise ValueError("`missing` does not apply to an embedding; send null or leave it out")
        if self.type != "categorical" and self.allow_new_values:
            raise ValueError("allow_new_values applies to categorical features only; remove it")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max; swap them")
        return self

    @property
    def is_list(self) -> bool:
        """Whether a batch holds a list for each row: an embedding's numbers, or a text's hashed words."""
        return self.type in ("embedding", "text")


def descriptors_of(text: str) -> dict[str, Feature]:
    """The features that daews computes from a text column: its length, and then its script."""
    return {f"{text} (length)": Feature(type="numeric"), f"{text} (script)": Feature(type="categorical")}


LIKELIEST_CLASS = "predicted class"  # The name of the prediction, where rows have only probabilities.


class Prediction(Section):
    column: Column = LIKELIEST_CLASS
    """The prediction's column. With `probabilities` it is optional, and the likeliest class is watched."""
    task: Literal["binary", "multiclass", "regression"]
    """One of `binary` (a probability), `multiclass` (a class) and `regression` (a number)."""
    threshold: Share = 0.5
    """The probability from which a binary prediction counts as positive, for accuracy and F1."""
    confidence: Column | None = None
    """The column with the probability of the predicted class, if there are no `probabilities`."""
    redundant: Column | None = None
    """The column with another model's prediction, whose disagreement is watched."""
    probabilities: Column | tuple[Column, ...] | None = None
    """The probabilities of all classes: one column that holds a list or an object, or one column for each
    class."""
    classes: tuple[outcome.ClassName, ...] = Field((), max_length=100)
    """The names of 2 to 100 classes, in the order of `probabilities`."""

    @model_validator(mode="after")
    def _keys_fit_the_task(self) -> Self:
        if self.confidence and self.task != "multiclass":
            raise ValueError("`confidence` applies to a multiclass prediction only; remove it")
        if self.threshold != 0.5 and self.task != "binary":
            raise ValueError("`threshold` applies to a binary prediction only; remove it")
        return self

    @model_validator(mode="after")
    def _probabilities_fit_the_classes(self) -> Self:
        if self.probabilities is None:
            if self.column == LIKELIEST_CLASS:
                raise ValueError("`column` is required; add it")
            if self.classes:
                raise ValueError("`classes` names the classes of `probabilities`; add that key, or remove it")
            return self
        if self.task != "multiclass":
            raise ValueError("`probabilities` applies to a multiclass prediction only; name one `column`")
        if self.confidence:
            raise ValueError("`probabilities` gives the confidence too; remove `confidence`")
        if len(set(self.classes)) < max(len(self.classes), 2):
            raise ValueError("`classes` must name each class once, in the order of `probabilities`")
        if len(set(self.class_columns)) != len(self.classes) or self.column in self.class_columns:
            raise ValueError(
                f"`probabilities` needs a column of its own for each of {len(self.classes)} classes"
            )
        if self.column == self.probabilities:
            raise ValueError("`column` is for the predicted class; remove it, and daews takes the likeliest")
        return self

    @property
    def class_columns(self) -> tuple[str, ...]:
        """The name of each class's probability. An element of the list `p` is named like a field: `p.cat`."""
        if isinstance(self.probabilities, str):
            return tuple(f"{self.probabilities}.{name}" for name in self.classes)
        return self.probabilities or ()

    @property
    def columns(self) -> dict[str, Feature]:
        """The watched columns of the model's output."""
        probabilities = filter(None, (self.confidence, *self.class_columns))
        return {self.column: self.as_feature()} | dict.fromkeys(
            probabilities, Feature(type="numeric", min=0, max=1)
        )

    def as_feature(self) -> Feature:
        if self.task == "binary":
            return Feature(type="numeric", min=0, max=1)
        return Feature(type="categorical" if self.task == "multiclass" else "numeric")


class Boundary(Section):
    """Level 4 when an exported quantity leaves its range."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    quantity: str
    """A window's gauge such as `feature_mean`, a measure such as `accuracy` or `estimated_accuracy`, or
    `feature_min` or `feature_max`. Measures are judged on at least 100 rows."""
    feature: Column | None = None
    """Limits the boundary to this column."""
    check: str | None = None
    """Limits it to this check of quality or consistency."""
    cohort: str | None = None
    """Limits it to this cohort, such as `origin=JFK` or `all`."""
    above: FiniteFloat | None = None
    """The boundary is crossed when the quantity is higher."""
    below: FiniteFloat | None = None
    """The boundary is crossed when the quantity is lower."""
    class_name: Annotated[outcome.ClassName | None, Field(alias="class")] = None
    """Takes the `precision`, `recall`, `f1`, `auroc` or `calibration_error` of this class."""

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("a boundary needs `above`, `below` or both")
        if self.above is not None and self.below is not None and self.below > self.above:
            raise ValueError("`below` is greater than `above`, so every value would cross; swap them")
        return self


class Persistence(Section):
    q: int = Field(3, ge=1)
    """How many of the last `k` scored windows must pass the threshold."""
    k: int = Field(5, ge=1, le=20)
    """How many scored windows are looked at, up to 20."""
    smoothing: float = Field(0.3, ge=0, lt=1)
    """The weight of the past in the smoothed score."""
    stabilisation: int = Field(3, ge=1, le=20)
    """How many quiet windows in a row end a level, up to 20."""

    @model_validator(mode="after")
    def _q_of_k(self) -> Self:
        if self.q > self.k:
            raise ValueError(f"q ({self.q}) of k ({self.k}) can never hold; lower q or raise k")
        return self


class DetectorSettings(Section):
    weight: Annotated[FiniteFloat, Field(ge=0)] | None = None
    """The detector's weight in the fused score, where 0 switches it off. By default it is estimated."""
    eta: Share = 0.8
    """The anchor's share in its blend with the local reference."""


class KServe(Section):
    columns: tuple[Column, ...] = Field((), max_length=5000)
    """The names of a request's unnamed values, in order. The default is the order of `features`."""
    headers: dict[Column, Column] = {}
    """The header that fills a column, as in `{firmware: X-Fw-Version}`."""
    output: str | None = None
    """The output that is the prediction. By default, daews looks for a fitting name such as `predict`."""
    classes: tuple[str, ...] = ()
    """The names of the classes in the model's order, for a prediction without `probabilities`."""
    component: Literal["predictor", "transformer"] = "predictor"
    """Whether the events of the `predictor` or of the `transformer` are read."""
    pair_within: Duration = 30 * SECOND
    """How long a request waits for its response, from `1s` to `5m`."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("`columns` names a column twice; give each input its own name")
        if not SECOND <= self.pair_within <= 5 * MINUTE:
            raise ValueError("pair_within must be from 1s to 5m")
        return self


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use an IANA name such as Europe/Paris") from None
    return name


def _bare_type(value: object) -> object:
    return {"type": value} if isinstance(value, str) else value


class Model(Section):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")
    """The model's name in metrics and URLs: up to 63 letters, digits, `_`, `.` and `-`."""
    labels: Labels = {}
    """Up to 16 labels, such as `team`, for all of the model's series and alerts. Names that daews or
    Prometheus uses are refused."""
    mode: Mode = "notify"
    """With `shadow`, the model is scored and shown, but raises no alert and calls no webhook."""
    reference: SourceKey | None = None
    """The rows that show normal traffic: a file, a list of files, a folder, a glob, an `s3://` URL or a SQL
    query. Without it, only data quality is checked."""
    timestamp: Column | None = None
    """The column with each row's time. `Date + Time` joins several columns with spaces. Without it, live rows
    get their time of arrival."""
    timestamp_format: Annotated[str, AfterValidator(usable_time_format)] | None = None
    """A strftime pattern such as `"%d/%m/%Y %H:%M"` or `"%YQ%q"`, or one of `epoch_s`, `epoch_ms`,
    `epoch_us`, `epoch_ns`, `excel` and `decimal_year`. By default it is detected."""
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    """The IANA time zone of timestamps without an offset, of cycles, and of the midnight at which days
    begin."""
    id: Column | None = None
    """A column that is unique to each row. It finds duplicates, and joins labels that come later."""
    window: Window = WindowSize(micros=60 * MINUTE)
    """The rows that are scored together: a duration from `1s`, a count such as `2000 rows`, or `batch`."""
    grace: Duration | None = None
    """How long a window waits for rows after its end. The default is a tenth of the window, from 1 second to
    15 minutes. For batches, it is the slack on `expect_every`."""
    max_lateness: Duration | None = None
    """How late a row may be and still be scored. The default is 2 days or two windows, whichever is
    longer."""
    expect_every: Duration | None = None
    """How often a job runs or a source sends. A silence that is a tenth longer is an incident, and a shorter
    one never is."""
    false_alert_every: Duration | None = None
    """The budget: one false drift alert in this time, over all cohorts and features. The default is 30 days
    or 200 windows, whichever is longer."""
    cohorts: tuple[Column, ...] = Field((), max_length=8)
    """Up to 8 columns, each of whose values is watched by itself, as in `origin=JFK`."""
    device: Column | None = None
    """The column that names each row's sender, so that silent and drifting devices are found."""
    version: Column | None = None
    """The column that names the release of the model that answered."""
    sensitive: tuple[Column, ...] = ()
    """The id, the device or the features whose values are hashed or rounded before they are stored."""
    features: dict[Column, Annotated[Feature, BeforeValidator(_bare_type)]] = Field({}, max_length=2000)
    """Up to 2,000 columns to watch. `NAME: numeric` is short for `NAME: {type: numeric}`."""
    prediction: Prediction | None = None
    """The model's output."""
    boundaries: tuple[Boundary, ...] = ()
    """Limits that raise a critical alert in the first window that crosses them."""
    pauses: tuple[Pause, ...] = Field((), max_length=1000)
    """Spans of time, such as holidays, that are neither judged nor learned from."""
    retire_after: Duration | None = None
    """How long a cohort has no rows, while others do, before daews stops expecting it. The default is 7 days
    or 21 windows, whichever is longer."""
    risk: Literal["low", "normal", "high"] = "normal"
    """With `high`, `min_effect` is halved, drift never settles, and confirmed drift is critical. With `low`,
    `min_effect` is doubled."""
    reversible: bool = True
    """Whether the model's decisions can be undone. If not, `min_effect` is halved."""
    min_effect: FiniteFloat = Field(0.05, ge=0)
    """The smallest change, in standard deviations, that can reach level 2."""
    loss_tolerance: FiniteFloat = Field(0.2, gt=0)
    """The share by which the loss may exceed the reference's before a lasting rise is harm. With more than 4
    cohorts, a single cohort is allowed up to three times as much."""
    min_rows: int = Field(10, ge=2)
    """The fewest rows with which a cohort is scored, or a name or statistic is made public."""
    bins: int = Field(32, ge=4, le=128)
    """The number of bins in a column's histogram, from 4 to 128."""
    local_limit: FiniteFloat = Field(0.05, ge=0, le=0.5)
    """How far the local reference may move from the anchor, as a Kolmogorov-Smirnov distance."""
    persistence: Persistence = Persistence()
    """How long a change must last to raise a level, and be gone to end it."""
    encoders: Literal["off", "harm", "inform", "warn"] = "harm"
    """`harm` forecasts harm. `inform` adds uncalibrated gauges of drift, and `warn` also alerts on those."""
    detectors: dict[DetectorName, DetectorSettings] = {}
    """Settings for `ks`, `wasserstein`, `psi`, `jensen_shannon`, `chi_square`, `cusum` and `paced_cusum`. The
    last takes those of `cusum` unless it has its own."""
    max_cohorts: int = Field(200, ge=1, le=5000)
    """The most cohorts that are watched, up to 5,000, besides 48 releases. Rows of further cohorts count only
    in `all`."""
    max_devices: int = Field(100_000, ge=1)
    """The most devices that are followed. Retired devices give up their places."""
    max_series: int = Field(20_000, ge=100)
    """The most series that the model exports."""
    kserve: KServe = KServe()
    """How to read the events of KServe's logger."""
    source: LiveSource | None = Field(None, exclude=True)
    """Where the sidecar fetches rows and labels, besides those that it is sent."""
    review: Governance = Governance()
    """The rules for authorizing actions."""
    grounding: Grounding | None = None
    """Watches how well a language model's answers rest on their sources."""
    label: outcome.LabelKey | None = None
    """The true outcome. `label: NAME` is short for `label: {column: NAME}`."""
    consistency: dict[Column, outcome.Check] = Field({}, max_length=50)
    """Up to 50 named conditions that each row should meet, such as `p < 0.1 or amount <= 8 * income`. They
    may use `+ - * /`, `abs()`, comparisons, `'text'`, `in [...]`, `and`, `or`, `not` and `column('unit
    price')`."""
    # Users do not write this key. It holds those of `boundaries` that concern the outcome layer.
    outcome_boundaries: tuple[Boundary, ...] = Field((), exclude=True, repr=False)

    _route_boundaries = model_validator(mode="before")(outcome.route_boundaries)

    @model_validator(mode="after")
    def _texts_have_descriptors(self) -> Self:
        """A text's descriptors are features like any other, except that no row carries them."""
        stored = {*self.cohorts, self.id, self.device, self.version, self.timestamp}
        features = dict(self.features)
        for name, feature in self.features.items():
            if feature.type == "text":
                if name in stored:
                    raise ValueError(
                        f"{name!r} is a text, which is never stored, so it can only be a feature"
                    )
                features |= descriptors_of(name)
        object.__setattr__(self, "features", features)
        return self

    @model_validator(mode="after")
    def _releases_are_cohorts(self) -> Self:
        """Releases are the last split, so that `all` is summed from one that the reference knows."""
        if self.version in self.columns:
            raise ValueError(f"{self.version!r} is the version, so it cannot be a feature or the prediction")
        if self.version:
            others = (name for name in self.cohorts if name != self.version)
            object.__setattr__(self, "cohorts", (*others, self.version))
        return self

    @model_validator(mode="after")
    def _outcomes_are_coherent(self) -> Self:
        if self.label and not self.prediction:
            raise ValueError("`label` has nothing to be compared with; add `prediction`")
        if self.label and self.label.column in (*self.columns, self.id):
            raise ValueError(
                f"{self.label.column!r} is the label, so it cannot be a feature, prediction or id"
            )
        if self.label and self.label.positive and self.task != "binary":
            raise ValueError("`label.positive` applies to a binary prediction only; remove it")
        if self.classes and self.kserve.classes:
            raise ValueError("`prediction.classes` names the classes already; remove `kserve.classes`")
        if any(boundary.class_name for boundary in self.boundaries):
            raise ValueError("boundaries: `class` applies to a measure of performance only; remove it")
        for name, text in self.consistency.items():
            for column, kind in parse_condition(text).columns.items():
                if self.ingested[column].type != kind:
                    raise ValueError(f"the check {name!r} uses {column!r} as {kind}, which is not its type")
        given = {key for key, value in (*self, *(self.prediction or ())) if value}
        offered = outcome.offered(self.task, given)
        for boundary in self.outcome_boundaries:
            outcome.check_class(boundary.quantity, boundary.class_name, self.classes)
            outcome.check_boundary(boundary.model_dump(), offered, list(self.consistency), self.cohorts)
        return self

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not self.columns:
            raise ValueError("nothing to watch; add `features` or `prediction`")
        if self.grounding and (taken := set(self.cohorts) & set(self.grounding.watched)):
            raise ValueError(
                f"the cohort {min(taken)!r} has the name of a grounding score; rename its column"
            )
        if both := self.outputs.keys() & self.features.keys():
            raise ValueError(f"{min(both)!r} is the prediction; remove it from `features`")
        if len(set(self.cohorts)) < len(self.cohorts):
            raise ValueError("`cohorts` names a column twice; remove one")
        keys = (*self.cohorts, self.device, self.id, self.timestamp, *self.features)
        if unused := [name for name in self.kserve.headers if name not in keys]:
            raise ValueError(f"`kserve.headers` fills {unused[0]!r}, which the model does not use; check it")
        if all(self.detector_settings(name).weight == 0 for name in self.detector_names):
            raise ValueError("every detector has weight 0; give one a weight")
        if self.max_lateness is not None and not self.window.micros:
            raise ValueError(f"no row is late for `window: {self.window}`; remove `max_lateness`")
        if self.expect_every is not None and self.window.rows:
            raise ValueError("windows of rows have no clock; remove `expect_every`, or use `window: batch`")
        if self.expect_every == 0:
            raise ValueError("expect_every must be at least 1s")
        if self.window.rows and self.window.rows < self.min_rows:
            raise ValueError(f"a window of {self.window} is below min_rows ({self.min_rows}); enlarge it")
        shortest_budget = max(tuning.MIN_BUDGET_WINDOWS * self.window.micros, 1)
        if self.false_alert_every is not None and self.false_alert_every < shortest_budget:
            raise ValueError(
                f"false_alert_every must span at least {tuning.MIN_BUDGET_WINDOWS} windows; lengthen it"
            )
        return self

    @model_validator(mode="after")
    def _pauses_and_retirement_fit(self) -> Self:
        for pause in self.pauses:
            if name := pause.unknown_cohort(self.cohorts):
                raise ValueError(f"a pause names {name!r}, which is no cohort; write column=value or `all`")
        if self.retire_after is not None and not 0 < 3 * self.window.micros <= self.retire_after:
            raise ValueError("retire_after needs windows of time, and must span at least 3 of them")
        return self

    @model_validator(mode="after")
    def _source_fits(self) -> Self:
        if self.source and self.source.kafka.topic and self.window.batch:
            raise ValueError("a topic has no batches to flush; give `window` a duration or a number of rows")
        if self.source and self.source.kafka.labels_topic and not (self.label and self.id):
            raise ValueError("`labels_topic` needs both `label` and `id`; add them")
        return self

    @model_validator(mode="after")
    def _sensitive_columns_fit(self) -> Self:
        scores = [score.name for score in self.grounding.scores.values()] if self.grounding else []
        shown = (*self.cohorts, self.timestamp, self.version, *scores)
        for name in sorted(self.hidden):
            feature = self.features.get(name)
            if name in shown or not (feature or name in (self.id, self.device)):
                raise ValueError(
                    f"{name!r} cannot be sensitive; only the id, the device and features can, "
                    "unless they are a cohort, the timestamp, the version or a grounding score too"
                )
            if feature and (feature.type == "embedding" or feature.max_slew):
                raise ValueError(f"{name!r} is sensitive, so it cannot be an embedding or have `max_slew`")
        for name, feature in self.features.items():
            if feature.round_to and not (feature.type == "numeric" and name in self.hidden):
                raise ValueError(f"`round_to` of {name!r} applies to a sensitive numeric feature only")
        for check, text in self.consistency.items():
            if used := self.hidden & parse_condition(text).columns.keys():
                raise ValueError(f"the check {check!r} cannot read {min(used)!r}, which is sensitive")
        return self

    @cached_property
    def hidden(self) -> frozenset[str]:
        """The sensitive columns."""
        return frozenset(
            [*self.sensitive, *(name for name, feature in self.features.items() if feature.sensitive)]
        )

    @cached_property
    def columns(self) -> dict[str, Feature]:
        """Every watched column: the features, then the prediction."""
        answered = {ANSWERED: Feature(type="categorical")} if self.grounding else {}
        return self.features | answered | self.outputs

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(name for name, feature in self.features.items() if feature.type == "text")

    @cached_property
    def descriptors(self) -> dict[str, str]:
        """Maps each feature that daews computes from a text to that text's column."""
        return {descriptor: text for text in self.texts for descriptor in descriptors_of(text)}

    @cached_property
    def sent_features(self) -> dict[str, Feature]:
        """The features that rows carry."""
        return {name: feature for name, feature in self.features.items() if name not in self.descriptors}

    @cached_property
    def outputs(self) -> dict[str, Feature]:
        """The prediction's columns: its own, and its confidence or each class's probability."""
        return self.prediction.columns if self.prediction else {}

    @cached_property
    def ingested(self) -> dict[str, Feature]:
        """The watched columns, and those that only the outcome layer reads."""
        read = {}
        for condition in self.consistency.values():
            for name, kind in parse_condition(condition).columns.items():
                read[name] = Feature(type=kind)
        if self.prediction and self.prediction.redundant:
            read[self.prediction.redundant] = self.prediction.as_feature()
        if self.label:
            read[self.label.column] = Feature(type="numeric" if self.task == "regression" else "categorical")
        return self.columns | {name: column for name, column in read.items() if name not in self.columns}

    def siblings(self, name: str | None) -> Set[str | None]:
        """The column, and those that are other views of the same value and so change with it."""
        if name in self.outputs:
            return self.outputs.keys()
        text = self.descriptors.get(name or "", name)
        return {text, *(descriptor for descriptor, source in self.descriptors.items() if source == text)}

    def detector_settings(self, name: DetectorName) -> DetectorSettings:
        """The paced CUSUM has the settings of the plain one, unless it has its own."""
        if name == "paced_cusum" and name not in self.detectors:
            name = "cusum"
        return self.detectors.get(name, DetectorSettings())

    @property
    def detector_names(self) -> tuple[DetectorName, ...]:
        """The detectors that this model runs."""
        return tuple(
            name for name in get_args(DetectorName) if name in DEFAULT_DETECTORS or name in self.detectors
        )

    @property
    def task(self) -> str | None:
        return self.prediction.task if self.prediction else None

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of a multiclass prediction that has a probability for each."""
        return self.prediction.classes if self.prediction else ()

    @property
    def loss(self) -> Literal["brier", "error_rate", "mae"]:
        """The measure by which harm and releases are judged."""
        if self.task == "binary" or self.classes:
            return "brier"
        return "error_rate" if self.task == "multiclass" else "mae"

    @property
    def per_release(self) -> tuple[str, ...]:
        """The columns for which each release has a reference of its own."""
        return tuple(self.outputs) if self.version else ()

    @property
    def has_proxies(self) -> bool:
        return bool(self.consistency or (self.prediction and self.prediction.redundant))

    @property
    def monitor_count(self) -> int:
        """How many monitors share the false-alert budget."""
        own_columns = bool(self.features or self.prediction)
        layers = [getattr(self, key) for key in LAYER_KEYS]
        return sum(1 for monitor in (own_columns, self.has_proxies, *layers) if monitor)

    @property
    def grace_period(self) -> int:
        """How long a window stays open after its end."""
        if self.grace is not None:
            return self.grace
        return min(max(self.window.micros // tuning.GRACE_DIVISOR, tuning.MIN_GRACE), tuning.MAX_GRACE)

    @property
    def lateness_limit(self) -> int:
        """How long after its window has closed a row is still scored."""
        if self.max_lateness is not None:
            return self.max_lateness
        return max(tuning.DEFAULT_LATENESS, tuning.DEFAULT_LATENESS_WINDOWS * self.window.micros)

    @property
    def longest_silence(self) -> int:
        """How long no row may come: `expect_every` and its slack, or 0 if that key is not set."""
        if not self.expect_every:
            return 0
        if self.window.batch and self.grace is not None:
            return self.expect_every + self.grace
        return self.expect_every + self.expect_every // tuning.GRACE_DIVISOR

    def budget_windows(self, window_micros: float) -> float:
        """Windows per allowed false alert. A window without a clock has length 0 and gets the default."""
        if not window_micros:
            return tuning.DEFAULT_BUDGET_WINDOWS
        if self.false_alert_every is None:
            return max(tuning.DEFAULT_BUDGET / window_micros, tuning.DEFAULT_BUDGET_WINDOWS)
        return max(self.false_alert_every / window_micros, float(tuning.MIN_BUDGET_WINDOWS))


class Derived(Model):
    """The model of a layer, whose columns daews computes from a model's rows, such as their losses.

    It has no pipeline of its own to fail, so it gets no quality checks, and no joint or mix signals.
    Checkpoints hold these keys by name.
    """

    among: int  # The number of monitors that share the parent's false-alert budget.
    of_predictions: tuple[str, ...] = ()  # The features that follow from the model's predictions.
    recipe: str = ""  # Whatever else decides its columns. A change means a new baseline.
    informed_by: str = ""  # Likewise, but its columns keep their meaning, and so their levels.
    one_subject: bool = False  # Its columns are views of one thing, and so share an episode.
    independent: bool = False  # Its rows hardly move together, so shuffled ones can stand for windows.
    lower_is_better: bool = Field(False, exclude=True)  # Only a rise of its columns is drift.
    # Pairs of such columns. A rise of the first stays a weak signal while the second has fallen by more.
    trade_offs: tuple[tuple[str, str], ...] = Field((), exclude=True)

    @property
    def monitor_count(self) -> int:
        return self.among

    @property
    def per_release(self) -> tuple[str, ...]:
        return self.of_predictions if self.version else ()


class Config(Section):
    store: str = "sqlite:///daews.db"
    """The URL of the SQLite or PostgreSQL database. The variable `DAEWS_STORE` overrides it."""
    sso: Proxy | None = None
    """Takes people's identities from a single sign-on proxy."""
    budget: Budget | None = None
    """One false-alert budget that all notifying models share."""
    models: tuple[Model, ...] = Field(min_length=1)
    """One entry for each model or fleet."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        name, uses = Counter(model.name for model in self.models).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"two models are named {name!r}; rename one")
        return self
