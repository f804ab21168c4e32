"""Rewrites the generated part of each page in docs/reference from the code. tests/docs holds them current."""

from collections.abc import Callable, Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any, get_args, get_origin
from unittest.mock import Mock

import typer.main
from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from daews.cli.main import app
from daews.config.json_schema import DEFAULTS_DESCRIPTION, key_descriptions
from daews.config.key_effects import Resets, keys_that_reset
from daews.config.schema import LIKELIEST_CLASS, Config, Model
from daews.config.sharing import DEFAULTS
from daews.metrics.catalog import METRICS, SHARED
from daews.web.app import API_MODULES
from daews.web.auth.access import Authorizer

FOLDER = Path(__file__).resolve().parents[1] / "docs/reference"
MARKER = "<!-- scripts/reference_pages.py writes the rest. -->\n"


def first_paragraph(text: str) -> str:
    return " ".join(cleandoc(text).partition("\n\n")[0].split())


def nested_sections(annotation: Any, path: str) -> Iterator[tuple[type[BaseModel], str]]:
    """Finds the sections in a key's type, each with its place, such as `features.NAME` or `pauses[]`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, path
    suffixes: dict[Any, str] = {dict: ".NAME", tuple: "[]"}
    for inner in get_args(annotation):
        yield from nested_sections(inner, path + suffixes.get(get_origin(annotation), ""))


def default_of(field: FieldInfo) -> str:
    """Spells a plain default as the config does. A description has to state any other."""
    if field.is_required():
        return " (required)"
    if field.default in (None, LIKELIEST_CLASS) or isinstance(field.default, BaseModel | dict | tuple):
        return ""
    value = TypeAdapter(field.rebuild_annotation()).dump_python(field.default)
    return f" (`{str(value).lower() if isinstance(value, bool) else value}`)"


def config_section(section: type[BaseModel], path: str) -> Iterator[str]:
    titles = {Config: "## The top level", Model: "## A model"}
    yield f"\n{titles.get(section, f'### `{path}`')}\n"
    descriptions = key_descriptions(section)
    below: list[tuple[type[BaseModel], str]] = []
    for name, field in section.model_fields.items():
        if field.repr:  # Any other is filled from another key.
            key = field.alias or name
            yield f"- `{key}`{default_of(field)}: {descriptions[key]}"
            below += nested_sections(field.annotation, key if section in titles else f"{path}.{key}")
    if section is Config:
        yield f"- `{DEFAULTS}`: {DEFAULTS_DESCRIPTION}"
    for inner, place in below:
        yield from config_section(inner, place)


def config() -> Iterator[str]:
    yield from config_section(Config, "")
    resetting = [f"`{key}`" for key in Model.model_fields if key in keys_that_reset(Resets.EVERYTHING)]
    yield "\n## Keys that reset a model\n"
    yield "A change to any of these keys resets a model's scores, levels and warnings about values:"
    yield ", ".join(resetting) + "."


def metrics() -> Iterator[str]:
    yield ""
    for name, metric in METRICS.items():  # The catalog keeps related metrics together.
        labels = "{" + ",".join(metric.labels) + "}" if metric.labels else ""
        yield f"- `{name}{labels}`: {metric.help.removesuffix(SHARED)}"  # The page says that once.


def leaf_commands(command: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from leaf_commands(each, f"{path} {name}".strip())


def commands() -> Iterator[str]:
    yield ""
    for path, command in leaf_commands(typer.main.get_command(app), ""):
        words = [path]
        for parameter in command.params:
            is_option = parameter.param_type_name == "option"
            word = (
                "/".join(parameter.opts + parameter.secondary_opts) if is_option else parameter.name.upper()
            )
            words.append(word if parameter.required else f"[{word}]")
        yield f"- `{' '.join(words)}`: {first_paragraph(command.help)}"


def routes() -> Iterator[str]:
    yield ""
    services = Mock(models={}, authorizer=Authorizer(Mock(), trust_loopback=True))  # No route is called.
    found = [route for module in API_MODULES for route in module.router(services).routes]
    for route in found:
        if route.include_in_schema:
            yield f"- `{' '.join(route.methods)} {route.path}`: {first_paragraph(route.description)}"


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "config.md": config,
    "metrics.md": metrics,
    "commands.md": commands,
    "http.md": routes,
}


def current_text(name: str) -> str:
    """Returns the page's own text, followed by what the code says today."""
    written, _ = (FOLDER / name).read_text(encoding="utf-8").split(MARKER)
    return written + MARKER + "".join(f"{line}\n" for line in PAGES[name]())


if __name__ == "__main__":
    for page in PAGES:
        (FOLDER / page).write_text(current_text(page), encoding="utf-8")
