"""Stores nested dataclasses of arrays: a line of JSON, the arrays' raw bytes, and a CRC-32 of both.

Reading builds only the declared types. Nothing is compressed: to a compressor the arrays are noise.
"""

import json
import zlib
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import accumulate, pairwise
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from daews.checkpoint.errors import DamagedError

T = TypeVar("T")
_CHECKSUM_BYTES = 4
_hints = cache(get_type_hints)


def encode(value: object) -> bytes:
    buffers: list[NDArray[np.uint8]] = []
    tree = _plain(value, buffers)
    header = json.dumps({"tree": tree, "sizes": [len(buffer) for buffer in buffers]}).encode() + b"\n"
    pieces, checksum = [memoryview(header), *(buffer.data for buffer in buffers)], 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return b"".join([*pieces, checksum.to_bytes(_CHECKSUM_BYTES)])


def decode(kind: type[T], stored: bytes) -> T:
    content = memoryview(stored)[:-_CHECKSUM_BYTES]
    if zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) != stored[-_CHECKSUM_BYTES:]:
        raise DamagedError(f"the stored {kind.__name__.strip('_').lower()} fails its checksum")
    body = stored.index(b"\n") + 1
    header = json.loads(stored[:body])
    buffers = [content[start:end] for start, end in pairwise(accumulate(header["sizes"], initial=body))]
    return cast(T, _built(kind, header["tree"], buffers))


def _plain(value: Any, buffers: list[NDArray[np.uint8]]) -> Any:
    if isinstance(value, np.ndarray):
        buffers.append(value.ravel().view(np.uint8))
        return {"array": len(buffers) - 1, "dtype": value.dtype.str, "shape": value.shape}
    if is_dataclass(value):
        own = {each.name: _plain(getattr(value, each.name), buffers) for each in fields(value)}
        return {"class": type(value).__name__} | own
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, dict):
        return {"items": [[key, _plain(each, buffers)] for key, each in value.items()]}
    if isinstance(value, list | tuple):
        return value if value and isinstance(value[0], str) else [_plain(each, buffers) for each in value]
    if isinstance(value, pl.Series):
        return value.to_list()
    return value.item() if isinstance(value, np.generic) else value


def _built(kind: Any, node: Any, buffers: list[memoryview]) -> Any:
    if node is None:
        return None
    if isinstance(node, dict) and "array" in node:
        return np.frombuffer(buffers[node["array"]], node["dtype"]).reshape(node["shape"]).copy()
    if isinstance(node, dict) and "class" in node:
        options = get_args(kind) if isinstance(kind, UnionType) else (kind,)
        chosen = next(option for option in options if option.__name__ == node["class"])
        # A field that an older release did not store takes its default.
        stored = {name: hint for name, hint in _hints(chosen).items() if name in node}
        return chosen(**{name: _built(hint, node[name], buffers) for name, hint in stored.items()})
    if get_origin(kind) is dict:
        return {key: _built(get_args(kind)[1], each, buffers) for key, each in node["items"]}
    if (origin := get_origin(kind)) in (list, tuple):
        return origin(_built(get_args(kind)[0], each, buffers) for each in node)
    if kind is pl.Series:
        return pl.Series(node, dtype=pl.String)
    return kind.model_validate(node) if isinstance(node, dict) else node
