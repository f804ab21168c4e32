"""The keys of the outcome layer."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from daews.config.durations import DAY
from daews.config.expression import parse_condition
from daews.config.nearest import suggest
from daews.config.section import Column, Duration, Section

MEASURES = {
    "binary": ("accuracy", "f1", "auroc", "log_loss", "brier", "calibration_error"),
    "multiclass": ("accuracy", "f1", "auroc", "log_loss", "brier", "calibration_error"),
    "regression": ("mae", "rmse"),
}
ESTIMATES = {
    "binary": ("accuracy", "f1", "auroc", "log_loss", "brier"),
    "multiclass": ("accuracy", "f1", "auroc", "log_loss", "brier"),
    "regression": ("mae", "rmse"),
}
ESTIMATED = "estimated_"
# Each class has these, as a binary task of its own against the other classes.
CLASS_MEASURES = ("precision", "recall", "f1", "auroc", "calibration_error")
_ONLY_OF_A_CLASS = ("precision", "recall")
UNCERTAINTY, DISAGREEMENT, INCONSISTENT = "prediction_uncertainty", "disagreement", "inconsistent_ratio"
QUANTITIES = frozenset(
    {name for names in MEASURES.values() for name in names}
    | {ESTIMATED + name for names in ESTIMATES.values() for name in names}
    | {*CLASS_MEASURES, UNCERTAINTY, DISAGREEMENT, INCONSISTENT}
)


def _boolean_as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


ClassName = Annotated[str, BeforeValidator(_boolean_as_text), Field(min_length=1)]


class Label(Section):
    column: Column
    """The label's column. A label comes in its row, or later by `id`."""
    positive: ClassName | None = None
    """The class whose probability a binary model predicts. By default it is `1`, `true` or `yes`, or else the
    class with clearly higher predictions in the reference."""
    negative: ClassName | None = None
    """The other class. Any third value is then left out."""
    # These only say how long to wait, so they can change without a new baseline.
    maturity: Duration | None = Field(None, exclude=True)
    """How long a window waits for its labels. By default, that is 20 windows or 1.5 times the delay of 99% of
    recent labels, whichever is longer."""
    retention: Duration = Field(60 * DAY, exclude=True)
    """The longest that a row waits for its label, or a label for its row."""
    max_rows: int = Field(5_000_000, ge=1000, exclude=True)
    """The most rows that wait for labels, at about 90 bytes each."""

    @model_validator(mode="after")
    def _waits_no_longer_than_it_keeps(self) -> Self:
        if (self.maturity or 0) > self.retention:
            raise ValueError("maturity is longer than retention; raise `retention`")
        return self

    @model_validator(mode="after")
    def _has_two_classes(self) -> Self:
        if self.negative and (self.positive or self.negative).lower() == self.negative.lower():
            raise ValueError("`negative` needs another class as `positive`; add it")
        return self


def _is_condition(text: str) -> str:
    if not parse_condition(text).columns:
        raise ValueError(f"{text!r} names no column")
    return text


def _bare_column(value: object) -> object:
    return {"column": value} if isinstance(value, str) else value


LabelKey = Annotated[Label, BeforeValidator(_bare_column)]
Check = Annotated[str, AfterValidator(_is_condition)]


def route_boundaries(document: object) -> object:
    """Users write one list of boundaries. Those on this layer's quantities move to a list of their own."""
    if not isinstance(document, dict):
        return document
    given = document.get("boundaries")
    if not isinstance(given, list | tuple):
        return document

    def is_of_outcomes(boundary: object) -> bool:
        name = boundary.get("quantity") if isinstance(boundary, dict) else getattr(boundary, "quantity", "")
        return str(name).removeprefix("daews_") in QUANTITIES

    of_outcomes = [boundary for boundary in given if is_of_outcomes(boundary)]
    others = [boundary for boundary in given if not is_of_outcomes(boundary)]
    return document | {"boundaries": others, "outcome_boundaries": of_outcomes} if of_outcomes else document


def offered(task: str | None, given: Collection[str]) -> list[str]:
    """Lists the quantities that a model has, given the keys that it and its prediction set."""
    names = []
    if task and "label" in given:
        measures, estimates = MEASURES[task], ESTIMATES[task]
        if "probabilities" in given:
            measures += _ONLY_OF_A_CLASS
        elif task == "multiclass":
            measures = ("accuracy", "f1", *(["calibration_error"] if "confidence" in given else []))
            estimates = ("accuracy",)
        names += [*measures, *(ESTIMATED + name for name in estimates if "reference" in given)]
    needs = {UNCERTAINTY: "confidence", DISAGREEMENT: "redundant", INCONSISTENT: "consistency"}
    has_probabilities = (task == "binary" or "probabilities" in given) and "label" in given
    for name, key in needs.items():
        if key in given or (has_probabilities and name == UNCERTAINTY):
            names.append(name)
    return names


def check_class(quantity: str, name: str | None, classes: Collection[str]) -> None:
    """Refuses a boundary whose `class` does not fit its quantity or the model."""
    quantity = quantity.removeprefix("daews_")
    if name is None:
        if classes and quantity in _ONLY_OF_A_CLASS:
            raise ValueError(f"boundaries: {quantity!r} is a measure of one class; add `class`")
    elif not classes:
        raise ValueError("boundaries: `class` needs `prediction.probabilities`; add that, or remove it")
    elif name not in classes:
        raise ValueError(f"boundaries: there is no class {name!r}; {suggest(name, classes)}")
    elif quantity not in CLASS_MEASURES:
        raise ValueError(f"boundaries: a class has no {quantity!r}; it has {', '.join(CLASS_MEASURES)}")


def check_boundary(
    boundary: Mapping[str, Any], quantities: list[str], checks: list[str], splits: Collection[str]
) -> None:
    """Refuses a boundary that could never be crossed."""
    name = boundary["quantity"].removeprefix("daews_")
    cohort = boundary["cohort"] or "all"
    if name not in quantities:
        fix = (
            f"it has {', '.join(quantities)}"
            if quantities
            else "add `label`, `consistency` or a redundant prediction"
        )
        raise ValueError(f"boundaries: this model has no {name!r}; {fix}")
    if name == INCONSISTENT and boundary["check"] not in checks:
        raise ValueError(f"boundaries: {name!r} needs a `check`; {suggest(boundary['check'] or '', checks)}")
    if boundary["feature"] or (boundary["check"] and name != INCONSISTENT):
        raise ValueError(
            f"boundaries: {name!r} has no `{'feature' if boundary['feature'] else 'check'}`; remove it"
        )
    if cohort != "all" and not any(cohort.startswith(f"{split}=") for split in splits):
        raise ValueError(
            f"boundaries: there is no cohort {cohort!r}; write `all`, or `column=value` for one of `cohorts`"
        )
