"""Reads daews.yaml. Every error names the file, the key and the fix."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from daews.config.local_files import data_files, no_data_files, no_such_file
from daews.config.nearest import nearest, suggest
from daews.config.schema import Config, Model
from daews.config.sharing import DEFAULTS, Location, with_defaults, within_budget, written_at
from daews.config.sources import absolute_database_url, local_paths, located
from daews.config.yaml_text import line_of, parse_yaml
from daews.errors import InputError

_MOST_ERRORS = 10
_SHAPES = {
    "tuple_type": "must be a list; write it as [a, b]",
    "dict_type": "must be a mapping; write one `name: value` to a line",
    "model_type": "must be a mapping; write one `key: value` to a line",
}


def load_config(path: Path, *, need_files: bool = True) -> Config:
    """Gives the validated config, with its paths made absolute, and `defaults` and `budget` shared out."""
    document, root = _read(path)
    folder = path.absolute().parent
    config, problems = _validated(document)
    if config and need_files:
        problems = list(_file_problems(config, folder))
    if problems or not config:
        placed = dict.fromkeys((written_at(document, where), text) for where, text in problems)
        lines = [f"{path}:{line_of(root, where)}: {_key(where)}{text}" for where, text in placed]
        more = [f"and {len(lines) - _MOST_ERRORS} more"] if len(lines) > _MOST_ERRORS else []
        raise InputError("\n".join(lines[:_MOST_ERRORS] + more))
    models = tuple(_without_shadow_webhooks(_with_absolute_paths(model, folder)) for model in config.models)
    return config.model_copy(update={"models": models, "store": absolute_database_url(config.store, folder)})


def model_from(keys: dict[str, Any]) -> Model:
    """Validates the keys of one model, which come from no file."""
    config, problems = _validated({"models": [keys]})
    if not config:
        raise InputError("\n".join(f"{_key(where[2:])}{text}" for where, text in problems[:_MOST_ERRORS]))
    return _with_absolute_paths(config.models[0], Path())


def _validated(document: dict[str, Any]) -> tuple[Config | None, list[tuple[Location, str]]]:
    try:
        config = Config.model_validate(with_defaults(document))
    except ValidationError as error:
        return None, [(cause["loc"], explain(cause)) for cause in _causes(error.errors())]
    except ValueError as error:
        return None, [((DEFAULTS,), str(error))]
    if not config.budget:
        return config, []
    try:
        models = within_budget(config.models, config.budget.false_alert_every)
    except ValueError as error:
        return None, [(("budget", "false_alert_every"), str(error))]
    return config.model_copy(update={"models": tuple(models)}), []


def _without_shadow_webhooks(model: Model) -> Model:
    """A shadow model calls no webhook, and so needs no secret for one."""
    if model.mode != "shadow":
        return model
    return model.model_copy(update={"review": model.review.model_copy(update={"webhooks": {}})})


def _read(path: Path) -> tuple[dict[str, Any], yaml.Node | None]:
    try:
        document, root = parse_yaml(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{no_such_file(path)} (`daews init DATA` writes a config)") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        is_repeated_key = error.context is None and "repeats" in str(error.problem)
        hint = "" if is_repeated_key else "; check indents and quotes"
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path}: not a YAML file; save it as UTF-8 text") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: a config begins with `models:`; `daews init DATA` writes one")
    return document, root


def _with_absolute_paths(model: Model, folder: Path) -> Model:
    grounding = model.grounding and model.grounding.located(folder)
    reference = model.reference and located(model.reference, folder)
    source = model.source and model.source.located(folder)
    return model.model_copy(update={"reference": reference, "grounding": grounding, "source": source})


def _file_problems(config: Config, folder: Path) -> Iterator[tuple[Location, str]]:
    if not re.match(r"[\w+]+://", config.store):  # not echoed, as it may hold a password
        yield ("store",), "must be a URL, such as sqlite:///daews.db"
    for index, model in enumerate(config.models):
        for path in local_paths(model.reference and located(model.reference, folder)):
            if not data_files(path):
                yield ("models", index, "reference"), no_data_files(path)


def _causes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Leaves out follow-on errors, such as a key that is missing because it was misspelt."""
    meant = {
        (*error["loc"][:-1], nearest(str(error["loc"][-1]), _keys_at(error["loc"][:-1])))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    causes = [
        error
        for error in errors
        if not (error["type"] == "too_short" and error["input"])
        and not (error["type"] == "missing" and error["loc"] in meant)
    ]
    return causes or errors


def _key(location: Location) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    return "".join(parts).removeprefix(".") + ": " if location else ""


def explain(error: ErrorDetails) -> str:
    """Rewrites one of pydantic's errors as a cause and a fix."""
    kind, given, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return _unknown_key(error["loc"])
    if kind == "missing":
        return "this key is required; add it"
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = re.findall(r"'(.*?)'", context["expected"])
        return f"{given!r:.60} is not valid; {suggest(str(given), choices)}"
    if given is None:
        return "has no value; give it one or remove the key"
    if kind == "string_pattern_mismatch" and error["loc"][-1] == "name":
        return f"{given!r:.70} is not a name; use up to 63 letters, digits, `_`, `.` and `-`"
    if kind in _SHAPES:
        return _SHAPES[kind]
    rule = re.sub(r"^\w+ should", "must", error["msg"]).replace(" after validation", "")
    if isinstance(given, list | dict) or error["loc"] == ("store",):  # A store's URL may hold a password.
        return rule
    return f"{rule}; got {given!r:.60}"


def _unknown_key(location: Location) -> str:
    name, keys = str(location[-1]), _keys_at(location[:-1])
    if len(location) == 1 and name in Model.model_fields:
        return "this key belongs to a model; indent it under an entry of `models`, or under `defaults`"
    return f"unknown key; {suggest(name, keys)}"


def _keys_at(location: Location) -> list[str]:
    """Gives the keys of the section that a location points to."""
    section: type[BaseModel] = Config
    parts = iter(location)
    for part in parts:
        field = section.model_fields.get(str(part))
        inner = _section_in(field.annotation) if field else None
        if field and inner:
            section = inner
            if getattr(field.annotation, "__origin__", None) is dict:
                next(parts, None)  # the user's own name for the entry
    keys = [field.alias or name for name, field in section.model_fields.items()]
    return keys if location else [*keys, DEFAULTS]


def _section_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
