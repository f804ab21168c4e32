"""Records define the stored format, and live classes convert to and from them.

A package lists its records in its own records.py, which imports no live class. So no change to a live class
can change the format. A change to a record needs a migration; see migrations/__init__.py.
"""

from dataclasses import fields
from enum import Enum
from functools import cache
from types import UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
import polars as pl
from pydantic import BaseModel

from daews.checkpoint.documents import CURRENT_READING, OPEN_EPISODE

if TYPE_CHECKING:
    StoredArray = np.ndarray[Any, Any]
else:
    StoredArray = np.ndarray  # msgspec takes the plain class only


def _record_name(class_name: str) -> str:
    return class_name.removesuffix("Record")


class Record(msgspec.Struct, forbid_unknown_fields=True, tag_field="record", tag=_record_name):
    """No field has a default, so a missing field is an error, as an unknown one is.

    A mapping is stored as a list of pairs, so that users' text is never a key. A pydantic model is stored as
    the text of its JSON document.
    """


_DOCUMENT_FORMATS = {"Episode": OPEN_EPISODE, "CurrentReading": CURRENT_READING}  # by the live class
_LIVE_CLASSES: dict[type[Record], type["Storable"]] = {}


class Storable:
    """A dataclass that is stored as the record that it names: `class Tail(Storable, record=TailRecord)`.

    The two have the same fields. A class whose fields differ from its record's overrides `dump` and `load`.
    """

    record_type: ClassVar[type[Record]]

    def __init_subclass__(cls, record: type[Record] | None = None) -> None:
        if record:
            cls.record_type = record
            _LIVE_CLASSES[record] = cls

    def dump(self) -> Record:
        return self.record_type(**{name: _dumped(getattr(self, name)) for name in self._field_types()})

    @classmethod
    def load(cls, record: Record) -> Self:
        return cls(
            **{name: _loaded(kind, getattr(record, name)) for name, kind in cls._field_types().items()}
        )

    @classmethod
    @cache
    def _field_types(cls) -> dict[str, Any]:
        """Returns the type of item field, and refuses a class whose fields are not its record's."""
        names = [field.name for field in fields(cast(Any, cls))]
        different = set(names) ^ set(cls.record_type.__struct_fields__)
        if different:
            raise TypeError(
                f"{cls.__name__} and {cls.record_type.__name__} differ in {', '.join(sorted(different))}; "
                "change the record, and add a migration"
            )
        hints = get_type_hints(cls)
        return {name: hints[name] for name in names}


def _dumped(value: object) -> object:
    """Returns a live field's value in the form that its record holds."""
    if isinstance(value, Storable):
        return value.dump()
    if isinstance(value, list | tuple):
        return [_dumped(item) for item in value]
    if isinstance(value, dict):
        return [(key, _dumped(item)) for key, item in value.items()]
    if isinstance(value, BaseModel):
        return _DOCUMENT_FORMATS[type(value).__name__].dump(value)
    if isinstance(value, pl.Series):
        return value.to_list()
    return value.item() if isinstance(value, np.generic) else value


def _loaded(kind: Any, value: Any) -> Any:
    """Returns a record's value as the type `kind` that the live field declares."""
    if isinstance(value, Record):
        return _LIVE_CLASSES[type(value)].load(value)
    if value is None or isinstance(value, np.ndarray):
        return value
    container, arguments = get_origin(kind), get_args(kind)
    if container is UnionType:  # with None, which the value is not
        return _loaded(arguments[0], value)
    if container is dict:
        return {key: _loaded(arguments[1], item) for key, item in value}
    if container in (list, tuple):
        return container(_loaded(arguments[0], item) for item in value)
    if kind is pl.Series:
        return pl.Series(value, dtype=pl.String)
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return _DOCUMENT_FORMATS[kind.__name__].load(kind, value)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind(value)
    return value
