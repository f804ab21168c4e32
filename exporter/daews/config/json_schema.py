"""Writes the JSON Schema with which editors check keys and shapes. `daews check` checks the rest."""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from daews.config.durations import parse_duration
from daews.config.routing import RESERVED_LABELS
from daews.config.schema import Config, Model
from daews.config.sharing import DEFAULTS
from daews.config.sources import parse_source

DEFAULTS_DESCRIPTION = "Keys that every model has, unless it sets them itself."
_NULL = {"type": "null"}
_NEVER_SHARED = {"Config", "Budget", "Proxy", "Boundary", "Pause", "RollbackCondition"}


def key_descriptions(section: type[BaseModel]) -> dict[str, str]:
    """Returns the string under each of a section's keys, by the key as people write it.

    Pydantic's `use_attribute_docstrings` would do this at import, and so slow down every command.
    """
    (definition,) = ast.parse(inspect.getsource(section)).body
    descriptions = {}
    for statements in pairwise(ast.iter_child_nodes(definition)):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                descriptions[section.model_fields[name].alias or name] = " ".join(text.split())
    return descriptions


class _AsWritten(GenerateJsonSchema):
    """Describes what people write, where that differs from what it is read into."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        section = super().model_schema(schema)
        for key, description in key_descriptions(schema["cls"]).items():
            section["properties"][key] = section["properties"][key] | {"description": description}
        return section

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}  # all read as text

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]}

    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        if schema["function"]["function"] is parse_duration:
            return {"type": "string", "pattern": r"^(\d+[wdhms])+$", "examples": ["30s", "1h", "7d"]}
        if schema["function"]["function"] is parse_source:
            text = {"type": "string"}
            query = {
                "type": "object",
                "properties": dict.fromkeys(("query", "url", "url_env"), text),
                "additionalProperties": False,
            }
            return {"anyOf": [text, {"type": "array", "items": text, "minItems": 1}, query]}
        return {"type": "string"}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """A section that takes a short form, such as `x: numeric`."""
        inner = self.generate_inner(schema["schema"])
        if inner.get("type") == "array":
            return {"anyOf": [{"type": "string"}, inner]}
        if "$ref" not in inner:
            return inner
        kinds = self.resolve_ref_schema(inner).get("properties", {}).get("type")
        return {"anyOf": [kinds or {"type": "string"}, inner]}


def config_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    sections = schema["$defs"]
    keys = sections["Model"]["properties"]
    for name, field in Model.model_fields.items():
        if not field.repr:  # filled from another key
            del keys[name]
    keys["labels"]["propertyNames"] = {"pattern": r"^[A-Za-z]\w*$", "not": {"enum": sorted(RESERVED_LABELS)}}
    for name, section in sections.items():
        if name not in _NEVER_SHARED:
            _allow_sharing(section)
    schema["properties"][DEFAULTS] = {
        "description": DEFAULTS_DESCRIPTION,
        "$ref": "#/$defs/Model",
        "not": {"required": ["name"]},
    }
    schema["properties"]["models"]["items"] |= {"required": ["name"]}
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "daews.yaml"}


def schema_text() -> str:
    return json.dumps(config_schema(), indent=2) + "\n"


def _allow_sharing(section: dict[str, Any]) -> None:
    """Any key may come from `defaults`, and null takes it away again."""
    section.pop("required", None)
    for name, key in section.get("properties", {}).items():
        if isinstance(entry := key.get("additionalProperties"), dict):
            key["additionalProperties"] = _or_null(entry)
        section["properties"][name] = key if name == "name" else _or_null(key)


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    shape = dict(schema)
    words = {"description": shape.pop("description")} if "description" in shape else {}
    choices = shape.get("anyOf", [shape])
    return schema if _NULL in choices else {"anyOf": [*choices, _NULL], **words}
