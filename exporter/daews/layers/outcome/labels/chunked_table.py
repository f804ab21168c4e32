"""Tables that are stored in pieces, so that a change rewrites little of them."""

from collections.abc import Mapping

import polars as pl

_PAGE_ROWS = 50_000


class TableChunks:
    """Frames by name, and which of them have changed since the last checkpoint."""

    def __init__(self, frames: Mapping[str, pl.DataFrame] | None = None) -> None:
        self.frames = dict(frames or {})
        self._changed: set[str] = set()

    def put(self, name: str, frame: pl.DataFrame | None) -> None:
        if frame is None:
            self.frames.pop(name, None)
        else:
            self.frames[name] = frame
        self._changed.add(name)

    def take_changes(self) -> dict[str, pl.DataFrame | None]:
        changed, self._changed = self._changed, set()
        return {name: self.frames.get(name) for name in sorted(changed)}


class ChunkedTable:
    """A table whose pages are frames of a `TableChunks`, in the order in which its rows were added."""

    def __init__(self, table_chunks: TableChunks, name: str, schema: Mapping[str, pl.DataType]) -> None:
        self._table_chunks, self._prefix, self._empty = table_chunks, name + "/", pl.DataFrame(schema=schema)
        stored = (each for each in table_chunks.frames if each.startswith(self._prefix))
        self._numbers = sorted(int(each.removeprefix(self._prefix)) for each in stored)

    def __len__(self) -> int:
        return sum(self._page(number).height for number in self._numbers)

    def scan(self) -> pl.LazyFrame:
        """A page from before a change of config may have other columns."""
        pages = [self._empty, *map(self._page, self._numbers)]
        return pl.concat(pages, how="diagonal_relaxed", rechunk=False).lazy()

    def add(self, rows: pl.DataFrame) -> None:
        """Small pages are joined in pairs of like size, so that they are few and seldom rewritten."""
        for page in rows.iter_slices(_PAGE_ROWS) if rows.height else ():
            number = self._numbers[-1] + 1 if self._numbers else 0
            while self._numbers:
                last = self._page(self._numbers[-1])
                if last.height > 2 * page.height or last.height + page.height > _PAGE_ROWS:
                    break
                page, number = pl.concat([last, page], how="diagonal_relaxed"), self._numbers.pop()
                self._put(number, None)
            self._numbers.append(number)
            self._put(number, page)

    def remove(self, gone: pl.Expr, *, whole_pages: bool = False) -> int:
        """Returns the number removed. With `whole_pages`, no page is rewritten, so some rows stay."""
        removed = 0
        for number in list(self._numbers):
            page = self._page(number)
            mask = page.select(gone).to_series()
            if mask.all():
                self._numbers.remove(number)
                self._put(number, None)
            elif whole_pages:
                break
            elif mask.any():
                self._put(number, page.filter(~mask))
            removed += int(mask.sum())
        return removed

    def _page(self, number: int) -> pl.DataFrame:
        return self._table_chunks.frames[f"{self._prefix}{number}"]

    def _put(self, number: int, page: pl.DataFrame | None) -> None:
        self._table_chunks.put(f"{self._prefix}{number}", None if page is None else page.rechunk())
