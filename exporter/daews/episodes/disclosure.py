"""Decides which values from rows a reader without a token may see, as docs/how-to/privacy.md says."""

from functools import lru_cache

from daews.config.schema import Model
from daews.episodes import tuning
from daews.ingest.values.personal import Personal, personal_by_name, personal_by_value
from daews.windows.cohorts import ALL, CohortIndex

WITHHELD = "(withheld)"


def may_name_category(model: Model, column: str, value: str, share: float, rows: float) -> bool:
    """`share` is the value's share of the reference's `rows`."""
    if column in model.descriptors:
        return True  # The names of scripts are daews' own words.
    is_common = share >= tuning.MIN_PUBLIC_CATEGORY_SHARE and round(share * rows) >= model.min_rows
    return is_common and not (personal_by_name(column) or personal_by_value(value))


def may_name_segment(feature: str, value: str) -> bool:
    """A segment's value is common in the reference, or it would be no segment."""
    return not (personal_by_name(feature) or personal_by_value(value))


def may_name_cohort(model: Model, cohort: str, rows: float) -> bool:
    """`rows` counts all the rows that the cohort has had."""
    if cohort == ALL:
        return True
    column, value = split_cohort(model, cohort)
    return rows >= model.min_rows and not _names_a_person(column, value)


def may_name_device(model: Model, device: str) -> bool:
    return model.device in model.hidden or not _names_a_person(model.device or "", device)


def split_cohort(model: Model, cohort: str) -> tuple[str, str]:
    """Returns the column and the value in a cohort's name. Either may hold an equals sign."""
    columns = (name for name in model.cohorts if cohort.startswith(f"{name}="))
    column = min(columns, key=len, default=cohort.partition("=")[0])
    return column, cohort[len(column) + 1 :]


def public_cohorts(model: Model, cohort_index: CohortIndex, cohorts: list[str]) -> list[str]:
    """Returns the names, with `column=(withheld)` for those that may not be given."""
    sizes = cohort_index.sizes()
    names = []
    for cohort in cohorts:
        if may_name_cohort(model, cohort, sizes.get(cohort, 0)):
            names.append(cohort)
        else:
            column, _ = split_cohort(model, cohort)
            names.append(f"{column}={WITHHELD}")
    return list(dict.fromkeys(names))


@lru_cache(maxsize=20_000)
def _names_a_person(column: str, value: str) -> bool:
    """As a cohort or a device, what looks like an IP address is a machine or a version."""
    kinds = personal_by_name(column), personal_by_value(value)
    return any(kind not in (None, Personal.IP) for kind in kinds)
