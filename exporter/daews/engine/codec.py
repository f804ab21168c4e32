"""Stores nested dataclasses of arrays as JSON and raw bytes. Reading builds only the declared types."""

import json
import zlib
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl
from pydantic import BaseModel

T = TypeVar("T")


def encode(value: object) -> bytes:
    buffers: list[bytes] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            buffers.append(value.tobytes())
            return {"array": len(buffers) - 1, "dtype": value.dtype.str, "shape": value.shape}
        if is_dataclass(value):
            return {"class": type(value).__name__} | {
                each.name: plain(getattr(value, each.name)) for each in fields(value)
            }
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        if isinstance(value, dict):
            return {"items": [[key, plain(each)] for key, each in value.items()]}
        if isinstance(value, list | tuple):
            return value if value and isinstance(value[0], str) else [plain(each) for each in value]
        return (
            value.to_list()
            if isinstance(value, pl.Series)
            else value.item()
            if isinstance(value, np.generic)
            else value
        )

    tree = plain(value)
    header = json.dumps({"tree": tree, "sizes": [len(buffer) for buffer in buffers]}).encode()
    # Level 0 only adds a checksum: the arrays are noise to a compressor, and this runs for every window.
    return zlib.compress(b"".join([header, b"\n", *buffers]), 0)


def decode(kind: type[T], stored: bytes) -> T:
    line, _, body = zlib.decompress(stored).partition(b"\n")
    header = json.loads(line)
    offsets = np.cumsum([0, *header["sizes"]]).tolist()

    def built(kind: Any, node: Any) -> Any:
        if node is None:
            return None
        if isinstance(node, dict) and "array" in node:
            buffer = body[offsets[node["array"]] : offsets[node["array"] + 1]]
            return np.frombuffer(buffer, node["dtype"]).reshape(node["shape"]).copy()
        if isinstance(node, dict) and "class" in node:
            options = get_args(kind) if isinstance(kind, UnionType) else (kind,)
            chosen = next(option for option in options if option.__name__ == node["class"])
            # A field that an older release did not store takes its default.
            hints = get_type_hints(chosen)
            return chosen(**{name: built(hint, node[name]) for name, hint in hints.items() if name in node})
        if get_origin(kind) is dict:
            return {key: built(get_args(kind)[1], each) for key, each in node["items"]}
        if (origin := get_origin(kind)) in (list, tuple):
            return origin(built(get_args(kind)[0], each) for each in node)
        if kind is pl.Series:
            return pl.Series(node, dtype=pl.String)
        return kind.model_validate(node) if isinstance(node, dict) else node

    return cast(T, built(kind, header["tree"]))
