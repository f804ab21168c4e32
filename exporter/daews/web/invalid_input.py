"""Puts into plain words what pydantic finds wrong with a form or a query."""

from collections.abc import Iterable, Mapping
from typing import Any

_WHOLE_NUMBER, _NUMBER = "must be a whole number", "must be a number"
_DATE = "must be a date, such as 2027-12-24"
_TIME = "must be a time, such as 2027-12-24T18:00"
_CAUSES = {
    "missing": "must be given",
    "extra_forbidden": "is not known here; check its spelling",
    "literal_error": "must be {expected}",
    "string_type": "must be text",
    "string_too_short": "must not be empty",
    "string_too_long": "is too long; the limit is {max_length:,} characters",
    "too_short": "must not be empty",
    "too_long": "has too many items; the limit is {max_length:,}",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "value_error": "{error}",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), _WHOLE_NUMBER),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), _NUMBER),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("list_type", "tuple_type"), "must be a list"),
    **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), "must be a JSON object"),
    **dict.fromkeys(("date_parsing", "date_from_datetime_parsing", "date_from_datetime_inexact"), _DATE),
    **dict.fromkeys(("datetime_parsing", "datetime_from_date_parsing"), _TIME),
}


def describe_invalid(problems: Iterable[Mapping[str, Any]]) -> str:
    """`problems` are the `errors()` of a failed validation. Each cause follows its field's name."""
    return "; ".join(map(_describe, problems))


def _describe(problem: Mapping[str, Any]) -> str:
    template = _CAUSES.get(problem["type"])
    cause: str = template.format_map(problem.get("ctx", {})) if template else problem["msg"]
    names = [part for part in problem["loc"] if isinstance(part, str)]
    return f"{names[-1]}: {cause}" if names else cause
