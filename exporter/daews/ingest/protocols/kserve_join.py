"""Joins KServe's requests with their responses, and makes tables of their rows."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from daews.config.schema import LIKELIEST_CLASS, Model
from daews.ingest.formats.python_records import from_columns
from daews.ingest.input_table import NESTED, InputTable, RejectionReason
from daews.ingest.protocols.kserve import EventColumns, Half, half_columns
from daews.ingest.protocols.kserve_outputs import reduce_outputs
from daews.ingest.protocols.kserve_tensors import Matrix, ShapeError

_PSEUDONYMISED_PREFIX = "\x00pseudonymised:"  # It keeps such columns apart while rows are gathered.


def join_halves(pairs: Iterable[tuple[Half | None, Half | None]], model: Model) -> list[InputTable]:
    """Makes tables of the rows of requests and their responses, either of which may be missing.

    A column that a request lacks is a fault of the schema, so only requests with the same columns share a
    table.
    """
    tables: defaultdict[frozenset[str], EventColumns] = defaultdict(lambda: defaultdict(list))
    misshapen = 0
    for request, response in pairs:
        if request and request.fault:
            misshapen += request.rows
        elif columns := _joined_columns(request, response, model):
            table = tables[frozenset(columns)]
            for name, values in columns.items():
                table[name] += values
    parts = [_to_table(table) for table in tables.values()]
    if misshapen:
        parts.append(replace(from_columns({}), rejected={RejectionReason.WRONG_SHAPE.value: misshapen}))
    return parts


def _to_table(columns: EventColumns) -> InputTable:
    plain, pseudonymised = {}, {}
    for name, values in columns.items():
        if name.startswith(_PSEUDONYMISED_PREFIX):
            pseudonymised[name.removeprefix(_PSEUDONYMISED_PREFIX)] = values
        else:
            plain[name] = values
    return replace(from_columns(plain), pseudonymised=pl.DataFrame(pseudonymised) if pseudonymised else None)


def _joined_columns(request: Half | None, response: Half | None, model: Model) -> EventColumns:
    # Without its inputs, a response would look like a row that has lost every feature.
    leading = request or (None if model.features else response)
    if leading is None:
        return {}
    rows, pseudonymised = leading.rows, leading.pseudonymised
    # A model without features cannot count the request's rows reliably, so the response decides.
    if not model.features and response and not response.fault and response.rows != rows:
        rows, pseudonymised = response.rows, response.pseudonymised
    columns = half_columns(leading, rows, model)
    columns |= {_PSEUDONYMISED_PREFIX + name: values for name, values in pseudonymised.items()}
    if prediction := model.prediction:
        for name in (prediction.column, *prediction.class_columns):
            if name != LIKELIEST_CLASS:
                columns[name] = _predictions(response, name, rows, model)
    return columns


def _predictions(response: Half | None, name: str, rows: int, model: Model) -> list[Any]:
    """Returns one output's values. They are missing without a response, and nested if it does not fit."""
    if response is None or model.prediction is None:
        return [None] * rows
    values = response.columns.get(name, [])
    if rows == 1 and len(values) > 1 and not model.classes:
        # These are one row's class probabilities, without a batch dimension.
        with suppress(ShapeError):
            values = reduce_outputs(Matrix(values, len(values)), model.prediction, model.kserve.classes)
    return values if len(values) == rows else [NESTED] * rows
