"""Which options of a part that was made in Python are settings, and so are read as a config's are."""

import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from inspect import get_annotations
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter

from ldpnet.assumptions import is_built_in


def settings_of(part: Any) -> Iterator[tuple[str, Any, Any]]:
    """The name, hint and value of each. A class from outside may have fields that hold any object."""
    for field in fields(part) if is_dataclass(part) else ():
        if not field.init or field.metadata.get("code") or getattr(part, field.name) is field.default:
            continue
        value = getattr(part, field.name)
        owner = next(cls for cls in type(part).__mro__ if field.name in get_annotations(cls))
        if is_built_in(owner) or _could_be_in_config(owner, field.name, value):
            yield field.name, get_type_hints(owner, include_extras=True)[field.name], value


def _could_be_in_config(owner: type, name: str, value: Any) -> bool:
    try:
        hint = get_type_hints(owner)[name]
        if is_dataclass(hint) and is_built_in(hint):
            return True
        TypeAdapter(hint)
        return bool(json.loads(json.dumps(value)) == value)
    except (NameError, TypeError, ValueError, PydanticUserError):
        return False
