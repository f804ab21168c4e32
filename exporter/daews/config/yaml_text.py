"""YAML without its traps: a column named NO stays text, and a repeated key is an error."""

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
            key.tag, lines[key.value] = _TAG + "str", key.start_mark.line + 1
        return super().construct_mapping(node, deep)


def _number(_: yaml.SafeLoader, node: yaml.ScalarNode) -> object:
    """A number only where nothing is lost: 1.10 and 010 stay text, which numeric keys still accept."""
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
    """The document, and its tree of nodes, which knows line numbers."""
    loader = _Loader(text)
    root = loader.get_single_node()
    return (loader.construct_document(root) if root else None), root


def line_of(root: yaml.Node | None, location: tuple[int | str, ...]) -> int:
    """The line of a key, or of the nearest enclosing key that exists."""
    node, line = root, 0
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            found = [(key, value) for key, value in node.value if key.value == part]
            if not found:
                break
            line, node = found[-1][0].start_mark.line, found[-1][1]
    return line + 1
