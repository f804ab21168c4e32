"""Lists the data files that a path stands for: one file, the files of a folder, or those of a glob."""

import re
from collections.abc import Iterable
from pathlib import Path

from daews.config.nearest import nearest

_DATA_FILE = re.compile(r"\.(parquet|pq|csv|tsv|jsonl|ndjson|json|arrow|feather|xlsx)(\.gz)?$", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")


def data_files(path: Path) -> list[Path]:
    """Returns the files in the order of their names, or none if the path leads to no data."""
    if path.is_dir():
        return _visible((each for each in path.rglob("*") if _DATA_FILE.search(each.name)), path)
    if path.exists():
        return [path]
    folder = next((parent for parent in path.parents if parent.is_dir()), path.parent)
    pattern = str(path.relative_to(folder))
    if not _WILDCARD.search(pattern):
        return []
    # Python refuses `**` inside a name, where a shell reads it as `*`.
    pattern = re.sub(r"(?<=[^/])\*\*|\*\*(?=[^/])", "*", pattern)
    matches = [file for match in folder.glob(pattern) for file in data_files(match)]
    return _visible(dict.fromkeys(matches), folder)


def _visible(files: Iterable[Path], folder: Path) -> list[Path]:
    shown = (file for file in files if file.is_file() and not is_hidden(file.relative_to(folder).parts))
    return sorted(shown, key=natural_order)


def is_hidden(names: Iterable[str]) -> bool:
    """Spark and Hive keep their markers and unfinished output under names that begin with `_` or a dot."""
    return any(name.startswith((".", "_")) and "=" not in name for name in names)


def natural_order(path: object) -> list[str | int]:
    """Returns a sort key under which `part-2` comes before `part-10`."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def no_data_files(path: Path) -> str:
    """Says why `data_files` found none."""
    if path.is_dir():
        return f"the folder {path} holds no Parquet, CSV, JSON, Arrow or Excel file; for others, write a glob"
    if _WILDCARD.search(str(path)):
        return f"no file matches {path}; check the pattern"
    return no_such_file(path)


def no_such_file(path: Path) -> str:
    """Says why a path cannot be read, with the nearest name in its folder."""
    if path.is_dir():
        return f"{path} is a folder; name a file"
    match = nearest(path.name, (sibling.name for sibling in path.parent.glob("*")))
    return f"there is no file {path}; " + (f"did you mean {match!r}?" if match else "check the path")
