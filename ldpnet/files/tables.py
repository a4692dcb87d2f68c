"""Reading a table in any format, each through its established reader."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ldpnet.errors import InputError, did_you_mean, listing, needing
from ldpnet.files.delimited import column_of, read_delimited
from ldpnet.files.opening import Content, read_content
from ldpnet.files.sheet import Reading, Sheet, TableFormat, unique_names

MAX_CELLS = 500_000_000
_LIBSVM_LINE = re.compile(rb"[-+]?[\d.]+([ \t]+(qid|\d+):\S+)+\s*(#.*)?")


def read_table(path: Path, reading: Reading, known: Sequence[str] = ()) -> Sheet:
    """`known` are column names that the config uses; they help to find the header."""
    content = read_content(path)
    kind = reading.format or _format_of(content, reading)
    try:
        sheet = READERS[kind](content, reading, known)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has its own errors for a broken file.
        raise InputError(f"cannot read {path} as {kind}: {error or type(error).__name__}") from error
    if not len(sheet):
        raise InputError(f"{path} has no rows")
    return replace(sheet, markers=reading.markers)


def _format_of(content: Content, reading: Reading) -> TableFormat:
    if content.raw.startswith(b"PAR1"):
        return "parquet"
    if content.raw.startswith(b"PK\x03\x04"):
        return "npz" if content.suffix == ".npz" else "xlsx"
    if content.raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{content.path} is an old or encrypted Excel file; save it as xlsx or CSV")
    head = content.raw[: 1 << 20].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    lines = [line.strip() for line in head.splitlines() if line.strip()[:1] not in b"#%"][:20]
    if content.suffix == ".arff" or (lines and lines[0].lower().startswith(b"@relation")):
        return "arff"
    return "libsvm" if 2 * sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in lines) > len(lines) else "csv"


def _sheet_of(path: Path, frame: Any, **more: Any) -> Sheet:
    names = unique_names([str(name) for name in frame.columns], path)
    columns = [column_of(series) for _, series in frame.items()]
    return Sheet(path, names, columns, np.arange(len(frame)) + 1, **more)


def _csv(content: Content, reading: Reading, known: Sequence[str]) -> Sheet:
    return read_delimited(content.path, content.text(reading.encoding), reading, known)


def _libsvm(content: Content, reading: Reading, known: Sequence[str]) -> Sheet:
    from sklearn.datasets import load_svmlight_file

    def load(text: str) -> Any:
        # Columns keep the file's own numbers, so that two files agree whichever they start from.
        return load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)

    text = content.text(reading.encoding)
    try:
        features, labels = load(text)
    except (ValueError, OverflowError):
        for number, line in enumerate(text.split("\n"), 1):
            try:
                load(line)
            except (ValueError, OverflowError) as error:
                raise InputError(f"{content.path}, row {number}: not LIBSVM: {error}") from error
        raise
    if reading.features:
        if features.shape[1] > reading.features + 1 or 0 in features.indices:
            raise InputError(f"{content.path} has a feature outside 1 to {reading.features}")
        features.resize((len(labels), reading.features + 1))
    if np.prod(features.shape, dtype=float) > MAX_CELLS:
        raise InputError(f"{content.path} has {features.shape} cells; the limit is {MAX_CELLS:,} in all")
    first = int(0 not in features.indices)
    names = ["label", *map(str, range(first, features.shape[1]))]
    columns = [labels, *features.toarray(order="F").T[first:]]
    return Sheet(
        content.path,
        names,
        columns,
        np.arange(len(labels)) + 1,
        label="label",
        sparse=True,
        width_from_data=not reading.features,
    )


def _arff(content: Content, reading: Reading, known: Sequence[str]) -> Sheet:
    import arff

    table = arff.loads(content.text(reading.encoding))
    names = [name for name, _ in table["attributes"]]
    declared = {name: kind for name, kind in table["attributes"] if isinstance(kind, list)}
    frame = pd.DataFrame(table["data"], columns=names)
    return _sheet_of(content.path, frame, label=names[-1], declared=declared)


def _parquet(content: Content, reading: Reading, known: Sequence[str]) -> Sheet:
    with needing("parquet", "Parquet"):
        import pyarrow.parquet
    return _sheet_of(
        content.path,
        pyarrow.parquet.read_table(io.BytesIO(content.raw), page_checksum_verification=True).to_pandas(),
    )


def _xlsx(content: Content, reading: Reading, known: Sequence[str]) -> Sheet:
    """A worksheet goes through the text reader, as it has the same titles, blanks and markers."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content.raw), data_only=True)
    filled = [
        s.title for s in book.worksheets if s.max_row > 1 and s.max_column > 1 and s.sheet_state == "visible"
    ]
    if reading.sheet is None and len(filled) != 1:
        raise InputError(f"{content.path} has a table on {listing(filled) or 'no sheet'}; set `sheet` to one")
    if (name := reading.sheet or filled[0]) not in book.sheetnames:
        raise InputError(f"{content.path} has no sheet {name!r}; {did_you_mean(name, book.sheetnames)}")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(book[name].iter_rows(values_only=True))
    sheet = read_delimited(content.path, text.getvalue(), replace(reading, separator=",", decimal="."), known)
    return replace(sheet, separator=None)


def _npz(content: Content, reading: Reading, known: Sequence[str]) -> Sheet:
    """A vector is a column of its name. A matrix X gives the columns X0, X1, ..."""
    with np.load(io.BytesIO(content.raw), allow_pickle=False) as stored:
        arrays = dict(stored)
    if len({array.shape[:1] or None for array in arrays.values()} | {None}) != 2:
        shapes = listing(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"{content.path}: every array needs one entry a record, but it holds {shapes}")
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.ndim:
            flat = (array.astype(str) if array.dtype.kind == "S" else array).reshape(len(array), -1)
            columns |= {name + str(i) * (flat.shape[1] > 1): values for i, values in enumerate(flat.T)}
    label = next((name for name in columns if name.lower() in ("y", "label", "labels", "target")), None)
    return _sheet_of(content.path, pd.DataFrame(columns), label=label)


READERS: dict[str, Callable[[Content, Reading, Sequence[str]], Sheet]] = {
    "csv": _csv,
    "libsvm": _libsvm,
    "arff": _arff,
    "parquet": _parquet,
    "xlsx": _xlsx,
    "npz": _npz,
}
