"""Workbooks, whose sheets are laid out as freely as text files and are read by the same rules."""

import io
import zipfile
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from python_calamine import CalamineWorkbook

from edge_node.recordings.table import Table, check_fits_memory
from edge_node.recordings.text import text_table


def read_workbook(path: Path) -> list[Table]:
    """The longest sheet and those of comparable length; the short ones hold notes."""
    check_fits_memory(path.stat().st_size)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_fits_memory(sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    longest = max(sheet.height for sheet in sheets)
    texts = [
        "\n".join("\t".join(map(_as_text, row)) for row in sheet.iter_rows()).encode()
        for sheet in sheets
        if sheet.height > longest / 2
    ]
    return [text_table(partial(_opened, text)) for text in texts]


def _opened(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8")


def _as_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds()} s"
    if isinstance(cell, datetime):
        return cell.isoformat(timespec="microseconds")
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return " ".join(str(cell).replace('"', "'").split())
