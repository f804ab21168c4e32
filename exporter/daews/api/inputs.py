"""Turns the arguments of `compare` and `replay` into sources."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from daews.config.sources import InMemory, Source, located, parse_source
from daews.errors import InputError
from daews.ingest.sources.frames import as_polars


class AnyFrame(Protocol):
    """A frame of pandas or Polars, or a table of Arrow."""

    @property
    def columns(self) -> Any: ...


AnyPath = str | os.PathLike[str]
AnyData = AnyFrame | AnyPath | Sequence[AnyPath] | Source


def as_source(data: AnyData, argument: str, name: str) -> Source:
    """Errors begin with the `argument`, and reports call a frame by the `name`."""
    frame: pl.DataFrame | pl.LazyFrame | None = as_polars(data, name)
    if frame is not None:
        return InMemory(name, frame)
    paths = data if isinstance(data, list | tuple) else [data]
    if not (isinstance(data, Source) or all(isinstance(path, str | os.PathLike) for path in paths)):
        raise InputError(
            f"{argument}: cannot read this {type(data).__name__}; "
            "pass a pandas, Polars or Arrow frame, a path, a list of paths, or a daews.Query"
        )
    try:
        return located(parse_source(data), Path())
    except ValueError as error:
        raise InputError(f"{argument}: {error}") from None
