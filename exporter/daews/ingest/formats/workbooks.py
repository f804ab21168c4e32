"""Converts a workbook's table to CSV, so that it gives the same rows as a CSV that was saved from it."""

import csv
import io
from datetime import date, datetime

from daews.errors import InputError
from daews.ingest.formats.child_process import run_as_child
from daews.ingest.limits import check_size
from daews.ingest.tuning import NOTES_SHEET_RATIO


def workbook_as_csv(data: bytes) -> bytes:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in visible}
        sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
        tables = [name for name, size in sizes.items() if size * NOTES_SHEET_RATIO > max(sizes.values())]
        if len(tables) > 1:
            raise InputError(
                f"the sheets {tables[0]!r} and {tables[1]!r} both hold a table; hide or delete all but one"
            )
        rows = sheets[tables[0]].to_python() if tables else []
    except (CalamineError, OSError) as error:
        raise InputError(f"not a workbook, or one that is damaged or has a password: {error}") from None
    text = io.StringIO()
    columns = [_csv_values(cells) for cells in zip(*rows, strict=True)]
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue().encode()


def _csv_values(cells: tuple[object, ...]) -> list[object]:
    """Restores what a workbook loses of a column: it has no integers, and keeps midnight as a bare date."""
    has_times = datetime in set(map(type, cells))
    values: list[object] = []
    for cell in cells:
        if isinstance(cell, float) and cell.is_integer():
            values.append(int(cell))
        elif has_times and type(cell) is date:
            values.append(f"{cell} 00:00:00")
        else:
            values.append(cell)
    return values


def _as_bounded_csv(data: bytes) -> bytes:
    text = workbook_as_csv(data)
    check_size(len(text))
    return text


if __name__ == "__main__":
    run_as_child(_as_bounded_csv)
