"""Which options of a part that was made in Python are settings, and so are read as a config's are."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from inspect import get_annotations
from typing import Annotated, Any, get_origin, get_type_hints

from ldpnet.assumptions import is_built_in


def settings_of(part: Any) -> Iterator[tuple[str, Any, Any]]:
    """The name, hint and value of each. From outside, only a hint that is ours or has limits counts."""
    for field in fields(part) if is_dataclass(part) else ():
        if not field.init or field.metadata.get("code") or getattr(part, field.name) is field.default:
            continue
        owner = next(cls for cls in type(part).__mro__ if field.name in get_annotations(cls))
        try:
            hint = get_type_hints(owner, include_extras=True)[field.name]
        except NameError:  # It names a type that was imported only for a type checker.
            continue
        # Python enforces no plain hint, so `bits: int` may well hold 0.5 or None.
        limited = get_origin(hint) is Annotated and getattr(part, field.name) is not None
        if is_built_in(owner) or limited or (is_dataclass(hint) and is_built_in(hint)):
            yield field.name, hint, getattr(part, field.name)
