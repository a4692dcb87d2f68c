"""Stored values into typed records."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ldpnet.errors import InputError

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # The monitor writes records, and never reads one.

    return TypeAdapter(kind)


def parse(kind: type[T], stored: object, path: Path) -> T:
    """Keys that the record does not know are passed over."""
    try:
        record: T = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    except ValueError as failure:
        error = failure.errors()[0]  # type: ignore[attr-defined]
        key = ".".join(str(step) for step in error["loc"] if step != "forecast")
        problem = f"it has no {key}" if error["type"] == "missing" else f"{key}: {error['msg']}"
        raise InputError(f"{path} is not ldpnet's, or is damaged: {problem}") from None
    return record
