"""JSON records, one after another or in a list. Their keys are the columns."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ldpnet.errors import InputError
from ldpnet.files.cells import name_key, tidy
from ldpnet.files.sheet import MAX_CELLS, Sheet

_NOT_BLANK = re.compile(r"\S")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_FORM = 'a table needs one object for each record, such as {"age": 7}; in pandas, use orient="records"'


def read_json(path: Path, text: str, decimal: str) -> Sheet:
    try:
        documents = list(_documents(text, decimal))
        records = [_unique(list(_cells(record, ""))) for record in _records(documents)]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, row {error.lineno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    holders = Counter(name for record in records for name in record)
    # A null in place of an object is a gap in that object's columns, and no column itself.
    parents = {name[: dot.start()] for name in holders for dot in re.finditer(r"\.", name)}
    names = [name for name in holders if name not in parents or any(r.get(name) for r in records)]
    if len(names) * len(records) > MAX_CELLS:
        raise InputError(
            f"{path} has {len(records):,} records of {len(names):,} keys; the limit is {MAX_CELLS:,} cells"
        )
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(name_key(name), name)
        if other != name and min(holders[name], holders[other]) < len(records):
            raise InputError(f"{path}: the keys {other!r} and {name!r} may be one column; spell them alike")
    index = [name for name in names if name in _index_of(documents)]
    names = [name for name in names if name not in index] + index
    columns = ([record.get(name, "") for record in records] for name in names)
    return Sheet.of_texts(path, names, columns, decimal, keyed=True, index_levels=len(index))


def _index_of(documents: list[Any]) -> list[Any]:
    """What pandas writes with orient="table"."""
    match documents:
        case [{"schema": {"primaryKey": list(levels)}}]:
            return levels
    return []


def _documents(text: str, decimal: str) -> Iterator[Any]:
    # Numbers stay text, as 1.10 may be a name. `decimal` is for those in quotes, so all are written alike.
    decoder = json.JSONDecoder(
        parse_float=lambda number: number.replace(".", decimal),
        parse_int=str,
        parse_constant=str,
        object_pairs_hook=_unique,
    )
    end = 0
    while start := _NOT_BLANK.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"a record has the key {repeated!r} twice; rename one")
    return record


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _records(documents: list[Any]) -> list[dict[str, Any]]:
    """A lone object may also wrap the list of records, as in {"data": [...]}."""
    if all(map(_is_records, documents)):
        return [record for document in documents for record in document]
    if not _is_records(documents):
        raise ValueError(_FORM)
    if len(documents) > 1:
        return documents
    values = documents[0].values()
    wrapped: list[list[dict[str, Any]]] = [value for value in values if value and _is_records(value)]
    if len(wrapped) > 1 or (not wrapped and all(isinstance(value, dict | list) for value in values)):
        raise ValueError(_FORM)
    return wrapped[0] if wrapped else documents


def _cells(value: dict[str, Any] | list[Any], prefix: str) -> Iterator[tuple[str, str]]:
    """{"at": {"town": ...}, "x": [...]} has the columns at.town, x.0, x.1, ..."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        name = prefix + tidy(str(key))
        if isinstance(inner, dict | list):
            yield from _cells(inner, f"{name}.")
        else:
            # Half of an escaped emoji is valid JSON, but could not be stored or printed.
            yield name, "" if inner is None else _HALF_CHARACTER.sub("\ufffd", str(inner))
