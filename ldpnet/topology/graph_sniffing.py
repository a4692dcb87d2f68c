"""Every guess about a graph file, one function for each rule under "Tables" in docs/graphs.md."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ldpnet.errors import InputError, listing
from ldpnet.files.cells import is_number, name_key, parse_number, tidy
from ldpnet.files.layout import Row, sample_rows, split_rows, usual_width

HEAD = 4096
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
SENDER = re.compile(r"source( id)?|src|from( node|nodeid)?|sender|node ?1|tail")
RECEIVER = re.compile(r"target( id)?|dst|dest(ination)?|to( node|nodeid)?|receiver|node ?2|head")
MARKS = ("#", "%", "//")
# networkx writes an edge's attributes as a dict, and a tuple node without quotes.
_ATTRIBUTES = re.compile(r"[ \t]\{(?:.*?'weight': (?:np\.\w+\()?([^,})]+))?.*\}[ \t]*$", re.M)
_TUPLE = re.compile(r"(?<![^\s,;])\(\d+(, \d+)+\)(?![^\s,;])")
# SNAP and KONECT say in comments whether a list is undirected, and how many edges it has.
_UNDIRECTED = re.compile(r"^(#\s*undirected\b|%\s*sym\b)", re.M | re.I)
_EDGE_COUNT = re.compile(r"(?:^# Nodes: \d+,? Edges: |\A% a?sym.*\n% )(\d{1,18})\b", re.M)


@dataclass
class Table:
    """`rows` shrink as the rules take from them what is no edge."""

    path: Path
    rows: list[Row] = field(default_factory=list)
    undirected: bool = False
    announced_edges: int = 0
    notes: list[str] = field(default_factory=list)

    def refusal(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, row {line}: {message}")


def format_of(text: str) -> str | None:
    signed = (name for name, sign in SIGNATURES.items() if re.search(sign, text[:HEAD], re.M | re.I))
    return next(signed, None)


def find_table(path: Path, text: str, ragged: bool) -> Table:
    """The rows of an adjacency list are `ragged`, so their widths do not show the separator."""
    table = Table(path, undirected=bool(_UNDIRECTED.search(text[:HEAD])))
    if count := _EDGE_COUNT.search(text[:HEAD]):
        table.announced_edges = int(count[1])
    text = re.sub(r"(?m)^[ \t]*(#|%|//)([ \t#%/,;|].*)?$", "", text)
    lines = _ATTRIBUTES.sub(r" \1", text).replace(" -> ", " ").split("\n")
    kept = _without_remarks(table, _without_marked_lines(table, lines))
    if cut := [i + 1 for i, line in enumerate(lines) if line != kept[i]]:
        table.notes.append(f"left out the comments in rows {listing(cut)}")
    text = sample = "\n".join(kept)
    if _TUPLE.match(text.lstrip()):
        text, sample = _TUPLE.sub(r'"\g<0>"', text), _TUPLE.sub("node", text)
    if ragged:
        separator = next((mark for mark in "\t;," if mark in re.sub(r'"[^"]*"', "", sample)), " ")
    else:
        separator = sample_rows(sample, None)[0]
    if separator == "\t" and not re.search(r"\S \S.*\t|\t.*\S \S|\t\t|^\t", text, re.M):
        separator = " "
    table.rows = [row for row in split_rows(text, separator) if not row.cells[0].startswith("sep=")]
    if not table.rows:
        raise InputError(f"{path} has no edges; if its names start with # or %, put them in quotes")
    while not any(row.cells[-1].strip() for row in table.rows):
        table.rows = [Row(row.line, row.cells[:-1]) for row in table.rows]
    return table


def _without_marked_lines(table: Table, lines: list[str]) -> list[str]:
    """`#a b` is a comment, unless other names start with its mark and it fits among the rows."""
    marked = {i for i, line in enumerate(lines) if line.lstrip().startswith(MARKS)}
    if not marked:
        return lines
    words = [re.findall(r'[^\s,;|"]+', line) for line in lines]
    plain = {word for i, row in enumerate(words) if i not in marked for word in row}
    names = plain.union(*(words[i][1:2] for i in marked)) - set(MARKS)
    in_names = tuple(mark for mark in MARKS if any(name.startswith(mark) for name in names))
    uses = Counter(word for row in words for word in set(row))
    kept = list(lines)
    for i in sorted(marked):
        first, second = [*words[i], ""][:2]
        delimited = re.match(r"\s*[^ ]+[,;|\t]", lines[i])
        if first.startswith(in_names) and (delimited or uses[first] > 1 or uses[second] > 1):
            continue
        if delimited and second in plain and first.lstrip("#%/") not in uses:
            cure = "put the name in quotes, or a blank after the comment's mark"
            raise table.refusal(i + 1, f"{lines[i][:40]!r} may be a comment or an edge; {cure}")
        kept[i] = ""
    return kept


def _without_remarks(table: Table, lines: list[str]) -> list[str]:
    """` # ` starts a comment, unless names have it: a cell that two columns hold, or one like `ward # 2`."""
    if not any("# " in line for line in lines):
        return lines
    rows = [[cell.strip() for cell in re.findall(r'"[^"]*"|[^,;|\t"]+', line)] for line in lines]
    columns = Counter(cell for _, cell in {pair for row in rows if row[1:] for pair in enumerate(row)})
    marked = {cell for row in rows for cell in row if " # " in f" {cell}" and not cell.startswith('"')}
    names = {cell for cell in marked if columns[cell] > 1}
    numbered = {cell for cell in marked & columns.keys() if re.fullmatch(r"\D[^#]* # \d+", cell)}
    names |= {cell for cell in numbered if cell.partition(" # ")[0] not in columns}
    # What follows the start of a comment shows nothing.
    if names.isdisjoint(next((cell for cell in row if cell in marked), "") for row in rows):
        return [re.sub(r'("[^"]*")|(?<![ \t])[ \t]+# .*', r"\1", line) for line in lines]
    if doubtful := marked - names:
        raise InputError(
            f"{table.path}: {min(doubtful)!r} may be a name or hold a comment; put names in quotes"
        )
    return lines


def end_columns(titles: list[str]) -> tuple[int, int] | None:
    """Where a header has the sender and the receiver."""
    senders = [i for i, title in enumerate(titles) if SENDER.fullmatch(name_key(title))]
    receivers = [i for i, title in enumerate(titles) if RECEIVER.fullmatch(name_key(title))]
    return (senders[0], receivers[0]) if senders and receivers else None


def has_labels(table: Table, guessed: bool) -> bool:
    """Whether most rows start or end with a name of their own from the first row, as a matrix's do."""
    # A title stands alone in its row.
    top, *body = [row.cells for row in table.rows if any(row.cells[1:])] or [[""]]
    width = usual_width(table.rows[1:])[0]
    if len(top) == width and is_number(top[0]):
        return False
    if top == ["", *map(str, range(width - 1))]:  # pandas writes this above edges too.
        if len(body) >= width:
            return False
        if guessed and width < 5 and not _are_entries([row[1:] for row in body]):
            raise _edges_or_matrix(table)
    across = set(map(name_key, top[1 - width :]))
    down = {name_key(cell) for cell in {row[0] for row in body}}
    right = {name_key(cell) for cell in {row[-1] for row in body} if not is_number(cell)}
    shared = max(len(across & down), len(across & right))
    return shared > max(1, len(body) / 2) and (width > 3 or len(body) == width - 1)


def drop_index(table: Table) -> bool:
    """The row numbers of pandas and R have no title. Returns whether there were any, and so a header."""
    top, *body = table.rows
    numbers = [row.cells[0].strip() for row in body]
    if not body or not all(map(str.isdecimal, numbers)):
        return False
    titles, width = top.cells, len(body[0].cells)
    if len(titles) == width - 1 and len(set(numbers)) == len(numbers) and not any(map(is_number, titles)):
        titles = ["", *titles]
    if width < 3 or len(titles) != width or name_key(titles[0]) not in ("", "index", "unnamed: 0"):
        return False
    by_sender = not end_columns(titles) and (
        RECEIVER.fullmatch(name_key(titles[1])) or name_key(titles[2]) == "weight"
    )
    if by_sender or (width == 3 and 0 < _value(body[0].cells[2]) < 1):
        return False  # Receivers and weights follow, so these are the senders.
    table.rows = [Row(line, cells[1:]) for line, cells in (Row(top.line, titles), *body)]
    table.notes.append("left out the first column, which counts the rows")
    drop_index(table)
    return True


def is_matrix(table: Table, header: bool | None) -> bool:
    """For a table without labels. Only numbers can be one, and a narrow one must look the part."""
    rows, width = [row.cells for row in table.rows[:10]], usual_width(table.rows)[0]
    numeric = all(is_number(cell) for row in rows[1:6] for cell in row if cell.strip())
    if not numeric or table.announced_edges or any(map(end_columns, rows)):
        return False
    if width > 4:
        return True
    headed = header or not all(map(is_number, rows[0])) or len(set(rows[0])) == len(rows) - 1 == width
    body = rows[1:] if headed else rows
    binary = all(_value(cell) in (0, 1) for row in body for cell in row)
    if len(body) != width:
        return binary and len(body) < width == 4  # It is cut short.
    if headed:
        return width > 2 and _are_entries(body)
    if width == 4 or (width == 3 and binary):
        return True
    raise _edges_or_matrix(table)


def _value(cell: str) -> float:
    return parse_number(cell.replace(",", ".")) or 0


def _are_entries(square: list[list[str]]) -> bool:
    """Rather than edges: only zeros and ones, or a zero diagonal, or a fraction where a name would be."""
    values = [list(map(_value, row)) for row in square]
    return (
        all(value in (0, 1) for row in values for value in row)
        or not any(any(row[i : i + 1]) for i, row in enumerate(values))
        or any(0 < value < 1 for row in values for value in row[:2])
    )


def _edges_or_matrix(table: Table) -> InputError:
    return InputError(f"{table.path} may be an edge list or a matrix; set `format` to edges or matrix")


def drop_preamble(table: Table, header: bool | None) -> set[int]:
    """Text above a header, or counts above the edges. Returns the counts, each of nodes or of edges."""
    start = next((i for i, row in enumerate(table.rows[:10]) if end_columns(row.cells)), 0)
    if start and header is not False:
        table.rows = table.rows[start:]
        table.notes.append(f"skipped the text above row {table.rows[0].line}")
        return set()
    counts = set()
    while table.rows and re.fullmatch(r"\d{1,18}", " ".join(table.rows[0].cells).strip()):
        counts.add(int("".join(table.rows.pop(0).cells)))
    if counts or header is not None or len(table.rows) < 3:
        return counts
    first = table.rows[0]
    pair = re.fullmatch(r"([1-9]\d{0,17})(?: \1)? ([1-9]\d{0,17})", " ".join(first.cells).strip())
    if not pair or not _starts_with_counts(table, int(pair[1]), int(pair[2])):
        return set()
    table.rows, table.announced_edges = table.rows[1:], int(pair[2])
    table.notes.append(f"row {first.line} counts the nodes and edges")
    return {int(pair[1])}


def _starts_with_counts(table: Table, size: int, edges: int) -> bool:
    first, *body = table.rows
    if len(first.cells) < len(body[0].cells):
        return True
    nodes = Counter(cell.strip() for row in body for cell in row.cells[:2])
    ends = Counter(cell.strip() for cell in first.cells[:2])
    if (size, edges) == (len(nodes), len(body)):
        if len(ends.keys() & nodes.keys()) < 2:
            return True
        if set((nodes + ends).values()) == {2}:  # It closes a ring.
            table.notes.append(f"row {first.line} is an edge; set `header: true` if it holds counts")
            return False
    else:
        numbered = all(node.isdecimal() and len(node) < 19 and int(node) <= size for node in nodes)
        stands_apart = edges > size + 1 or not ends.keys() & nodes.keys()
        if not (numbered and stands_apart and edges > len(body)):
            return False
    raise table.refusal(
        first.line,
        f"this may be an edge, or announce {size} nodes and {edges} edges, where {len(nodes)} and "
        f"{len(body)} follow. Is the file cut short? `header: true` skips the row, and `false` keeps it",
    )


def has_header(table: Table) -> bool:
    top, *body = table.rows
    first = {tidy(cell) for cell in top.cells[:2]}
    later = {tidy(cell) for row in body if row.cells != top.cells for cell in row.cells[:2]}
    if end_columns(top.cells):
        if not first <= later:
            return True
    elif not later or first & later or all(map(is_number, first)):
        if top.cells in (["0", "1"], ["0", "1", "2"]):
            table.notes.append(f"row {top.line} is an edge; set `header: true` if it is pandas' header")
        return False
    elif all(map(is_number, later)) and not any(map(is_number, first)):
        return True
    raise table.refusal(top.line, "this may be a header or an edge; set `header: true` or `false`")


def refuse_nodes_as_weights(table: Table) -> None:
    """With no sender twice, a third column of nodes means a list of neighbours, or row numbers in front."""
    rows = [[tidy(cell) for cell in row.cells[:3]] for row in table.rows]
    first, second, third = (set(column) for column in zip(*rows, strict=True))
    if len(first) < len(rows) or len(third) < 3 or any(b == c for _, b, c in rows):
        return
    if first == second and any(a == c for a, _, c in rows):
        return
    if second == third or (third <= first | second and any(a == b for a, b, _ in rows)):
        raise InputError(
            f"{table.path}: its third column seems to name nodes. Set `format` to adjlist if "
            "rows list neighbours, or to edges if it has weights; or name `source` and `target` in a header"
        )
