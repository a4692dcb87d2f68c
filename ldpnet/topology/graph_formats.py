"""GML, Matrix Market, Pajek and node-link JSON. A reader raises any error to say that its file is broken."""

import io
import json
import re

import networkx as nx
import numpy as np
from scipy import sparse

from ldpnet.files.cells import tidy
from ldpnet.files.layout import split_rows
from ldpnet.options import MAX_AGENTS
from ldpnet.topology.graphs import MAX_EDGES

BOTH_WAYS = "undirected edges go both ways"
ROWS_SEND = "a matrix whose rows send to its columns"
_NOTES = "reading notes"


def note(graph: nx.Graph, *notes: str) -> None:
    """Say how a file was read, where it could have been read otherwise."""
    graph.graph.setdefault(_NOTES, []).extend(notes)


def notes_of(graph: nx.Graph) -> list[str]:
    return list(graph.graph.get(_NOTES, []))


def note_other_graphs(graph: nx.Graph, count: int) -> None:
    if count > 1:
        note(graph, f"read only the first of the file's {count} graphs")


def by_label(graph: nx.Graph) -> nx.Graph:
    """Nodes go by their labels if all have one of their own, and otherwise by their ids."""
    labels = dict(graph.nodes(data="label"))
    distinct = {tidy(str(label)) for label in labels.values() if label is not None} - {""}
    # Labels such as 1 and 1.0 differ as text, and are still one node to networkx.
    if len(distinct) == len(graph):
        return nx.relabel_nodes(graph, {node: str(label) for node, label in labels.items()})
    if distinct:
        note(graph, "some labels repeat or are missing, so agents go by their ids")
    return graph


def read_gml(text: str) -> nx.Graph:
    # Real files repeat edges without declaring a multigraph, and repeat labels, so nodes go by id at first.
    undeclared = re.sub(r"\bmultigraph\s+\d", "", text)
    declared = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", undeclared)
    return by_label(nx.parse_gml(declared, label="id"))


def read_matrix_market(text: str) -> nx.Graph:
    from scipy.io import mminfo, mmread

    text = text.strip() + "\n"
    rows, columns, entries, layout, _, symmetry = mminfo(io.StringIO(text))
    if rows != columns:
        raise ValueError(f"a matrix of {rows} rows needs as many columns, not {columns}")
    # SciPy allocates what is announced, and fills a symmetric array that ends early with zeros.
    if layout == "array" and symmetry != "general":
        entries = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
    if entries >= len(re.findall(r"^[ \t]*[^%\s]", text, re.M)):
        raise ValueError(f"it announces {entries:,} entries, and is cut short")
    _limit_nodes(rows, text)
    return _from_matrix(mmread(io.StringIO(text)))


def _limit_nodes(announced: int, text: str) -> None:
    """A few bytes can announce more nodes than memory holds."""
    if announced > max(MAX_AGENTS, 2 * text.count("\n")):
        raise ValueError(f"its {announced:,} nodes are above the limit of {MAX_AGENTS:,} agents")


def _from_matrix(entries: object) -> nx.DiGraph:
    matrix = sparse.coo_array(entries)
    matrix.eliminate_zeros()
    if matrix.nnz > MAX_EDGES:
        raise ValueError(f"it has more than the limit of {MAX_EDGES:,} edges")
    if np.isnan(matrix.data).any():
        raise ValueError("an entry is NaN; write 0 where there is no edge")
    graph = nx.from_scipy_sparse_array(matrix, create_using=nx.MultiDiGraph)
    note(graph, ROWS_SEND)
    return graph


def read_pajek(text: str) -> nx.Graph:
    """Section by section: networkx takes every heading after the first `*Arcs` or `*Edges` for an edge."""
    graph, vertices = nx.MultiDiGraph(), set[str]()
    uncommented = re.sub(r"^[ \t]*%.*", "", text, flags=re.M)
    for section in re.split(r"^[ \t]*\*", uncommented, flags=re.M)[1:]:
        heading, _, body = section.partition("\n")
        kind, *words = heading.lower().split()
        if kind == "vertices" and not vertices:
            _limit_nodes(int(words[0]), text)
            labels = {row.cells[0]: row.cells[:2][-1] for row in split_rows(body, " ")}
            if len(labels) < int(words[0]):
                labels = {str(number): str(number) for number in range(1, int(words[0]) + 1)} | labels
            graph.add_nodes_from((number, {"label": label}) for number, label in labels.items())
            vertices = set(labels)
        elif kind != "network":
            part = _pajek_edges(kind, [line for line in body.split("\n") if line.strip()], len(vertices))
            graph.add_edges_from(part.to_directed().edges(data=True))
            note(graph, *notes_of(part), *([] if part.is_directed() or not part else [BOTH_WAYS]))
    if unknown := set(graph) - vertices:
        raise ValueError(f"an edge ends at {min(unknown)!r}, which is not among the *Vertices")
    if not graph.number_of_edges():
        raise ValueError("it has no *Arcs or *Edges; is it cut short?")
    return by_label(graph)


def _pajek_edges(kind: str, lines: list[str], size: int) -> nx.Graph:
    if kind in ("arcs", "edges"):
        if any(len(line.split()) < 2 for line in lines):
            raise ValueError(f"a line of *{kind} has only one end; is it cut short?")
        return nx.parse_pajek(["*vertices 0", f"*{kind}", *lines])
    if kind in ("arcslist", "edgeslist"):
        return nx.parse_adjlist(lines, create_using=nx.DiGraph if kind == "arcslist" else nx.Graph)
    if kind == "matrix":
        if (entries := np.loadtxt(lines, ndmin=2)).shape != (size, size):
            raise ValueError(f"*Matrix needs {size} rows of {size} numbers; is it cut short?")
        return nx.relabel_nodes(_from_matrix(entries), lambda row: str(row + 1))
    raise ValueError(f"only one network can be read, without a section *{kind}")


def read_node_link(text: str) -> nx.Graph:
    try:
        data = json.loads(text, parse_float=str)  # So that the ids 1.1 and 1.10 stay apart.
    except json.JSONDecodeError as error:
        raise ValueError(f"the JSON is broken or cut short: {error}") from error
    edges = data.get("edges", data.get("links")) if isinstance(data, dict) else None
    if not isinstance(edges, list) or not isinstance(data.get("nodes"), list):
        raise ValueError("it needs the lists `nodes` and `edges` (or `links`), as from nx.node_link_data")
    if not all(isinstance(edge, dict) and edge.keys() >= {"source", "target"} for edge in edges):
        raise ValueError("each edge needs a `source` and a `target`")
    if not isinstance(directed := data.get("directed", False), int):
        raise ValueError(f"`directed` must be true or false, not {directed!r}")
    nodes = [node if isinstance(node, dict) else {"id": node} for node in data["nodes"]]
    # networkx has changed its name for the list of edges.
    graph = nx.node_link_graph({"nodes": nodes, "edges": edges, "links": edges}, directed=directed)
    if len(graph) < len(nodes):
        raise ValueError("two of its `nodes` have the same id")
    if len(graph) > len(nodes):
        raise ValueError(f"an edge ends at {list(graph)[-1]!r}, which is not the id of any of its `nodes`")
    return graph
