"""Spells a source as the config's key `reference`."""

import os
from pathlib import Path

from daews.config.sources import PathList, Query, S3Path, Source, absolute_database_url, parse_source

_URL_VARIABLE = "DAEWS_DATABASE_URL"


def reference_key(source: Source, config: Path) -> str | list[str] | dict[str, str]:
    """Paths inside the config's folder become relative to it. A password never enters the config."""
    if isinstance(source, PathList):
        return [_path(each, config) for each in source.paths]
    if isinstance(source, Query):
        return _query(source)
    assert isinstance(source, Path | S3Path)
    return _path(source, config)


def _path(path: Path | S3Path, config: Path) -> str:
    if isinstance(path, S3Path):
        return path.url
    folder, target = config.absolute().parent.resolve(), path.resolve()
    return (target.relative_to(folder) if target.is_relative_to(folder) else target).as_posix()


def _query(query: Query) -> dict[str, str]:
    from_environment = {"query": query.sql, "url_env": _URL_VARIABLE}
    if query.url == os.environ.get(_URL_VARIABLE):
        return from_environment
    written_out = {"query": query.sql, "url": absolute_database_url(query.url, Path.cwd())}
    try:
        parse_source(written_out)
    except ValueError:  # The URL holds a password.
        return from_environment
    return written_out
