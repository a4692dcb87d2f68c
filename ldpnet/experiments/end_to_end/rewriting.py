"""A copy of a table's file, in its own format, with some cells replaced."""

import csv
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ldpnet.files.cells import spell_number
from ldpnet.files.layout import format_of, split_rows
from ldpnet.files.opening import read_content
from ldpnet.files.sheet import Reading, Sheet, Text

# By the place of its column: a number, a name, or None for a gap.
Cells = Mapping[int, float | str | None]


@dataclass(frozen=True)
class TableFile:
    """The `sheet` is what `reading` makes of the file."""

    sheet: Sheet
    reading: Reading

    def write(self, rows: Sequence[int], cells: Cells, folder: Path) -> Path:
        """With these cells in each of the sheet's `rows`. The copy is not compressed."""
        content = read_content(self.sheet.path)
        kind = self.reading.format or format_of(content)
        path = folder / f"table.{kind}"
        if kind in TEXT_WRITERS:
            text = TEXT_WRITERS[kind](self.sheet, content.text(self.reading.encoding), rows, cells)
            path.write_bytes(text.encode(self.reading.encoding or "utf-8"))
        elif kind == "xlsx":
            self._write_xlsx(content.raw, rows, cells, path)
        else:
            _write_columns(self.sheet, rows, cells, path)
        return path

    def _write_xlsx(self, raw: bytes, rows: Sequence[int], cells: Cells, path: Path) -> None:
        import openpyxl

        book = openpyxl.load_workbook(io.BytesIO(raw), data_only=True)
        tables = (
            s for s in book.worksheets if min(s.max_row, s.max_column) > 1 and s.sheet_state == "visible"
        )
        page = book[self.reading.sheet] if self.reading.sheet else next(tables)
        for row in rows:
            for place, cell in cells.items():
                page[int(self.sheet.rows[row])][place].value = cell
        book.save(path)


def _spelled(cell: float | str | None, decimal: str, gap: str) -> str:
    if isinstance(cell, float):
        return spell_number(cell).replace(".", decimal)
    return cell or gap


def _texts(sheet: Sheet, rows: Sequence[int], cells: Cells) -> list[list[str]]:
    """Column by column, as the file spells them."""
    columns = []
    for place, (name, column) in enumerate(zip(sheet.names, sheet.columns, strict=True)):
        column = sheet.spellings[name]() if name in sheet.spellings else column
        if isinstance(column, Text):
            texts = [column.values[code] for code in column.codes.tolist()]
        else:
            texts = [spell_number(value) for value in column.tolist()]
        for row in rows if place in cells else ():
            texts[row] = _spelled(cells[place], sheet.decimal, "")
        columns.append(texts)
    return columns


def _delimited(sheet: Sheet, text: str, rows: Sequence[int], cells: Cells) -> str:
    separator, lines = sheet.separator or ",", text.split("\n")
    breaks = np.zeros(len(sheet), np.int64)
    for column in sheet.columns:
        if isinstance(column, Text):
            breaks += np.array([value.count("\n") for value in column.values])[column.codes]
    stops = sheet.rows + breaks.cumsum()
    for row in sorted(rows, reverse=True):
        span = slice(stops[row] - breaks[row] - 1, stops[row])
        old = dict(enumerate(next(split_rows("\n".join(lines[span]), separator)).cells))
        new = {p: _spelled(cell, sheet.decimal, "?" if separator == " " else "") for p, cell in cells.items()}
        line = io.StringIO()
        csv.writer(line, delimiter=separator).writerow(cell for _, cell in sorted((old | new).items()))
        lines[span] = [line.getvalue().removesuffix("\r\n")]
    return "\n".join(lines)


def _arff(sheet: Sheet, text: str, rows: Sequence[int], cells: Cells) -> str:
    import arff

    lines, columns = text.split("\n"), _texts(sheet, rows, cells)
    filled = [number for number, line in enumerate(lines) if line.strip()[:1] not in ("", "%")]
    records = filled[-len(sheet) :]
    for row in rows:
        lines[records[row]] = ",".join(arff.encode_string(column[row]) or "?" for column in columns)
    return "\n".join(lines)


def _libsvm(sheet: Sheet, text: str, rows: Sequence[int], cells: Cells) -> str:
    lines, (labels, *columns) = text.split("\n"), _texts(sheet, rows, cells)
    records = [number for number, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    for row in rows:
        # A gap is no allowed record here, and what is left out is zero.
        pairs = (f"{name}:{own[row]}" for name, own in zip(sheet.names[1:], columns, strict=True) if own[row])
        lines[records[row]] = " ".join([labels[row], *pairs])
    return "\n".join(lines)


def _json(sheet: Sheet, text: str, rows: Sequence[int], cells: Cells) -> str:
    """Flat records of text, which are read as nested ones with numbers are."""
    records = zip(*_texts(sheet, rows, cells), strict=True)
    return "\n".join(json.dumps(dict(zip(sheet.names, record, strict=True))) for record in records)


def _write_columns(sheet: Sheet, rows: Sequence[int], cells: Cells, path: Path) -> None:
    """Parquet or npz. A column of numbers that gets a name becomes text."""
    columns = {}
    for place, texts in enumerate(_texts(sheet, rows, cells)):
        if isinstance(sheet.columns[place], Text) or isinstance(cells.get(place), str):
            columns[sheet.names[place]] = np.array(texts)
        else:
            columns[sheet.names[place]] = np.array([float(text or "nan") for text in texts])
    if path.suffix == ".npz":
        np.savez(path, allow_pickle=False, **columns)
        return
    frame, index = pd.DataFrame(columns), sheet.names[sheet.width :]
    (frame.set_index(index) if index else frame).to_parquet(path)


TEXT_WRITERS: dict[str, Callable[[Sheet, str, Sequence[int], Cells], str]] = {
    "csv": _delimited,
    "arff": _arff,
    "libsvm": _libsvm,
    "json": _json,
}
