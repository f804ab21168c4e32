"""Finds the probabilities of a prediction's classes, and the class to which each belongs."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.config_inference import column_names, tuning
from daews.config_inference.column_profile import ColumnProfile
from daews.ingest.tuning import PROBABILITY_SUM_TOLERANCE


@dataclass(frozen=True)
class ClassProbabilities:
    columns: list[ColumnProfile]  # One for each class, or one that holds lists.
    values: Floats  # [row, class]; NaN where a row has none.
    suffixes: list[str]  # What tells the columns' names apart, or the positions in the list.

    @property
    def likeliest(self) -> pl.Series:
        """The position of each row's likeliest class, or null."""
        positions = pl.Series(np.nan_to_num(self.values).argmax(axis=1))
        return positions.set(pl.Series(self.values.sum(axis=1)).is_nan(), None)


def find_probabilities(profiles: list[ColumnProfile]) -> ClassProbabilities | None:
    """Returns a list, or columns with a common start or end to their names, whose values add up to 1."""
    groups = defaultdict(list)
    for profile in profiles:
        if not column_names.mentions(re.sub(r"\d+$", "", profile.name), column_names.CLASS_PROBABILITY):
            continue
        if profile.vectors is not None and _add_up_to_one(profile.vectors):
            positions = [str(position) for position in range(profile.vectors.shape[1])]
            return ClassProbabilities([profile], profile.vectors, positions)
        if profile.is_probability:
            words = column_names.words(re.sub(r"(\d+)$", r"_\1", profile.name))
            for length in range(1, len(words)):
                groups["start", *words[:length]].append(profile)
                groups["end", *words[-length:]].append(profile)
    for group in sorted(groups.values(), key=len, reverse=True):
        values = np.column_stack([profile.values.to_numpy() for profile in group])
        if _add_up_to_one(values):
            return ClassProbabilities(group, values, _suffixes([profile.name for profile in group]))
    return None


def name_classes(probabilities: ClassProbabilities, columns: list[ColumnProfile]) -> list[str]:
    """Spells the classes as `columns` do, which are the predicted class and the label if there are any."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import, and seldom needed.

    classes = list(probabilities.suffixes)
    if not columns:
        return classes
    spellings = pl.concat([column.categories for column in columns])
    names = spellings.drop_nulls().value_counts(sort=True).to_series().head(len(classes)).sort().to_list()
    by_words = {tuple(column_names.words(name)): name for name in names}
    if by_words.keys() <= {tuple(column_names.words(suffix)) for suffix in classes}:
        return [by_words.get(tuple(column_names.words(suffix)), suffix) for suffix in classes]
    # Each name goes to the probability that is highest in its rows.
    values = np.tile(np.nan_to_num(probabilities.values), (len(columns), 1))
    totals = [values[spellings.eq_missing(name).to_numpy()].sum(axis=0) for name in names]
    classes = [f"class {suffix}" if suffix in names else suffix for suffix in classes]
    for name, position in zip(*linear_sum_assignment(np.array(totals), maximize=True), strict=True):
        classes[position] = names[name]
    return classes


def _add_up_to_one(values: Floats) -> bool:
    sums = values.sum(axis=1)
    sums = sums[~np.isnan(sums)]
    if not (len(sums) and 2 <= values.shape[1] <= tuning.MAX_PROBABILITIES and np.nanmin(values) >= 0):
        return False
    return bool((np.abs(sums - 1) <= PROBABILITY_SUM_TOLERANCE).mean() >= tuning.MIN_AGREEMENT)


def _suffixes(names: list[str]) -> list[str]:
    """Removes the words with which all the names start and end."""
    pieces = [re.findall(r"\d+|[A-Z]?[^\W\d_A-Z]+|[A-Z]+|.", name) for name in names]
    for end in (0, -1):
        while all(len(each) > 1 and each[end] == pieces[0][end] for each in pieces):
            for each in pieces:
                del each[end]
    return ["".join(each) for each in pieces]
