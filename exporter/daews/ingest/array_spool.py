"""Holds more arrays than fit in memory, compressed in a temporary file."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from daews.arrays import Array
from daews.ingest.spool import SpoolFile

_MEMORY_BYTES = 48 << 20  # Beyond this, arrays go to the file.

_Index = slice | int | tuple[slice | int, ...]


class ArraySpool:
    """Gives plain arrays while they fit in memory, and then arrays in its file.

    Callers may only use the latter's `shape`, and index them by slices and numbers.
    """

    def __init__(self, *, all_in_file: bool = False) -> None:
        self._room = 0 if all_in_file else _MEMORY_BYTES
        self._file = SpoolFile()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike, tile: tuple[int, ...]) -> NDArray[Any]:
        """`tile` is the size, along the first axes, of the parts that will be read and written together."""
        size = prod(shape) * np.dtype(dtype).itemsize
        if size <= self._room:
            self._room -= size
            return np.empty(shape, dtype)
        return cast(NDArray[Any], _SpooledArray(self._file, shape, np.dtype(dtype), tile))

    def keep(self, array: Array, tile: tuple[int, ...] = ()) -> Array:
        """Returns a copy."""
        kept = self.empty(array.shape, array.dtype, tile)
        kept[:] = array
        return cast(Array, kept)


class _SpooledArray:
    def __init__(
        self, file: SpoolFile, shape: tuple[int, ...], dtype: np.dtype[Any], tile: tuple[int, ...]
    ) -> None:
        self._file, self.shape, self.dtype = file, shape, dtype
        self._tile = [max(size, 1) for size in (*tile, *shape[len(tile) :])]
        tiles = [-(-length // size) for length, size in zip(shape, self._tile, strict=True)]
        self._extents = np.zeros((*tiles, 2), np.int64)  # each tile's offset and length in the file

    def __getitem__(self, index: _Index) -> NDArray[Any]:
        spans, dropped = self._spans(index)
        values = np.empty(list(map(len, spans)), self.dtype)
        for position, shape, in_tile, in_values in self._tiles(spans):
            values[in_values] = self._read(position, shape)[in_tile]
        return values.squeeze(dropped)

    def __setitem__(self, index: _Index, values: NDArray[Any]) -> None:
        import pyarrow as pa  # Only a large fit needs it.

        spans, dropped = self._spans(index)
        values = np.expand_dims(values, dropped)
        for position, shape, in_tile, in_values in self._tiles(spans):
            part = values[in_values]
            tile = np.empty(shape, self.dtype) if part.shape == shape else self._read(position, shape).copy()
            tile[in_tile] = part
            packed = pa.compress(tile.reshape(-1).view(np.uint8), "lz4_raw", asbytes=True)
            self._extents[position] = self._file.append(packed), len(packed)

    def _spans(self, index: _Index) -> tuple[list[range], tuple[int, ...]]:
        """Returns the range along each axis, and the axes that a number selects from."""
        parts = index if isinstance(index, tuple) else (index,)
        parts += (slice(None),) * (len(self.shape) - len(parts))
        chosen = [range(length)[part] for part, length in zip(parts, self.shape, strict=True)]
        dropped = tuple(axis for axis, span in enumerate(chosen) if not isinstance(span, range))
        return [span if isinstance(span, range) else range(span, span + 1) for span in chosen], dropped

    def _tiles(self, spans: list[range]) -> Iterator[tuple[tuple[Any, ...], ...]]:
        """Yields each tile's position and shape, and where its overlap lies in it and in the spans."""

        def along(span: range, size: int, length: int) -> Iterator[tuple[int, int, slice, slice]]:
            for start in range(span.start // size * size, span.stop, size) if span else ():
                first, end = max(start, span.start), min(start + size, span.stop)
                in_span = slice(first - span.start, end - span.start)
                yield start // size, min(size, length - start), slice(first - start, end - start), in_span

        for by_axis in product(*map(along, spans, self._tile, self.shape)):
            yield tuple(zip(*by_axis, strict=True))

    def _read(self, position: tuple[int, ...], shape: tuple[int, ...]) -> NDArray[Any]:
        import pyarrow as pa

        offset, length = self._extents[position].tolist()
        if not length:
            return np.zeros(shape, self.dtype)
        data = pa.decompress(self._file.read(offset, length), prod(shape) * self.dtype.itemsize, "lz4_raw")
        return np.frombuffer(data, self.dtype).reshape(shape)
