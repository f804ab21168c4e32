"""Makes rows of OTLP records. A record with the attribute `daews.model` is a row of its attributes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np

from daews.config.schema import Model
from daews.ingest.columns import JOINER, named_columns, source_columns, watched_sources
from daews.ingest.formats.python_records import from_records
from daews.ingest.input_table import InputTable, RejectionReason
from daews.ingest.limits import check_size
from daews.ingest.nested import parents_of, with_fields
from daews.ingest.protocols.otlp_map import read_wanted
from daews.ingest.protocols.otlp_wire import MODEL_ATTRIBUTE, Attributes, Group, OtlpRecord

_TRUNCATED = "the SDK dropped attributes that the model watches; raise OTEL_ATTRIBUTE_COUNT_LIMIT"


@dataclass(frozen=True)
class Export:
    """The records of one OTLP request, grouped by model."""

    records: dict[str, list[OtlpRecord]]  # The keys are the names of models.
    unknown: Counter[str]  # It counts the records that name an unknown model, by that name.
    misplaced: bool  # Whether only a resource or a scope names a model, and no record does.


def group_by_model(groups: Sequence[Group], models: Mapping[str, Model]) -> Export:
    """Groups the records by model. Each inherits the columns that it lacks from its scope and resource."""
    by_model: defaultdict[str, list[OtlpRecord]] = defaultdict(list)
    unknown: Counter[str] = Counter()
    columns_of = cache(lambda name: source_columns(models[name]))
    inherited_bytes = 0
    for shared, records in groups:
        named: defaultdict[str, list[OtlpRecord]] = defaultdict(list)
        for record in records:
            named[str(record.attributes.pop(MODEL_ATTRIBUTE))].append(record)
        for name, model_records in named.items():
            if name not in models:
                unknown[name] += len(model_records)
                continue
            names = columns_of(name)
            inherited = {key: shared[key] for key in names if key in shared} if shared else {}
            _lift_fields([inherited, *(record.attributes for record in model_records)], names)
            inherited_bytes += len(model_records) * sum(map(_attribute_bytes, inherited.items()))
            check_size(inherited_bytes, what="what the records inherit from their resource and scope")
            for record in model_records:
                for key, value in inherited.items():
                    record.attributes.setdefault(key, value)
            by_model[name] += model_records
    misplaced = not by_model and any(MODEL_ATTRIBUTE in shared for shared, _ in groups)
    return Export(dict(by_model), unknown, misplaced)


def _lift_fields(rows: list[Attributes], names: frozenset[str]) -> None:
    """Adds the watched fields of each row's maps to the row, under dotted names."""
    parents = parents_of(names)
    fields = names - parents
    for row in rows if parents else ():
        maps = {name: [read_wanted(name, row[name], parents)] for name in row if name in parents}
        for name, (value,) in with_fields(maps, fields).items():
            if name not in maps and row.get(name) is None:
                row[name] = value


def _attribute_bytes(attribute: tuple[str, object]) -> int:
    """Estimates the bytes that the attribute would take in a record, had the sender put it there."""
    key, value = attribute
    size = 16 + len(key)
    if isinstance(value, str):
        size += len(value)
    elif isinstance(value, list):
        size += 8 * len(value)
    return size


def is_unique(records: Sequence[OtlpRecord]) -> bool:
    """Returns whether an equal request must be a retry. Without times or ids, it may hold new rows."""
    return all(record.nanos or record.span for record in records)


def is_repeatable(records: Sequence[OtlpRecord], model: Model) -> bool:
    """Returns whether the journal would recognise these records if their request came again."""
    return is_unique(records) or all(model.id and record.attributes.get(model.id) for record in records)


def whole_rows(records: Sequence[OtlpRecord], model: Model) -> list[Attributes]:
    """Returns the rows of the records that have lost no watched attribute.

    A row without a timestamp gets its record's time, and a row without an id gets its span's.
    """
    watched = watched_sources(model)
    named = named_columns(model).keys() | set(chain.from_iterable(watched))
    whole = [
        record
        for record in records
        if not record.truncated or all(not names.isdisjoint(record.attributes) for names in watched)
    ]

    def lacking(column: str) -> list[OtlpRecord]:
        """A row with none of the model's columns must be rejected later, so it is not filled in."""
        return [
            record
            for record in whole
            if record.attributes.get(column) is None and not named.isdisjoint(record.attributes)
        ]

    if model.timestamp and JOINER not in model.timestamp:
        undated = [record for record in lacking(model.timestamp) if 0 < record.nanos < 2**63]
        times = np.array([record.nanos // 1000 for record in undated], "datetime64[us]")
        for record, text in zip(undated, np.datetime_as_string(times, timezone="UTC").tolist(), strict=True):
            record.attributes[model.timestamp] = text
    if model.id:
        for record in lacking(model.id):
            record.attributes[model.id] = record.span or None
    return [record.attributes for record in whole]


def parse_records(records: Sequence[OtlpRecord], model: Model) -> InputTable:
    rows = whole_rows(records, model)
    parsed = from_records(rows, source_columns(model))
    if truncated := len(records) - len(rows):
        return replace(parsed, rejected={RejectionReason.TRUNCATED.value: truncated}, examples=(_TRUNCATED,))
    return parsed
