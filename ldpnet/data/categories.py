"""Lists of classes or categories, as a config declares them or a table shows them."""

from collections.abc import Iterable, Iterator, Sequence

from ldpnet.errors import SettingError
from ldpnet.files.cells import parse_number
from ldpnet.files.names import Names, name_of, value_of
from ldpnet.files.sheet import Sheet, Text

Value = str | int | float | bool


def refuse_merging(sheet: Sheet, place: int, cells: Text, listed: Sequence[Value], names: Names) -> None:
    """A list of words must not take both 1.1 and 1.10 of one column for the same one of them."""
    for name, at in names.respelled(cells.values).items():
        if isinstance(listed[at], str) and names.listed[at] in cells.values:
            problem = (
                f"{name!r} and {names.listed[at]!r} may be one name or two; list both, or spell them alike"
            )
            raise sheet.refusal(cells.first_row(cells.values.index(name)), place, problem)


def declared_names(given: Sequence[Value], key: str) -> dict[str, Value]:
    """Each name once, with the value that gave it."""
    names: dict[str, Value] = {}
    for value in given:
        name = name_of(str(value))
        if name in names and not isinstance(value, str):
            raise SettingError(key, f"lists {name} twice; put names such as '1.10' and '01' in quotes")
        names.setdefault(name, value)
    return names


def in_order(values: Iterable[str]) -> list[str]:
    def rank(value: str) -> tuple[bool, float, str, str]:
        number = parse_number(value)
        return number is None, number or 0, value.casefold(), value

    return sorted(values, key=rank)


def look_alikes(values: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs that differ only in the spelling of a number, or by punctuation at the end."""
    firsts: dict[object, str] = {}
    for value in values:
        if (other := firsts.setdefault(value_of(value.rstrip(".,;:!") or value), value)) != value:
            yield value, other
