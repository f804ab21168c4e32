"""Reads YAML so that a column named NO stays text, and a repeated key is an error."""

from collections.abc import Hashable
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == _TAG + "merge":
                continue
            if key.value in lines:
                problem = f"the key {key.value!r} repeats that of line {lines[key.value]}; remove one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            key.tag = _TAG + "str"
            lines[key.value] = key.start_mark.line + 1
        return super().construct_mapping(node, deep)


def _number(_: yaml.SafeLoader, node: yaml.ScalarNode) -> object:
    """Reads a number only where nothing is lost. 1.10 and 010 stay text, which numeric keys accept."""
    for kind in (int, float):
        try:
            if str(kind(node.value)) == node.value:
                return kind(node.value)
        except ValueError:
            continue
    return node.value


_Loader.add_constructor(_TAG + "int", _number)
_Loader.add_constructor(_TAG + "float", _number)
_Loader.add_constructor(_TAG + "bool", lambda _, node: node.value)
_Loader.add_constructor(_TAG + "timestamp", lambda _, node: node.value)


def parse_yaml(text: bytes) -> tuple[object, yaml.Node | None]:
    """Gives the document, and its tree of nodes, which knows line numbers."""
    loader = _Loader(text)
    root = loader.get_single_node()
    return (loader.construct_document(root) if root else None), root


def line_of(root: yaml.Node | None, location: tuple[int | str, ...]) -> int:
    """Gives the line of a key, or of the nearest enclosing key that exists."""
    node, line = root, 0
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            found = [(key, value) for key, value in node.value if key.value == part]
            if not found:
                break
            key, node = found[-1]
            line = key.start_mark.line
    return line + 1
