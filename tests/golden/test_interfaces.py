"""The commands, routes and metrics that users' programs rely on. tests/config holds the config's schema."""

import json
import pkgutil
import re

import typer.main
from typer.testing import CliRunner

from daews.metrics.catalog import METRICS
from support.sidecar import run_sidecar, write_config

_DECORATION = re.compile(r"\x1b\[[0-9;]*m|[─│╭╮╰╯]")
_PROSE = {"title", "description", "summary", "operationId", "tags"}


def command_paths(command, path=()):
    yield path
    for name, each in getattr(command, "commands", {}).items():
        yield from command_paths(each, (*path, name))


def test_the_help_of_every_command(entry_point, assert_golden):
    app, lines = pkgutil.resolve_name(entry_point), []
    for path in command_paths(typer.main.get_command(app)):
        # So wide that nothing wraps.
        result = CliRunner().invoke(app, [*path, "--help"], prog_name="daews", env={"COLUMNS": "500"})
        assert result.exit_code == 0, result.output
        plain = _DECORATION.sub("", result.output).splitlines()
        lines += [*(" ".join(line.split()) for line in plain if line.strip()), ""]
    assert_golden("cli", {"help.txt": "\n".join(lines)})


def shape(node, document, within=()):
    """With components put in their places and without prose, so that their names and words may change."""
    if isinstance(node, list):
        return [shape(each, document, within) for each in node]
    if not isinstance(node, dict):
        return node
    found = {}
    for key, each in node.items():
        if key == "$ref" and each in within:
            found["recursive"] = True
        elif key == "$ref":
            component = document["components"]["schemas"][each.rpartition("/")[2]]
            found |= shape(component, document, (*within, each))
        elif key == "properties":  # a field may be called `summary`
            found[key] = {name: shape(field, document, within) for name, field in each.items()}
        elif key in ("required", "enum") and isinstance(each, list):
            found[key] = sorted(each, key=str)
        elif key not in _PROSE:
            found[key] = shape(each, document, within)
    return found


def test_the_routes_with_their_parameters_and_shapes(assert_golden, tmp_path):
    with run_sidecar(write_config(tmp_path, {"name": "shop", "features": {"x": "numeric"}})) as sidecar:
        document = sidecar.get("/openapi.json")
    routes = {"paths": document["paths"], "securitySchemes": document["components"].get("securitySchemes")}
    assert_golden(
        "api", {"openapi.json": json.dumps(shape(routes, document), indent=1, sort_keys=True) + "\n"}
    )


def test_the_metrics_with_their_types_and_labels(assert_golden):
    lines = sorted(
        f"{each.name}{{{','.join(sorted(each.labels))}}} {each.kind}\n" for each in METRICS.values()
    )
    assert_golden("metrics", {"metrics.txt": "".join(lines)})
