"""Every guess about a graph file: its format, and a table's comments, counts, header and index column.

A guess that could be wrong leaves a note, and a toss-up is refused.
"""

import operator
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ldpnet.errors import InputError, listing
from ldpnet.files.cells import is_number, name_key, parse_number, tidy
from ldpnet.files.layout import Row, sample_rows, split_rows, usual_width

HEAD = 4096
SUFFIXES = {f".{kind}": kind for kind in ("graphml", "gexf", "gml", "dot", "mtx", "json", "adjlist")} | {
    ".gv": "dot"
}
SIGNATURES = {
    "graphml": r"<graphml",
    "gexf": r"<gexf",
    "mtx": r"\A\s*%%MatrixMarket",
    "json": r'\A\s*(\{\s*"|\[\s*[\[{])',
    "gml": r"^\s*graph\s*\[",
    "dot": r"^\s*(strict\s+)?(di)?graph\b[^\n\[]*\s*\{",
    "pajek": r"^\s*\*vertices\s+\d",
    "adjlist": r"\A#.*\n# GMT ",  # What networkx writes.
}
SENDERS = {"source", "src", "from", "sender", "fromnodeid", "from node", "node1", "node 1"}
SENDERS |= {"source id", "tail"}
RECEIVERS = {
    "target",
    "dst",
    "dest",
    "destination",
    "to",
    "receiver",
    "tonodeid",
    "to node",
    "node2",
    "node 2",
}
RECEIVERS |= {"target id", "head"}
INDEX_TITLES = ("", "index", "unnamed: 0")
# SNAP and KONECT say in comments whether a list is undirected, and how many edges it has.
_UNDIRECTED = re.compile(r"^(#\s*undirected\b|%\s*sym\b)", re.M | re.I)
_EDGE_COUNT = re.compile(r"(?:^# Nodes: \d+,? Edges: |\A% a?sym.*\n% )(\d{1,18})\b", re.M)
MARKS = ("#", "%", "//")
_COMMENT = re.compile(r"[ \t]*(#|%|//)([\s#%/,;|]|$)")
_REMARK = re.compile(r"[ \t]# ")
_WORD = re.compile(r'[^\s,;|"]+')
_CELL = re.compile(r'"[^"]*"|\t?[^,;|\t"]+')
# networkx writes an edge's attributes as a dict, and a tuple node without quotes.
_ATTRIBUTES = re.compile(r"[ \t]\{(?:.*?'weight': (?:np\.\w+\()?([^,})]+))?.*\}[ \t]*$", re.M)
_TUPLE = re.compile(r"(?<![^\s,;])\(\d+(, \d+)+\)(?![^\s,;])")


@dataclass
class Table:
    """`rows` are without comments, and shrink as `find_columns` takes what is no edge from the top."""

    path: Path
    rows: list[Row]
    undirected: bool
    announced_edges: int
    announced: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def refusal(self, row: Row, message: str) -> InputError:
        return InputError(f"{self.path}, row {row.line}: {message}")


def format_of(text: str) -> str | None:
    return next(
        (name for name, sign in SIGNATURES.items() if re.search(sign, text[:HEAD], re.M | re.I)), None
    )


def find_table(path: Path, text: str, ragged: bool = False) -> Table:
    """The rows of an adjacency list are `ragged`, so their widths do not show the separator."""
    count = _EDGE_COUNT.search(text[:HEAD])
    table = Table(path, [], bool(_UNDIRECTED.search(text[:HEAD])), int(count[1]) if count else 0)
    lines = _ATTRIBUTES.sub(r" \1", text).replace(" -> ", " ").split("\n")
    kept = _without_comments(path, lines)
    text = sample = "\n".join(kept)
    if _TUPLE.match(text.lstrip()):
        text, sample = _TUPLE.sub(r'"\g<0>"', text), _TUPLE.sub("node", text)
    if ragged:
        separator = next((mark for mark in "\t;," if mark in re.sub(r'"[^"]*"', "", sample)), " ")
    else:
        separator = sample_rows(sample, None)[0]
    if separator == "\t" and not re.search(r"\S \S.*\t|\t.*\S \S|\t\t|^\t", text, re.M):
        separator = " "
    table.rows = rows = [row for row in split_rows(text, separator) if not row.cells[0].startswith("sep=")]
    if not rows:
        raise InputError(f"{path} has no edges")
    while not any(row.cells[-1].strip() for row in table.rows):
        table.rows = [Row(row.line, row.cells[:-1]) for row in table.rows]
    above = rows[0].line - 1
    changed = (i for i, line in enumerate(lines) if line != kept[i])
    if cut := [i + 1 for i in changed if i >= above or not _COMMENT.match(lines[i])]:
        table.notes.append(f"left out the comments in rows {listing(cut)}")
    return table


def _cells(line: str) -> list[str]:
    return [cell.strip('" \t') for cell in _CELL.findall(line)]


def _without_comments(path: Path, lines: list[str]) -> list[str]:
    """A mark starts no comment where the file shows that its names have it."""
    kept = ["" if _COMMENT.match(line) else line for line in lines]
    for number in _commented_out(path, kept):
        kept[number] = ""
    if not any(map(_REMARK.search, kept)):
        return kept
    names = _names_with_hash(kept)
    return [_without_remark(line, names) for line in kept]


def _commented_out(path: Path, lines: list[str]) -> Iterator[int]:
    """Of the lines whose first word starts with a mark, those where that word is no name."""
    marked = {i: _WORD.findall(line) for i, line in enumerate(lines) if line.lstrip().startswith(MARKS)}
    if not marked:
        return
    plain = {word for i, line in enumerate(lines) if i not in marked for word in _WORD.findall(line)}
    seen = plain.union(*(words[1:] for words in marked.values()))
    seconds = Counter(word for words in marked.values() for word in words[1:2])
    ends = {*plain, *seconds} - set(MARKS)
    in_names = tuple(mark for mark in MARKS if any(word.startswith(mark) for word in ends))
    for number, (first, *others) in marked.items():
        second = others[0] if others else ""
        joins = second in plain or seconds[second] > 1 or second.startswith(in_names)
        if first in seen or (joins and first.startswith(in_names)):
            continue
        delimited = re.match(r"\s*[^\s,;|]+[,;|\t]", lines[number])
        if delimited and second in plain and first.lstrip("#%/") not in seen:
            raise InputError(
                f"{path}, row {number + 1}: {lines[number][:40]!r} may be a comment or an edge; "
                "put the name in quotes, or a blank after the comment's mark"
            )
        yield number


def _names_with_hash(lines: list[str]) -> set[str]:
    """Cells that stand in two columns, or that number something which has no cell of its own."""
    columns: dict[str, set[int]] = {}
    for cells in map(_cells, lines):
        for column, cell in enumerate(cells if len(cells) > 1 else []):
            columns.setdefault(cell, set()).add(column)
    numbered = {cell for cell in columns if re.fullmatch(r"\D[^#]* # \d+", cell)}
    return {cell for cell, places in columns.items() if len(places) > 1} | {
        cell for cell in numbered if cell.partition(" # ")[0] not in columns
    }


def _without_remark(line: str, names: set[str]) -> str:
    for cell in _CELL.finditer(line):
        cuts = [mark.start() for mark in _REMARK.finditer(cell[0])]
        if cuts and not cell[0].startswith('"') and cell[0].strip() not in names:
            cut = next((cut for cut in cuts[:3] if cell[0][:cut].strip() in names), cuts[0])
            return line[: cell.start() + cut].rstrip(" \t")
    return line


def is_labelled(rows: list[Row]) -> bool:
    """Whether the first row names the same nodes as the first column."""
    names = [tidy(row.cells[0]) for row in rows[1:]]
    across = [tidy(cell) for cell in rows[0].cells[-len(names) :]]
    return (
        len(set(names)) == len(names) == usual_width(rows[1:])[0] - 1 > 1
        and sorted(names) == sorted(across)
        and (len(rows[0].cells) == len(names) or not is_number(rows[0].cells[0]))
    )


def drop_index(table: Table) -> bool:
    """The row numbers of pandas and R have no title. Returns whether there were any, and so a header."""
    header, *body = table.rows
    titles = [name_key(cell) for cell in header.cells]
    if not body:
        return False
    width = len(body[0].cells)
    if len(titles) == width - 1 and not any(map(is_number, titles)):
        titles, header = ["", *titles], Row(header.line, ["", *header.cells])
    if width < 3 or len(titles) != width or titles[0] not in INDEX_TITLES:
        return False
    # A frame may also be indexed by its senders.
    by_sender = not _header_columns(header) and (titles[1] in RECEIVERS or titles[2] == "weight")
    if by_sender or not all(re.fullmatch(r"\d*", row.cells[0].strip()) for row in body):
        return False
    table.rows = [Row(row.line, row.cells[1:]) for row in (header, *body)]
    table.notes.append("left out the first column, which counts the rows")
    drop_index(table)
    return True


def is_matrix(table: Table, headed: bool) -> bool:
    """`headed` is whether the first row is known to be a header."""
    rows, width = table.rows, usual_width(table.rows)[0]
    titles, firsts = [tidy(cell) for cell in rows[0].cells], [tidy(row.cells[0]) for row in rows[1:]]
    cut_short = len(firsts) > 1 and titles[: len(firsts) + 1] == ["", *firsts]
    toss_up = InputError(f"{table.path} may be an edge list or a matrix; set `format` to edges or matrix")
    if titles == ["", "0", "1", "2"] and len(firsts) == 3:  # As pandas also writes three weighted edges.
        senders, receivers = ({"".join(row.cells[i : i + 1]) for row in rows[1:]} for i in (1, 2))
        if senders == receivers and len(senders) == 3 and not any("." in name for name in senders):
            raise toss_up
    if is_labelled(rows) or cut_short:
        return True
    if any(map(_header_columns, rows[:10])):
        return False
    words = [{name_key(cell) for cell in row.cells if not is_number(cell)} - {""} for row in rows[:8]]
    if any(words[1:6]):
        # Names across the top, and again one to a row, label a matrix that has something wrong with it.
        top = max(range(len(words)), key=lambda row: len(words[row]))
        down = [names for names in words[top + 1 :] if len(names) == 1 and names <= words[top]]
        return width > 3 and len(words[top]) > 2 and len(down) > 1
    if width > 4:
        return True
    headed = headed or not all(map(is_number, titles)) or len(set(titles)) == len(rows) - 1 == width
    body = [[parse_number(cell.replace(",", ".")) or 0 for cell in row.cells] for row in rows[headed:][:5]]
    binary = all(value in (0, 1) for row in body for value in row)
    if len(body) != width:
        return binary and len(body) < width == 4
    if headed:
        hollow = not any(any(row[place : place + 1]) for place, row in enumerate(body))
        return width > 2 and (binary or hollow or any(0 < value < 1 for value in body[0][:2]))
    if width < 4 and not (width == 3 and binary):
        raise toss_up
    return True


def find_columns(table: Table, header: bool | None, guessed: bool) -> tuple[int, int, int | None]:
    """Of an edge list's sender, receiver and weight. Only its edges stay in `table.rows`.

    It is `guessed` to be one unless `format` says so.
    """
    start = next((i for i, row in enumerate(table.rows[:10]) if _header_columns(row)), 0)
    if start and header is not False:
        table.notes.append(f"skipped the text above row {table.rows[start].line}")
        table.rows = table.rows[start:]
    else:
        _take_counts(table, header)
    width = usual_width(table.rows)[0]
    if width < 2:
        raise InputError(
            f"{table.path}: an edge list needs a sender and a receiver on each row; "
            "see `format` for the other kinds of graph file"
        )
    first, titles = table.rows[0], [name_key(cell) for cell in table.rows[0].cells]
    named = None
    if header is None:
        header = _has_header(table) or None
    if header:
        named = _header_columns(first)
        table.rows = [row for row in table.rows[1:] if not (named and row.cells == first.cells)]
        table.notes.append(f"row {first.line} is a header")
    elif header is None and first.cells == ["0", "1", "2"][:width] and not table.announced:
        table.notes.append(f"row {first.line} is an edge; set `header: true` if pandas wrote it as a header")
    if width > 2 and not named:
        table.notes.append("the first two columns are sender and receiver")
    sender, receiver = named or (0, 1)
    if header and "weight" in titles:
        return sender, receiver, titles.index("weight")
    if guessed and width > 2 and not named:
        _refuse_other_lists(table)
    return sender, receiver, 2 if width > 2 and (sender, receiver) == (0, 1) else None


def _take_counts(table: Table, header: bool | None) -> None:
    """Counts of nodes or edges: each alone in a row, or together as `nodes edges` or `nodes nodes edges`."""
    while table.rows and re.fullmatch(r"\d{1,18}", " ".join(table.rows[0].cells).strip()):
        table.announced.append(int("".join(table.rows[0].cells)))
        table.rows = table.rows[1:]
    if table.announced or header is not None or len(table.rows) < 3:
        return
    first, *body = table.rows
    if not (counts := re.fullmatch(r"([1-9]\d{0,17})( \1)? ([1-9]\d{0,17})", " ".join(first.cells).strip())):
        return
    size, edges = int(counts[1]), int(counts[3])
    nodes = Counter(cell.strip() for row in body for cell in row.cells[:2])
    ends = Counter(cell.strip() for cell in first.cells[:2])
    joins_nodes = ends.keys() <= nodes.keys() and size != edges and not counts[2]
    exact = (size, edges) == (len(nodes), len(body))
    numbered = all(node.isdecimal() and len(node) < 19 and int(node) <= size for node in nodes)
    too_few = numbered and edges > len(body) and (edges > size + 1 or not ends.keys() & nodes.keys())
    if exact and joins_nodes and set((nodes + ends).values()) == {2}:  # It closes a ring.
        table.notes.append(f"row {first.line} is an edge; set `header: true` if it counts nodes and edges")
    elif len(first.cells) < len(body[0].cells) or (exact and not joins_nodes):
        table.announced, table.announced_edges, table.rows = [size], edges, body
        table.notes.append(f"row {first.line} counts the nodes and edges")
    elif exact or too_few:
        raise table.refusal(
            first,
            f"this may be an edge, or announce {size} nodes and {edges} edges, where {len(nodes)} and "
            f"{len(body)} follow. Is the file cut short? `header: true` skips the row, and `false` keeps it",
        )


def _header_columns(row: Row) -> tuple[int, int] | None:
    words = [name_key(cell) for cell in row.cells]
    found = [
        next((i for i, word in enumerate(words) if word in known), None) for known in (SENDERS, RECEIVERS)
    ]
    return None if found[0] is None or found[1] is None else (found[0], found[1])


def _has_header(table: Table) -> bool:
    top, *body = table.rows
    first = {tidy(cell) for cell in top.cells[:2]}
    later = {tidy(cell) for row in body if row.cells != top.cells for cell in row.cells[:2]}
    if _header_columns(top):
        doubtful = first <= later
    elif later and all(map(is_number, later)) and not any(map(is_number, first)):
        return True
    else:
        doubtful = bool(later) and not later & first and not all(map(is_number, first))
    if doubtful:
        raise table.refusal(top, "this may be a header or an edge; set `header: true` or `false`")
    return bool(_header_columns(top))


def _refuse_other_lists(table: Table) -> None:
    """With no sender twice, and nodes for weights, it may list neighbours or start with row numbers."""
    if any(len(row.cells) < 3 for row in table.rows):
        return
    first, second, third = ([tidy(row.cells[column]) for row in table.rows] for column in range(3))
    if len(set(first)) < len(first) or len(set(third)) < 3 or any(map(operator.eq, second, third)):
        return
    if set(first) == set(second) and any(map(operator.eq, first, third)):
        return
    if set(second) == set(third) or (
        any(map(operator.eq, first, second)) and set(third) <= {*first, *second}
    ):
        raise InputError(
            f"{table.path}: its third column seems to name nodes. Set `format` to adjlist if "
            "rows list neighbours, or to edges if it has weights; or name `source` and `target` in a header"
        )
