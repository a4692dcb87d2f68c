"""Edge lists and adjacency matrices, which are tables of text."""

import re
from pathlib import Path

import networkx as nx

from ldpnet.errors import InputError
from ldpnet.files.cells import category, is_number, name_key, parse_number, tidy
from ldpnet.files.layout import Row, sample_rows, split_rows, usual_width

SENDERS = {
    "source",
    "src",
    "from",
    "sender",
    "fromnodeid",
    "from node",
    "node1",
    "node 1",
    "source id",
    "tail",
}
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
_COMMENT = re.compile(r"^[ \t]*(#|%|//).*|[ \t]+# .*", re.M)
_ATTRIBUTES = re.compile(r"[ \t]+\{(?:.*?'weight': ([^,}]+))?.*\}[ \t]*$", re.M)


def read_graph_table(path: Path, text: str, kind: str | None, header: bool | None) -> nx.Graph:
    # SNAP and KONECT say in a comment whether a list is undirected.
    undirected = re.search(r"^(#\s*undirected\b|%\s*sym\b)", text[:4096], re.M | re.I)
    text = _ATTRIBUTES.sub(r" \1", _COMMENT.sub("", text)).replace(" -> ", " ")
    separator = sample_rows(text, None)[0]
    separator = (
        " " if separator == "\t" and not re.search(r"\S \S.*\t|\t.*\S \S|\t\t|^\t", text, re.M) else separator
    )
    rows = [row for row in split_rows(text, separator) if not row.cells[0].startswith("sep=")]
    if not rows:
        raise InputError(f"{path} has no edges")
    while not any(row.cells[-1].strip() for row in rows):
        rows = [Row(row.line, row.cells[:-1]) for row in rows]
    if (kind or _kind_of(path, rows)) == "matrix":
        return _matrix(path, rows)
    return _edge_list(path, rows, header, nx.MultiGraph() if undirected else nx.MultiDiGraph())


def _number(cell: str) -> float | None:
    return parse_number(cell, "," if "," in cell else ".")


def _is_labelled(rows: list[Row]) -> bool:
    """Whether the first row names the same nodes as the first column."""
    names = [tidy(row.cells[0]) for row in rows[1:]]
    across = [tidy(cell) for cell in rows[0].cells[-len(names) :]]
    return (
        len(set(names)) == len(names) > 1
        and sorted(names) == sorted(across)
        and (len(rows[0].cells) == len(names) or not is_number(rows[0].cells[0]))
    )


def _kind_of(path: Path, rows: list[Row]) -> str:
    width = usual_width(rows)[0]
    numeric = all(is_number(cell) for row in rows[1:6] for cell in row.cells)
    if _is_labelled(rows) or (numeric and width > 4):
        return "matrix"
    if numeric and len(rows) == width and all(map(is_number, rows[0].cells)):
        values = {_number(cell) for row in rows for cell in row.cells}
        if width < 4 and not (width == 3 and values <= {0, 1}):
            raise InputError(f"{path} may be an edge list or a matrix; set `format` to edges or matrix")
        return "matrix"
    return "edges"


def _matrix(path: Path, rows: list[Row]) -> nx.DiGraph:
    """An entry other than zero in row i and column j is the edge i→j."""
    senders = receivers = [str(node) for node in range(len(rows))]
    if _is_labelled(rows):
        senders = [row.cells[0] for row in rows[1:]]
        receivers, rows = rows[0].cells[-len(senders) :], [Row(row.line, row.cells[1:]) for row in rows[1:]]
    elif len(rows) == len(rows[0].cells) + 1 == len(set(rows[0].cells)) + 1:
        senders = receivers = rows[0].cells
        rows = rows[1:]
    graph = nx.DiGraph()
    graph.add_nodes_from(map(tidy, senders))
    graph.graph["reading notes"] = ["a matrix whose rows send to its columns"]
    for sender, (line, cells) in zip(senders, rows, strict=True):
        if len(cells) != len(rows):
            raise InputError(
                f"{path}, row {line}: a matrix of {len(rows)} rows needs as many cells, not {len(cells)}"
            )
        for column, cell in enumerate(cells):
            if cell != "0" and cell.strip():
                if (weight := _number(cell)) is None or weight < 0:
                    raise InputError(
                        f"{path}, row {line}, column {column}: {cell!r} is not a number of 0 or more"
                    )
                if weight:
                    graph.add_edge(tidy(sender), tidy(receivers[column]), weight=weight)
    return graph


def _edge_list(path: Path, rows: list[Row], header: bool | None, graph: nx.Graph) -> nx.Graph:
    width, notes, declared = usual_width(rows)[0], [], None
    titles = next((i for i, row in enumerate(rows[:10]) if _header_columns(row)), 0)
    if titles and header is not False:
        rows = rows[titles:]
    elif len(rows[0].cells) == 1 and rows[0].cells[0].strip().isdecimal():
        declared, rows = int(rows[0].cells[0]), rows[1:]
    if not rows or width < 2:
        raise InputError(f"{path}: an edge list needs a sender and a receiver on each row")
    if header is None:
        header = _has_header(path, rows)
    ends = (_header_columns(rows[0]) if header else None) or (0, 1)
    words = [name_key(cell) for cell in rows[0].cells]
    weight_column = words.index("weight") if header and "weight" in words else 2 if ends == (0, 1) else width
    if header:
        notes.append(f"row {rows[0].line} is a header")
    elif width > 2:
        notes.append("the first two columns are sender and receiver")
    spellings: dict[str, str] = {}
    for line, cells in rows[header:]:
        if len(cells) != width or not all(tidy(cells[end]) for end in ends):
            raise InputError(f"{path}, row {line}: {' '.join(cells)[:40]!r} is not an edge of {width} cells")
        pair = [category(cells[end]) if is_number(cells[end]) else tidy(cells[end]) for end in ends]
        for name in pair:
            if (other := spellings.setdefault(name.casefold(), name)) != name:
                raise InputError(
                    f"{path}, row {line}: {name!r} and {other!r} differ only in letter case; use one"
                )
        weight = _number(cells[weight_column]) if weight_column < width else None
        graph.add_edge(*pair, weight=weight)
    if declared is not None and declared not in (len(graph), graph.number_of_edges()):
        raise InputError(f"{path}: its first row announces {declared} nodes, but the edges join {len(graph)}")
    graph.graph["reading notes"] = notes
    return graph


def _header_columns(row: Row) -> tuple[int, int] | None:
    words = [name_key(cell) for cell in row.cells]
    found = [
        next((i for i, word in enumerate(words) if word in known), None) for known in (SENDERS, RECEIVERS)
    ]
    return None if found[0] is None or found[1] is None else (found[0], found[1])


def _has_header(path: Path, rows: list[Row]) -> bool:
    first, later = rows[0].cells[:2], {tidy(cell) for row in rows[1:] for cell in row.cells[:2]}
    if _header_columns(rows[0]) or (later and all(map(is_number, later)) and not any(map(is_number, first))):
        return True
    if later and not later & set(map(tidy, first)) and not all(map(is_number, first)):
        raise InputError(
            f"{path}, row {rows[0].line}: this may be a header or an edge; set `header: true` or `false`"
        )
    return False
