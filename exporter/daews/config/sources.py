"""Says where a reference or a replay's rows lie. `ingest.sources` reads them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

_URL_SCHEME = re.compile(r"([A-Za-z][\w+]+)://")
_URL_WITH_PASSWORD = re.compile(r"://[^/@]*:[^@]*@|[?&;](password|pwd|token|secret)=", re.IGNORECASE)
_QUERY_KEYS = ({"query", "url"}, {"query", "url_env"})


@dataclass(frozen=True)
class S3Path:
    """An object, a folder or a glob in S3. Its credentials come from the environment."""

    url: str

    @property
    def name(self) -> str:
        return self.url

    def __str__(self) -> str:
        return self.url


@dataclass(frozen=True)
class PathList:
    """Several paths, which are read one after another."""

    paths: tuple[Path | S3Path, ...]

    @property
    def name(self) -> str:
        return f"{self.paths[0].name} and {len(self.paths) - 1} more"

    def __str__(self) -> str:
        return f"{self.paths[0]} and {len(self.paths) - 1} more"


@dataclass(frozen=True)
class Query:
    """The result of a SQL query. `url` is a database URL, such as `postgresql://user@host/warehouse`."""

    sql: str
    url: str = field(default="", repr=False)  # It may hold a password, so nothing shows it.
    url_env: str = ""  # The environment variable that holds the URL, if `url` is empty.

    @property
    def name(self) -> str:
        return "the query's result"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class InMemory:
    """Rows that are in memory already, such as a frame that was passed to the Python API."""

    name: str
    # A Polars frame, a function that reads one, an InputTable or a Reference. A config imports none of them.
    frame: Any = field(repr=False)

    def __str__(self) -> str:
        return self.name


# A Path is a file, a folder or a glob.
Source = Path | S3Path | PathList | Query | InMemory


def parse_source(value: object) -> Source:
    """Reads the value of the key `reference`. Raises ValueError, whose message never repeats a URL."""
    if isinstance(value, Source):
        return value
    if isinstance(value, Mapping):
        return _parse_query(value)
    if not isinstance(value, list | tuple):
        return _parse_path(value)
    paths = tuple(map(_parse_path, value))
    if not paths:
        raise ValueError("the list of paths is empty; name a file")
    return PathList(paths) if len(paths) > 1 else paths[0]


def _parse_path(value: object) -> Path | S3Path:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("must be a path, a list of paths, or a mapping with `query` and `url_env`")
    text = os.fspath(value)
    scheme = _URL_SCHEME.match(text)
    if not scheme:
        return Path(text)
    if scheme[1] != "s3":
        raise ValueError(f"a {scheme[1]}:// URL is no path; S3 needs s3://, and a database needs a query")
    if re.match(r"s3://[^/]*[:@]", text):
        raise ValueError("an s3:// URL holds no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    return S3Path(text)


def _parse_query(keys: Mapping[Any, Any]) -> Query:
    if set(keys) not in _QUERY_KEYS or not all(isinstance(text, str) and text for text in keys.values()):
        raise ValueError("a query needs the key `query`, and either `url` or `url_env`")
    if _URL_WITH_PASSWORD.search(keys.get("url", "")):
        raise ValueError("`url` holds a password; put it in an environment variable, which `url_env` names")
    if not re.fullmatch(r"\w*", keys.get("url_env", "")):
        raise ValueError("`url_env` must be the name of an environment variable, and not the URL")
    return Query(keys["query"], keys.get("url", ""), keys.get("url_env", ""))


def local_paths(source: Source | None) -> list[Path]:
    """Returns the source's files, folders and globs on this machine."""
    paths = source.paths if isinstance(source, PathList) else (source,)
    return [path for path in paths if isinstance(path, Path)]


def located(source: Source, folder: Path) -> Source:
    """Makes paths absolute. Links are not followed, since Kubernetes updates a ConfigMap by moving them."""

    def absolute(path: Path | S3Path) -> Path | S3Path:
        return folder / path.expanduser() if isinstance(path, Path) else path

    match source:
        case Path():
            return absolute(source)
        case PathList():
            return PathList(tuple(map(absolute, source.paths)))
        case Query():
            return replace(source, url=absolute_database_url(source.url, folder))
    return source


def absolute_database_url(url: str, folder: Path) -> str:
    """Makes the path in a SQLite URL absolute, and leaves any other URL as it is."""
    parts = re.fullmatch(r"(sqlite(?:\+\w+)?:///)([^?]+)(.*)", url)
    if not parts or parts[2].startswith((":memory:", "file:")):
        return url
    return f"{parts[1]}{folder / Path(parts[2]).expanduser()}{parts[3]}"
