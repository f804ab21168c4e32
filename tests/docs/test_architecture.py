"""ARCHITECTURE.md describes the code as it is, and no two modules define the same public type name."""

import ast
import re
import tomllib
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "exporter" / "daews"
PAGE = (ROOT / "ARCHITECTURE.md").read_text()


def paths_in(text):
    return re.findall(r"`([\w./]+(?:/|\.py))`", text)


def packages_in_the_table():
    section = PAGE.partition("## The packages")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\|([^|]+)\|", section, re.MULTILINE)
    return [Path(path).stem for cell in first_cells for path in paths_in(cell)]


def public_type_names(source):
    """The classes and type aliases at the top level of a module. A name in capitals is a constant."""
    for statement in ast.parse(source).body:
        match statement:
            case ast.ClassDef(name=name) if not name.startswith("_"):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if name[0].isupper() and not name.isupper():
                    yield name


def test_the_table_names_every_package():
    modules = [*PACKAGE.glob("[a-z]*.py"), *(path.parent for path in PACKAGE.glob("*/__init__.py"))]
    assert sorted(packages_in_the_table()) == sorted(module.stem for module in modules)


def test_the_table_is_in_the_order_of_the_import_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = [contract["layers"] for contract in contracts if contract["type"] == "layers"]
    rank = {name: number for number, layer in enumerate(reversed(layers)) for name in layer.split(" | ")}
    listed = packages_in_the_table()
    assert listed == sorted(listed, key=rank.get)


def test_every_path_exists():
    paths = set(paths_in(PAGE)) - {"exporter/daews/"}
    assert "monitor/pipeline.py" in paths
    assert [path for path in sorted(paths) if not (PACKAGE / path).exists()] == []


def test_a_public_type_name_is_defined_once():
    modules_by_name = defaultdict(list)
    for module in sorted(PACKAGE.rglob("*.py")):
        for name in public_type_names(module.read_text()):
            modules_by_name[name].append(str(module.relative_to(PACKAGE)))
    assert "Episode" in modules_by_name
    assert {name: modules for name, modules in modules_by_name.items() if len(modules) > 1} == {}


def test_classes_and_aliases_count_as_public_types():
    source = "class Window: ...\nclass _Hidden: ...\nRows = list\nIds: TypeAlias = set\nLIMIT = 3\nlog = None"
    assert list(public_type_names(source)) == ["Window", "Rows", "Ids"]
