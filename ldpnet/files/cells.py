"""What the text in one cell means."""

import math
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>"})
# These can name a category, so they stand for a missing value only among numbers.
MISSING_NUMBER = MISSING | {"-", "--", "–", "—", ".", "none", "\\n"}
_NUMBERS = {
    decimal: re.compile(
        rf"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '’][0-9]{{3}})+)([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
        r"([eE][+-]?[0-9]+)?"
    )
    for decimal, group in ((".", ","), (",", "."))
}
_DECORATED = re.compile(
    r"[-+(]?\s*([$€£¥₹]|USD|EUR|GBP)?\s*-?\d[\d.,' ]*(%|[$€£¥₹]|USD|EUR|GBP|\)|-)?"
    r"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}.*"
)


def tidy(text: str) -> str:
    """One spelling for what looks the same: composed accents, single plain spaces, no invisible marks."""
    visible = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(visible.split())


def name_key(name: object) -> str:
    """What is compared when a config names a column."""
    return re.sub(r"[\s_-]+", " ", tidy(str(name)).casefold())


def number_text(text: str, decimal: str = ".") -> str | None:
    """The number's own digits, with a decimal point and without thousands marks."""
    plain = tidy(text).replace("−", "-")
    if not _NUMBERS[decimal].fullmatch(plain):
        return None
    return re.sub(f"[{',' if decimal == '.' else '.'} '’]", "", plain).replace(",", ".")


def parse_number(text: str, decimal: str = ".") -> float | None:
    plain = number_text(text, decimal)
    return None if plain is None else float(plain)


def is_number(text: str) -> bool:
    return parse_number(text) is not None or parse_number(text, ",") is not None


def is_dressed_number(text: str) -> bool:
    """An amount, percentage or date: no number that we read, and no category either."""
    return _DECORATED.fullmatch(tidy(text)) is not None and not is_number(text)


def is_missing(text: str, markers: Collection[str] = (), among_numbers: bool = False) -> bool:
    word = tidy(text)
    return word in markers or word.lower() in (MISSING_NUMBER if among_numbers else MISSING)


def spell_number(value: float) -> str:
    if math.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value)


@lru_cache(maxsize=4096)
def category(text: str, decimal: str = ".", markers: tuple[str, ...] = ()) -> str:
    """The cell with a number in its shortest spelling: the same for 1, 01 and 1.0, and empty if missing."""
    if is_missing(text, markers):
        return ""
    number = parse_number(text, decimal)
    return tidy(text) if number is None or abs(number) >= 2**53 else spell_number(number)
