"""An event of KServe's logger becomes one half of an inference, and two halves become rows."""

import gzip
import io
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl
from pydantic_core import from_json, to_json

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import DEVICE, ID, flaw_column, value_column
from daews.ingest.columns import JOINER, find_columns, named_columns
from daews.ingest.formats.python_records import from_columns
from daews.ingest.limits import MAX_BODY_BYTES, check_size
from daews.ingest.parsed import NESTED, Parsed, RejectionReason
from daews.ingest.protocols.kserve_tensors import Matrix, ShapeError, read_matrices, scalars
from daews.ingest.validation import conform
from daews.ingest.values.predictions import read_predictions, reduce_outputs

REQUEST = "org.kubeflow.serving.inference.request"
RESPONSE = "org.kubeflow.serving.inference.response"
SIDES = {REQUEST: "request", RESPONSE: "response"}
HEADERS = ("ce-id", "ce-namespace", "ce-time", "ce-metadata")  # those that reading an event needs
_LONGEST_HEADER = 256  # it is repeated in every row
_VEILED = "\x00veiled:"  # keeps the veiled columns apart from the others while rows are gathered

EventColumns = dict[str, list[Any]]


@dataclass(frozen=True)
class Half:
    """Holds only columns that the config names, since it is stored until the other half comes."""

    rows: int
    columns: EventColumns = field(default_factory=dict)
    shared: dict[str, str] = field(default_factory=dict)  # one value for all rows, from headers
    fault: str = ""  # why there are no columns
    veiled: EventColumns = field(
        default_factory=dict
    )  # sensitive columns, as a batch has them; above, they are blank

    def encode(self) -> bytes:
        return to_json(vars(self))

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        return cls(**from_json(stored))


class EventReader:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._order = model.kserve.columns or tuple(model.features)
        self._known = {part for name in named_columns(model) for part in (name, *name.split(JOINER))}
        self._vectors = {name for name, feature in model.features.items() if feature.type == "embedding"}
        keys = filter(None, (*model.cohorts, model.device, model.id, model.timestamp))
        self._headers = {
            name: _loose(header) for name, header in ({k: k for k in keys} | model.kserve.headers).items()
        }
        hidden, shown = model.hidden, named_columns(model).keys() - model.hidden
        self._sources = {part for name in hidden for part in (name, *name.split(JOINER))}
        self._blanked = (
            self._sources - {part for name in shown for part in (name, *name.split(JOINER))} | hidden
        )
        self._hidden_part = Model.model_construct(
            name=model.name,
            id=model.id if model.id in hidden else None,
            device=model.device if model.device in hidden else None,
            features={name: each for name, each in model.features.items() if name in hidden},
            sensitive=tuple(hidden),
        )

    def read(self, kind: str, body: bytes, headers: Mapping[str, str]) -> Half | None:
        """None if the event is no inference. Raises InputError if its body is unreadable."""
        half = self._read(kind, body, headers)
        if not (half and self._sources):
            return half
        return replace(
            half,
            columns={
                n: [None] * len(each) if n in self._blanked else each for n, each in half.columns.items()
            },
            shared={name: "" if name in self._blanked else each for name, each in half.shared.items()},
            veiled=self._veil(half) if kind == REQUEST or not self._model.features else {},
        )

    def _veil(self, half: Half) -> EventColumns:
        """Values are judged first: once veiled, a marker or a number out of range could not be told."""
        part, spread = self._hidden_part, _spread(half, half.rows, self._model)
        parsed = from_columns({name: each for name, each in spread.items() if name in self._sources})
        found = find_columns(parsed, part.hidden)
        names = [key for key, name in ((ID, part.id), (DEVICE, part.device)) if name in found]
        names += [of(name) for name in part.features if name in found for of in (value_column, flaw_column)]
        return conform(parsed, part, 0).batch.select(names).to_dict(as_series=False) if names else {}

    def _read(self, kind: str, body: bytes, headers: Mapping[str, str]) -> Half | None:
        try:
            columns = self._inputs(body) if kind == REQUEST else self._outputs(body)
        except ShapeError as error:
            if kind == REQUEST and not self._model.features:  # its inputs are not watched
                return Half(error.rows, shared=self._shared(headers))
            return Half(error.rows, fault=str(error))
        if columns is None:
            return None
        return Half(columns[0], columns[1], self._shared(headers))

    def _inputs(self, body: bytes) -> tuple[int, EventColumns] | None:
        matrices = read_matrices(body, ("instances", "inputs"), self._known, self._vectors)
        if not matrices:
            return None
        if len(matrices) == 1 and len(self._order) == 1 and self._order[0] in self._vectors:
            matrices = dict(
                zip(self._order, matrices.values(), strict=True)
            )  # the whole input is the embedding
        columns = {
            name: matrix.vectors() if name in self._vectors else _one_column(matrix)
            for name, matrix in matrices.items()
            if name in self._known
        }
        if not self._order:
            return max(map(len, columns.values()), default=next(iter(matrices.values())).rows), columns
        if columns.keys().isdisjoint(self._order):
            columns |= self._by_position({n: each for n, each in matrices.items() if n not in self._known})
        heights = set(map(len, columns.values()))
        if len(heights) != 1:
            raise ShapeError("the inputs differ in their number of rows", max(heights, default=1))
        return heights.pop(), columns

    def _by_position(self, matrices: Mapping[str, Matrix]) -> EventColumns:
        """Unnamed tensors stand side by side."""
        parts, wanted = list(matrices.values()), len(self._order)
        if len(parts) == 1 and parts[0].width == 1 and len(parts[0].values) == wanted:
            parts = [Matrix(parts[0].values, wanted)]  # one row, without a batch dimension
        if (width := sum(part.width for part in parts)) != wanted:
            key = "kserve.columns" if self._model.kserve.columns else "features"
            raise ShapeError(
                f"a row has {width} unnamed values, but `{key}` has {wanted}; "
                "list every input of the model, in order, under `kserve.columns`",
                parts[0].rows if parts else 1,
            )
        places = ((part, index) for part in parts for index in range(part.width))
        return {
            name: scalars(part.column(index))
            for name, (part, index) in zip(self._order, places, strict=True)
            if name in self._known
        }

    def _outputs(self, body: bytes) -> tuple[int, EventColumns] | None:
        prediction = self._model.prediction
        outputs = read_matrices(body, ("predictions", "outputs"), ())
        if not (outputs and prediction):
            return None
        values = read_predictions(outputs, self._model, prediction)
        return len(values), {prediction.column: values}

    def _shared(self, headers: Mapping[str, str]) -> dict[str, str]:
        model = self._model
        own = {model.id: headers.get("ce-id"), model.timestamp: headers.get("ce-time")}
        found: dict[str, object] = {}
        # The server hands headers over as Latin-1, whatever they were written in.
        with suppress(ValueError, AttributeError):
            metadata = from_json(headers.get("ce-metadata", "{}").encode("latin-1"))
            found = {_loose(name): value for name, value in metadata.items()}
        for name, header in self._headers.items():
            value = found.get(header)
            value = value[0] if isinstance(value, list) and value else value
            if isinstance(value, str):
                own[name] = value
        return {name: value[:_LONGEST_HEADER] for name, value in own.items() if name and value}


def inflated(body: bytes) -> bytes:
    """The logger passes on a gzip body without its Content-Encoding."""
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        with gzip.open(io.BytesIO(body)) as stream:
            plain = stream.read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not valid gzip: {error}") from None
    check_size(len(plain))
    return plain


def _loose(header: str) -> str:
    return re.sub(r"^x-|[-_. ]", "", header.lower())


def _one_column(matrix: Matrix) -> list[Any]:
    """A tensor named after a column may be shaped [n], [n, 1] or [1, n]."""
    return scalars(matrix.values) if 1 in (matrix.width, matrix.rows) else [NESTED] * matrix.rows


def join(pairs: Iterable[tuple[Half | None, Half | None]], model: Model) -> list[Parsed]:
    """The rows of requests and their responses, either of which may be missing.

    A column that a request lacks is a schema fault, so only those with the same columns share a table.
    """
    tables: defaultdict[frozenset[str], EventColumns] = defaultdict(lambda: defaultdict(list))
    misshapen = 0
    for request, response in pairs:
        if request and request.fault:
            misshapen += request.rows
        elif columns := _rows(request, response, model):
            table = tables[frozenset(columns)]
            for name, values in columns.items():
                table[name] += values
    parts = [_parsed(table) for table in tables.values()]
    if misshapen:
        parts.append(replace(from_columns({}), rejected={RejectionReason.WRONG_SHAPE.value: misshapen}))
    return parts


def _parsed(table: EventColumns) -> Parsed:
    veiled = {name.removeprefix(_VEILED): table.pop(name) for name in list(table) if name.startswith(_VEILED)}
    return replace(from_columns(table), veiled=pl.DataFrame(veiled) if veiled else None)


def _rows(request: Half | None, response: Half | None, model: Model) -> EventColumns:
    # Without its inputs, a response would look like a row that has lost every feature.
    lead = request or (None if model.features else response)
    if lead is None:
        return {}
    rows = lead.rows if model.features or not response or response.fault else response.rows
    columns = _spread(lead, rows, model)
    veiled = response.veiled if response and lead.rows != rows else lead.veiled
    columns |= {_VEILED + name: values for name, values in veiled.items()}
    if model.prediction:
        columns[model.prediction.column] = _predictions(response, rows, model)
    return columns


def _spread(half: Half, rows: int, model: Model) -> EventColumns:
    columns = {name: [value] * rows for name, value in half.shared.items()}
    if model.id in columns and rows > 1:
        columns[model.id] = list(map(f"{half.shared[model.id]}/".__add__, map(str, range(rows))))
    return columns | {name: values for name, values in half.columns.items() if len(values) == rows}


def _predictions(response: Half | None, rows: int, model: Model) -> list[Any]:
    """Missing without a response, and of the wrong type if the response does not fit."""
    if response is None or model.prediction is None:
        return [None] * rows
    values = response.columns.get(model.prediction.column, [])
    if rows == 1 and len(values) > 1:  # one row's class probabilities, without a batch dimension
        with suppress(ShapeError):
            values = reduce_outputs(Matrix(values, len(values)), model.prediction, model.kserve.classes)
    return values if len(values) == rows else [NESTED] * rows
