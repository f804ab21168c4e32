"""Reads the events of KServe's logger. An event is one half of an inference: its request or its response."""

import gzip
import io
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field, replace
from typing import Annotated, Any

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass
from pydantic_core import from_json

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import DEVICE, ID, flaw_column, value_column
from daews.ingest.columns import find_columns, named_columns, with_parts
from daews.ingest.formats.python_records import from_columns
from daews.ingest.input_table import NESTED
from daews.ingest.limits import MAX_BODY_BYTES, check_size
from daews.ingest.protocols.kserve_outputs import read_outputs
from daews.ingest.protocols.kserve_tensors import (
    Matrix,
    ShapeError,
    read_matrices,
    scalars,
    with_watched_fields,
)
from daews.ingest.validation import validate_rows

REQUEST = "org.kubeflow.serving.inference.request"
RESPONSE = "org.kubeflow.serving.inference.response"
SIDES = {REQUEST: "request", RESPONSE: "response"}
HEADERS = ("ce-id", "ce-namespace", "ce-time", "ce-metadata")  # Reading an event needs only these.
_MAX_HEADER_LENGTH = 256  # A header's value is repeated in every row.

EventColumns = dict[str, list[Any]]


@dataclass(frozen=True, config=ConfigDict(validate_by_name=True, ser_json_inf_nan="constants"))
class Half:
    """The request or the response of one inference.

    It is stored until the other half arrives, so it holds only the columns that the config names. The names
    and aliases of its fields are the stored keys, which store/schema/documents.py pins.
    """

    rows: int
    columns: EventColumns = field(default_factory=dict)
    shared: dict[str, str] = field(default_factory=dict)  # Values from headers, which all rows share.
    fault: str = ""  # The reason why there are no columns.
    # The sensitive columns and the texts, in a batch's form. They are blank in `columns` and `shared`.
    pseudonymised: Annotated[EventColumns, Field(alias="veiled")] = field(default_factory=dict)


class EventReader:
    """Reads the events of one model."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._input_order = model.kserve.columns or tuple(model.sent_features)
        self._source_names = with_parts(named_columns(model))
        self._output_names = frozenset([*model.outputs, *filter(None, [model.kserve.output])])
        self._embeddings = {name for name, feature in model.features.items() if feature.type == "embedding"}

        keys = (*model.cohorts, model.device, model.id, model.timestamp)
        headers = {name: name for name in keys if name} | model.kserve.headers
        self._headers = {name: _normalised_header(header) for name, header in headers.items()}

        # A half waits in the store, so these columns get a batch's form before that.
        sensitive = model.hidden | set(model.texts)
        self._sensitive_sources = with_parts(sensitive)
        other_sources = with_parts(named_columns(model).keys() - sensitive)
        self._blanked = (self._sensitive_sources - other_sources) | sensitive
        self._sensitive_model = Model.model_construct(
            name=model.name,
            id=model.id if model.id in sensitive else None,
            device=model.device if model.device in sensitive else None,
            features={
                name: feature
                for name, feature in model.features.items()
                if model.descriptors.get(name, name) in sensitive
            },
            sensitive=tuple(model.hidden),
        )

    def _pseudonymise(self, half: Half) -> EventColumns:
        """Validates the sensitive columns too, since a pseudonym hides a marker or a number out of range."""
        model = self._sensitive_model
        columns = half_columns(half, half.rows, self._model)
        parsed = from_columns({name: columns[name] for name in columns if name in self._sensitive_sources})
        found = find_columns(parsed, named_columns(model))
        names = [key for key, name in ((ID, model.id), (DEVICE, model.device)) if name in found]
        for name in model.features:
            if model.descriptors.get(name, name) in found:
                names += [value_column(name), flaw_column(name)]
        return validate_rows(parsed, model, 0).batch.select(names).to_dict(as_series=False) if names else {}

    def read(self, kind: str, body: bytes, headers: Mapping[str, str]) -> Half | None:
        """Returns None if the event is no inference. Raises InputError if its body is unreadable."""
        half = self._read(kind, body, headers)
        if half is None or not self._sensitive_sources:
            return half
        blank_columns = {
            name: [None] * len(half.columns[name]) for name in self._blanked & half.columns.keys()
        }
        blank_headers = dict.fromkeys(self._blanked & half.shared.keys(), "")
        can_make_rows = kind == REQUEST or not self._model.features
        return replace(
            half,
            columns=half.columns | blank_columns,
            shared=half.shared | blank_headers,
            pseudonymised=self._pseudonymise(half) if can_make_rows else {},
        )

    def _read(self, kind: str, body: bytes, headers: Mapping[str, str]) -> Half | None:
        try:
            columns = self._inputs(body) if kind == REQUEST else self._outputs(body)
        except ShapeError as error:
            if kind == REQUEST and not self._model.features:  # The model's inputs are not watched.
                return Half(error.rows, shared=self._header_values(headers))
            return Half(error.rows, fault=str(error))
        if columns is None:
            return None
        rows, values = columns
        return Half(rows, values, self._header_values(headers))

    def _inputs(self, body: bytes) -> tuple[int, EventColumns] | None:
        """Returns the number of rows and their columns, or None if the body is no inference."""
        matrices = read_matrices(body, ("instances", "inputs"), self._source_names, self._embeddings)
        matrices = with_watched_fields(matrices, self._source_names)
        if not matrices:
            return None
        if len(matrices) == 1 and len(self._input_order) == 1 and self._input_order[0] in self._embeddings:
            (embedding,) = matrices.values()  # The whole input is the embedding, whatever its name.
            matrices = {self._input_order[0]: embedding}
        columns = {
            name: matrix.vectors() if name in self._embeddings else _one_column(matrix)
            for name, matrix in matrices.items()
            if name in self._source_names
        }
        if not self._input_order:
            first_matrix = next(iter(matrices.values()))
            return max(map(len, columns.values()), default=first_matrix.rows), columns
        if columns.keys().isdisjoint(self._input_order):
            unnamed = [matrix for name, matrix in matrices.items() if name not in self._source_names]
            columns |= self._by_position(unnamed)
        heights = set(map(len, columns.values()))
        if len(heights) != 1:
            raise ShapeError("the inputs differ in their number of rows", max(heights, default=1))
        return heights.pop(), columns

    def _by_position(self, parts: list[Matrix]) -> EventColumns:
        """Sets unnamed tensors side by side, and names their columns in the config's order."""
        wanted = len(self._input_order)
        if len(parts) == 1 and parts[0].width == 1 and len(parts[0].values) == wanted:
            parts = [Matrix(parts[0].values, wanted)]  # It is one row, without a batch dimension.
        width = sum(part.width for part in parts)
        if width != wanted:
            key = "kserve.columns" if self._model.kserve.columns else "features"
            raise ShapeError(
                f"a row has {width} unnamed values, but `{key}` has {wanted}; "
                "list every input of the model, in order, under `kserve.columns`",
                parts[0].rows if parts else 1,
            )
        places = ((part, index) for part in parts for index in range(part.width))
        return {
            name: scalars(part.column(index))
            for name, (part, index) in zip(self._input_order, places, strict=True)
            if name in self._source_names
        }

    def _outputs(self, body: bytes) -> tuple[int, EventColumns] | None:
        prediction = self._model.prediction
        outputs = read_matrices(body, ("predictions", "outputs"), ())
        if not (outputs and prediction):
            return None
        outputs = with_watched_fields(outputs, self._output_names)
        columns = read_outputs(outputs, self._model, prediction)
        return max(map(len, columns.values())), columns

    def _header_values(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Returns the values of the id, timestamp, device and cohorts that the headers carry."""
        model = self._model
        shared = {model.id: headers.get("ce-id"), model.timestamp: headers.get("ce-time")}
        found: dict[str, object] = {}
        # The server hands headers over as Latin-1, whatever they were written in.
        with suppress(ValueError, AttributeError):
            metadata = from_json(headers.get("ce-metadata", "{}").encode("latin-1"))
            found = {_normalised_header(name): value for name, value in metadata.items()}
        for name, header in self._headers.items():
            value = found.get(header)
            value = value[0] if isinstance(value, list) and value else value
            if isinstance(value, str):
                shared[name] = value
        return {name: value[:_MAX_HEADER_LENGTH] for name, value in shared.items() if name and value}


def decompress_gzip(body: bytes) -> bytes:
    """Decompresses a gzip body, which the logger passes on without its Content-Encoding."""
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        with gzip.open(io.BytesIO(body)) as stream:
            plain = stream.read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not valid gzip: {error}") from None
    check_size(len(plain))
    return plain


def _normalised_header(header: str) -> str:
    return re.sub(r"^x-|[-_. ]", "", header.lower())


def _one_column(matrix: Matrix) -> list[Any]:
    """Returns the values of a tensor that is named after a column, whose shape is [n], [n, 1] or [1, n]."""
    return scalars(matrix.values) if 1 in (matrix.width, matrix.rows) else [NESTED] * matrix.rows


def half_columns(half: Half, rows: int, model: Model) -> EventColumns:
    """Returns the half's columns that have `rows` values, and repeats its headers' values for each row."""
    columns = {name: [value] * rows for name, value in half.shared.items()}
    if model.id in columns and rows > 1:
        event_id = half.shared[model.id]
        columns[model.id] = [f"{event_id}/{row}" for row in range(rows)]
    return columns | {name: values for name, values in half.columns.items() if len(values) == rows}
