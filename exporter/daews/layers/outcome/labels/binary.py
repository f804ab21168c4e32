"""Decides which labels of a binary task mean 1 and which mean 0, from the config and the reference."""

from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple, Self

import polars as pl

from daews.config.nearest import listing
from daews.config.outcome import Label
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import value_column
from daews.ingest.values.categories import normalise_categories
from daews.layers.outcome.tuning import FEWEST_LABELS, POSITIVE_CLASS_Z, STRAY_LABEL_SHARE

_STATE_THEM = "write `label: {column: NAME, positive: CLASS, negative: CLASS}`"


@dataclass(frozen=True)
class BinaryLabels:
    """The spellings of the two classes. Case does not matter, and the first spelling is the class's name."""

    positive: tuple[str, ...] = ("1", "true", "yes")
    negative: tuple[str, ...] | None = ("0", "false", "no")  # None stands for every other label.

    @classmethod
    def of(cls, label: Label, labels: pl.Series, probabilities: pl.Series) -> Self:
        """The series are the reference's, and empty without one. Raises InputError if they contradict."""
        given = labels.drop_nulls()
        found = _by_frequency(given)
        if label.positive is None:
            is_usual = cls().knows(given)
            if is_usual.all() or (len(found) > 2 and (~is_usual).sum() <= STRAY_LABEL_SHARE * len(given)):
                return cls()
            return cls(*_inferred_classes(found, labels, probabilities))
        positive = _spelled(label.positive)
        others = tuple(name for name in found if name.lower() != positive.lower())
        if len(others) == len(found) and len(given) >= FEWEST_LABELS:
            raise InputError(f"no label is {label.positive!r}; check `positive`")
        return cls((positive,), (_spelled(label.negative),) if label.negative else others or None)

    @property
    def names(self) -> list[str]:
        """Of the class 0 and the class 1."""
        is_named = self.negative and (len(self.negative) == 1 or self == BinaryLabels())
        return [
            self.negative[0] if self.negative and is_named else f"not {self.positive[0]}",
            self.positive[0],
        ]

    @property
    def expected(self) -> str:
        """Completes the words "the label is not"."""
        if self.negative and len(self.negative) > 1 and self != BinaryLabels():
            return f"{self.positive[0]}, or another class that the reference has"
        return " or ".join(self.names) if self.negative else "a class"

    def knows(self, labels: pl.Series) -> pl.Series:
        return labels.to_frame().select(self.as_number(pl.first()).is_not_null()).to_series()

    def as_number(self, labels: pl.Expr) -> pl.Expr:
        """Gives 0 or 1, and null for a label that is missing or is a third value."""
        numbers = {name.lower(): 0.0 for name in self.negative or ()}
        numbers |= {name.lower(): 1.0 for name in self.positive}
        other = None if self.negative else pl.when(labels.is_not_null()).then(0.0)
        return labels.str.to_lowercase().replace_strict(numbers, default=other, return_dtype=pl.Float64)


class StrayLabels(NamedTuple):
    """How many of some labels are of neither class of a binary task."""

    labels: int = 0
    strays: int = 0
    example: str | None = None

    @classmethod
    def of(cls, batch: pl.DataFrame, model: Model, binary: BinaryLabels) -> Self:
        if not (model.label and model.task == "binary"):
            return cls()
        given = batch[value_column(model.label.column)].drop_nulls()
        strays = given.filter(~binary.knows(given))
        return cls(len(given), len(strays), strays[0] if len(strays) else None)

    def merged(self, other: Self) -> Self:
        example = self.example if self.strays else other.example
        return type(self)(self.labels + other.labels, self.strays + other.strays, example)

    def notes(self, model: Model, binary: BinaryLabels, source: str) -> list[str]:
        """Returns a note if there are a few, and raises InputError if there are many."""
        if not self.strays:
            return []
        counted = f"{self.strays:,} of {self.labels:,} labels in {source}"
        fact = f"{counted} are not {binary.expected}, such as {self.example!r}"
        if self.strays > STRAY_LABEL_SHARE * self.labels:
            raise InputError(f"model {model.name}: label: {fact}; correct them, or {_STATE_THEM}")
        return [f"{fact}. They are left out."]


def infer_positive(labels: pl.Series, probabilities: pl.Series) -> str | None:
    """Returns the one of two labels that clearly gets the higher probabilities, by the Mann-Whitney test."""
    rows = pl.DataFrame({"label": labels, "probability": probabilities}).drop_nulls()
    names = _by_frequency(rows["label"])
    if len(names) != 2:
        return None
    is_first = (rows["label"].str.to_lowercase() == names[0].lower()).to_numpy()
    ranks = rows["probability"].rank().to_numpy()
    # The statistic, in standard deviations, is the correlation of class and rank times the root of the rows.
    excess = float((ranks[is_first] - ranks.mean()).sum())
    if abs(excess) <= POSITIVE_CLASS_Z * ranks.std() * is_first.std() * sqrt(len(ranks)):
        return None
    return names[0] if excess > 0 else names[1]


def _inferred_classes(
    found: list[str], labels: pl.Series, probabilities: pl.Series
) -> tuple[tuple[str], tuple[str]]:
    if len(found) != 2:
        raise InputError(f"the labels are {listing(found, 5)}, but a binary task has two; {_STATE_THEM}")
    positive = infer_positive(labels, probabilities)
    if positive is None:
        raise InputError(
            f"the predictions do not show whether they are the probability of {found[0]!r} or of "
            f"{found[1]!r}; {_STATE_THEM}"
        )
    return (positive,), (found[1 - found.index(positive)],)


def _by_frequency(labels: pl.Series) -> list[str]:
    """Returns the distinct labels, each in its most frequent case."""
    counts = labels.rename("label").value_counts().sort("count", "label", descending=[True, False])
    return counts.filter(pl.col("label").str.to_lowercase().is_first_distinct())["label"].to_list()


def _spelled(name: str) -> str:
    return str(normalise_categories(pl.Series([name]))[0])
