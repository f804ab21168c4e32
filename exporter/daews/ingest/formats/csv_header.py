"""Tells a CSV's header from its rows, by comparing the first row's cells with those below them."""

import re
from itertools import pairwise

Cells = list[str]

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.:]\d\d?[-/.:]\d[-+/.:\dTZ ]*([AP]M)?")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_header(first: Cells, below: list[Cells]) -> bool:
    """Returns False only if the row has numbers or dates wherever the rows below it have them."""
    if not any(map(is_value, first)):
        return True
    for index, cell in enumerate(first):
        column = [row[index] for row in below if index < len(row) and row[index]]
        holds_values = 2 * sum(map(is_value, column)) > len(column)
        # A word that comes again, such as NA, stands for a missing value.
        if cell and holds_values != is_value(cell) and cell not in column:
            return True
    return _numbers_its_columns(first) and not any(map(_numbers_its_columns, below[:1]))


def has_row_names(header: Cells, below: list[Cells], is_quoted: bool) -> bool:
    """Returns whether each row starts with a name that the header lacks, as R's `write.table` has it."""
    if len(below) < 2 or any(len(row) != len(header) + 1 for row in below):
        return False
    ends_in_separator = not any(row[-1] for row in below)
    # A decimal comma between commas gives each row a further cell too.
    splits_a_number = not is_quoted and any(
        all(row[index].lstrip("-").isdigit() and row[index + 1].isdigit() for row in below)
        for index in range(len(header))
    )
    return len({row[0] for row in below}) == len(below) and not (ends_in_separator or splits_a_number)


def is_value(cell: str) -> bool:
    return is_number(cell) or _DATE_OR_TIME.fullmatch(cell) is not None


def _numbers_its_columns(row: Cells) -> bool:
    """Returns whether the row's values rise as names do: pandas' 0, 1, 2, or years, dates or wavelengths."""
    values = list(filter(is_value, row))
    if values == [str(index) for index in range(len(values))]:
        return bool(values) and len(values) >= len(row) - 1 and len(values) == len(row) - row.count("")
    if len(values) < 3:
        return False
    if not all(map(is_number, values)):
        return not any(map(is_number, values)) and values == sorted(set(values))
    numbers = [float(value.replace(",", ".")) for value in values]
    steps = [after - before for before, after in pairwise(numbers)]
    return min(steps) > 0 and max(steps) < 1.1 * min(steps)
