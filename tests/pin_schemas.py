"""Adds the schemas of new versions to tests/store/schemas.json: `python tests/pin_schemas.py`.

`--replace NAME` writes today's version of one format again. That is right only until the version is released.
"""

import argparse
import json
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

import msgspec

import daews
from daews.checkpoint import migrations
from daews.checkpoint.documents import CURRENT_READING, EPISODE, DocumentFormat
from daews.checkpoint.record import Record
from daews.metrics.status import MonitorStatus
from daews.store.schema import documents

PINNED = Path(__file__).parent / "store/schemas.json"
FORMATS = [
    EPISODE,
    CURRENT_READING,
    *(value for value in vars(documents).values() if isinstance(value, DocumentFormat)),
]


def described(hint, structs: dict) -> str:
    """The type as text. The fields of every struct that it mentions are added to `structs`."""
    arguments = [described(argument, structs) for argument in get_args(hint)]
    if get_origin(hint) in (Union, UnionType):
        return " | ".join(sorted(arguments))
    if arguments:
        return f"{get_origin(hint).__name__}[{', '.join(arguments)}]"
    if not (isinstance(hint, type) and issubclass(hint, msgspec.Struct)):
        return getattr(hint, "__name__", str(hint))
    name = str(hint.__struct_config__.tag or hint.__name__)
    if name not in structs:
        structs[name] = {}
        hints = get_type_hints(hint)
        for field in msgspec.structs.fields(hint):
            assert field.required, f"{name}.{field.name} has a default, which would hide a missing field"
            structs[name][field.encode_name] = described(hints[field.name], structs)
    return name


def record_types() -> list[type]:
    package = Path(daews.__file__).parent
    for path in package.rglob("records.py"):
        import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
    found = [Record]
    for kind in found:
        found += [child for child in kind.__subclasses__() if child.__module__.startswith("daews.")]
    return found[1:]


def todays_schemas() -> dict[tuple[str, str], dict]:
    """By the format's name and version."""
    records = {}
    for kind in record_types():
        described(kind, records)
    schemas = {("checkpoint", str(migrations.VERSION)): records}
    status = {}
    schemas["monitor status", described(MonitorStatus, status)] = status  # Its tag is its version.
    for form in FORMATS:
        structs = {}
        structs["(root)"] = described(form.schema, structs)
        schemas[form.name, str(form.version)] = structs
    return schemas


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="append", default=[], metavar="NAME")
    replaced = parser.parse_args().replace
    pinned = json.loads(PINNED.read_text())
    for (name, version), schema in todays_schemas().items():
        versions = pinned.setdefault(name, {})
        if version not in versions or name in replaced:
            versions[version] = schema
    PINNED.write_text(json.dumps(pinned, indent=1, sort_keys=True) + "\n")
