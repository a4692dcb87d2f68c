"""ARFF, read by liac-arff once the parts of Weka's syntax that it lacks are taken out."""

import re
from pathlib import Path

import arff

from ldpnet.errors import InputError
from ldpnet.files.sheet import Sheet

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# The sign in 50% starts no comment, unless words follow it.
_QUOTED_OR_COMMENT = re.compile(rf"""({_QUOTED})|(?<![^\s'"}}])%.*|%\s+[^\s,}}].*|%[A-Za-z][^,}}]*$""")
_VALUE = re.compile(rf"{_QUOTED}|\S+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_SINGLE_VALUE = re.compile(r"(numeric|real|integer|string|date)\b", re.I)


def read_arff(path: Path, text: str) -> Sheet:
    names: list[str] = []
    lines = [_QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line for line in text.split("\n")]
    for number, line in enumerate(map(str.strip, lines)):
        lines[number] = line
        if line.lower().startswith("@data"):
            lines[number + 1 :] = map(_with_commas, lines[number + 1 :])
            break
        if line.lower().startswith("@relation"):
            lines[number] = "@relation table"
        elif attribute := _ATTRIBUTE.fullmatch(line):
            # As text, since the library has no dates, cuts 2.7 to an integer and rounds long ids.
            kind = "string" if _SINGLE_VALUE.match(attribute[2]) else attribute[2]
            lines[number] = f"@attribute {len(names)} {kind}"
            names.append(attribute[1].strip("\"'"))
    try:
        table = arff.load(lines)
    except arff.ArffException as error:
        problem = error.message.replace("%d", str(error.line), 1)
        raise InputError(f"cannot read {path} as arff: {problem[:200]}") from None
    declared = {
        name: [value or "" for value in kind]
        for name, (_, kind) in zip(names, table["attributes"], strict=True)
        if isinstance(kind, list)
    }
    columns = ([row[place] or "" for row in table["data"]] for place in range(len(names)))
    return Sheet.of_texts(path, names, columns, label=names[-1], declared=declared)


def _with_commas(row: str) -> str:
    """Weka also takes blanks between values."""
    bare = re.sub(_QUOTED, "", row) if "'" in row or '"' in row else row
    return row if "," in bare or "{" in bare else ",".join(_VALUE.findall(row))
