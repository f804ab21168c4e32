"""A workbook's table becomes CSV, so that it is read as the CSV that would be saved from it."""

import csv
import io
from datetime import date, datetime

from daews.errors import InputError
from daews.ingest.formats.child_process import serve
from daews.ingest.limits import check_size

_NOTES = 10  # a sheet this many times smaller than the largest is taken for notes


def workbook_as_csv(data: bytes) -> bytes:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in shown}
        sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
        tables = [name for name, size in sizes.items() if size * _NOTES > max(sizes.values())]
        if len(tables) > 1:
            raise InputError(
                f"the sheets {tables[0]!r} and {tables[1]!r} both hold a table; hide or delete all but one"
            )
        rows = sheets[tables[0]].to_python() if tables else []
    except (CalamineError, OSError) as error:
        raise InputError(f"not a workbook, or one that is damaged or has a password: {error}") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*map(_column, zip(*rows, strict=True)), strict=True))
    return text.getvalue().encode()


def _column(cells: tuple[object, ...]) -> list[object]:
    """A workbook has no integers, and keeps midnight as a bare date."""
    has_times = datetime in set(map(type, cells))
    return [
        int(cell)
        if isinstance(cell, float) and cell.is_integer()
        else f"{cell} 00:00:00"
        if has_times and type(cell) is date
        else cell
        for cell in cells
    ]


def _bounded(data: bytes) -> bytes:
    text = workbook_as_csv(data)
    check_size(len(text))
    return text


if __name__ == "__main__":
    serve(_bounded)
