"""Which values from rows may be named to a reader without a token. docs/privacy.md states the rules."""

from functools import lru_cache

from daews.config.schema import Model
from daews.ingest.values.personal import Personal, personal_by_name, personal_by_value
from daews.windows.cohorts import ALL, CohortIndex

_COMMON = 0.01  # of the reference's rows


def may_name_category(model: Model, column: str, value: str, share: float, rows: float) -> bool:
    """`share` is the value's among the reference's `rows`."""
    is_common = share >= _COMMON and round(share * rows) >= model.min_rows
    return is_common and not (personal_by_name(column) or personal_by_value(value))


def may_name_cohort(model: Model, cohort: str, rows: float) -> bool:
    """`rows` are all that the cohort has had."""
    if cohort == ALL:
        return True
    column, value = split_cohort(model, cohort)
    return rows >= model.min_rows and not _names_a_person(column, value)


def may_name_device(model: Model, device: str) -> bool:
    return model.device in model.hidden or not _names_a_person(model.device or "", device)


def split_cohort(model: Model, cohort: str) -> tuple[str, str]:
    """The column and the value. Either may hold an equals sign."""
    columns = (name for name in model.cohorts if cohort.startswith(f"{name}="))
    column = min(columns, key=len, default=cohort.partition("=")[0])
    return column, cohort[len(column) + 1 :]


def public_cohorts(model: Model, cohort_index: CohortIndex, cohorts: list[str]) -> list[str]:
    """The names, with `column=(withheld)` for those that may not be given."""
    sizes = cohort_index.sizes()
    names = (
        name
        if may_name_cohort(model, name, sizes.get(name, 0))
        else f"{split_cohort(model, name)[0]}=(withheld)"
        for name in cohorts
    )
    return list(dict.fromkeys(names))


@lru_cache(maxsize=20_000)
def _names_a_person(column: str, value: str) -> bool:
    """As a cohort or a device, what looks like an IP address is a machine or a version."""
    return bool({personal_by_name(column), personal_by_value(value)} - {None, Personal.IP})
