"""Cells that name a class, a category, a person or an agent. They are text, however they look."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

from ldpnet.files.cells import category, is_missing, number_text, parse_number, spell_number, tidy

TRUTH_WORDS = ("true", "false")


@lru_cache(maxsize=4096)
def name_of(text: str, decimal: str = ".", markers: tuple[str, ...] = ()) -> str:
    """Empty if the cell is missing. Only what programs do to a number is undone: 1, +1, 1.0 and 1.0e+00
    are one name, but 1.1 and 1.10, 01 and 001, or 1e3 and 1000 are two."""
    if is_missing(text, markers):
        return ""
    number = number_text(text, decimal)
    if number is None or not math.isfinite(value := float(number)):
        return tidy(text)
    if spell_number(value) in markers:
        return ""
    if re.search("[eE][+-]", number):
        return spell_number(value)
    name = re.sub(r"^\+|\.0*$", "", re.sub(r"(?<!\d)\.", "0.", number))
    return "0" if name == "-0" else name


def value_of(name: str) -> float | Decimal | str:
    """What is left of a name once a spreadsheet has read it as a number or a truth value."""
    number = parse_number(name)
    if number is None or not math.isfinite(number):
        return name.lower() if name.lower() in TRUTH_WORDS else name
    return number if abs(number) < 2**53 else Decimal(number_text(name) or name)


class Names:
    """A list in which cells are looked up, each by itself."""

    def __init__(self, listed: Sequence[str], keep_case: bool = False) -> None:
        self.listed = [name_of(name) for name in listed]
        self._fold = str if keep_case else str.casefold
        self._exact = {name: place for place, name in enumerate(self.listed)}
        self._folded = {self._fold(name): place for name, place in self._exact.items()}
        self._by_value = {value_of(name): place for name, place in self._exact.items()}

    def place(self, name: str) -> int:
        """-1 if it is not on the list. 01 is taken for 1, and 1 for 01, unless the list has two names of
        one value, and so shows that spelling matters."""
        place = self._exact.get(name, self._folded.get(self._fold(name), -1))
        if place >= 0 or len(self._by_value) < len(self._exact):
            return place
        place = self._by_value.get(value_of(name), -1)
        if place < 0 or category(name) == name or category(self.listed[place]) == self.listed[place]:
            return place
        return -1

    def respelled(self, names: Sequence[str]) -> dict[str, int]:
        """Those of `names` that are found only by their value as numbers, with their places."""
        others = (name for name in names if self._fold(name) not in self._folded)
        return {n: self.place(n) for n in others if self.place(n) >= 0 and n.lower() not in TRUTH_WORDS}
