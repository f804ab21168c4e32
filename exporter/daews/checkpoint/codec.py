"""Turns a record into bytes: a line of JSON, the arrays' raw bytes, and a CRC-32 of both.

Reading builds only the declared records. Nothing is compressed: to a compressor the arrays are noise.
"""

import json
import zlib
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from daews.checkpoint import migrations
from daews.checkpoint.errors import DamagedError, NewerStateError
from daews.checkpoint.record import Storable

Stored = TypeVar("Stored", bound=Storable)
_CHECKSUM_BYTES = 4


def encode(value: Storable) -> bytes:
    buffers: list[NDArray[np.uint8]] = []

    def array_header(array: NDArray[Any]) -> dict[str, object]:
        buffers.append(array.ravel().view(np.uint8))
        return {"array": len(buffers) - 1, "dtype": array.dtype.str, "shape": array.shape}

    tree = msgspec.to_builtins(value.dump(), enc_hook=array_header)
    header = {"version": migrations.VERSION, "tree": tree, "sizes": [len(buffer) for buffer in buffers]}
    # The standard library's JSON keeps NaN and infinity, which msgspec would write as null.
    pieces = [memoryview(json.dumps(header).encode() + b"\n"), *(buffer.data for buffer in buffers)]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return b"".join([*pieces, checksum.to_bytes(_CHECKSUM_BYTES)])


def decode(kind: type[Stored], stored: bytes) -> Stored:
    """Reads stored bytes, and migrates those of an earlier version. Raises UnreadableStateError."""
    what = kind.record_type.__struct_config__.tag
    content = memoryview(stored)[:-_CHECKSUM_BYTES]
    if zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) != stored[-_CHECKSUM_BYTES:]:
        raise DamagedError(f"the stored {what} fails its checksum")
    try:
        return kind.load(msgspec.convert(_read_tree(stored, str(what)), kind.record_type))
    except (ValueError, KeyError, IndexError) as error:
        raise DamagedError(f"the stored {what} does not fit its schema: {error}") from None


def _read_tree(stored: bytes, what: str) -> Any:
    """Returns the record as plain dicts, lists and arrays, in the form of today's version."""
    arrays_start = stored.index(b"\n") + 1
    header = json.loads(stored[:arrays_start])
    version = header.get("version", 1)  # the first version had no number
    if version > migrations.VERSION:
        raise NewerStateError(what, version, migrations.VERSION)
    offsets = accumulate(header["sizes"], initial=arrays_start)
    content = memoryview(stored)[:-_CHECKSUM_BYTES]
    buffers = [content[start:end] for start, end in pairwise(offsets)]
    return migrations.migrate(_with_arrays(header["tree"], buffers), version)


def _with_arrays(node: Any, buffers: list[memoryview]) -> Any:
    """Puts each array in the place of its header."""
    if isinstance(node, list):
        return [_with_arrays(child, buffers) for child in node]
    if not isinstance(node, dict):
        return node
    if node.keys() == {"array", "dtype", "shape"}:
        return np.frombuffer(buffers[node["array"]], node["dtype"]).reshape(node["shape"]).copy()
    return {key: _with_arrays(child, buffers) for key, child in node.items()}
