"""A graph from the user's file."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import networkx as nx
import numpy as np

from ldpnet.errors import InputError, SettingError
from ldpnet.files.cells import tidy
from ldpnet.files.opening import Content, read_content
from ldpnet.topology.graph_tables import read_graph_table
from ldpnet.topology.graphs import MAX_EDGES, GivenGraph

MAX_BYTES = 256 << 20
SUFFIXES = {".graphml": "graphml", ".gml": "gml", ".dot": "dot", ".gv": "dot", ".mtx": "mtx"}
SIGNATURES = {
    "graphml": r"<graphml",
    "mtx": r"\A%%MatrixMarket",
    "gml": r"^\s*graph\s*\[",
    "dot": r"^\s*(strict\s+)?(di)?graph\b[^\n\[]*\s*\{",
}


@dataclass(frozen=True, kw_only=True)
class GraphFile(GivenGraph):
    """An edge list, adjacency matrix, GraphML, GML, DOT or Matrix Market file; see [graphs](graphs.md).

    The file's edge weights are ignored unless `weights` makes them the mixing weights.
    """

    file: Path
    format: Literal["edges", "matrix", "graphml", "gml", "dot", "mtx"] | None = None
    header: bool | None = None
    encoding: str | None = None
    weights: bool = False

    def build(self, rng: np.random.Generator) -> nx.DiGraph:
        try:
            graph = self._simple(self._read(read_content(self.file, MAX_BYTES)))
        except InputError as error:
            raise SettingError("file", str(error)) from None
        return self.shaped(graph)

    def _read(self, content: Content) -> nx.Graph:
        kind = self.format or SUFFIXES.get(content.suffix)
        text = "" if kind == "graphml" else content.text(self.encoding)
        signed = (name for name, sign in SIGNATURES.items() if re.search(sign, text[:4096], re.M | re.I))
        kind = kind or next(signed, None)
        if kind is None or kind in ("edges", "matrix"):
            return read_graph_table(self.file, text, kind, self.header)
        try:
            if kind == "graphml":
                return nx.read_graphml(io.BytesIO(content.raw), force_multigraph=True)
            return {"gml": _gml, "dot": _dot, "mtx": _matrix_market}[kind](text)
        except Exception as error:  # Each library has its own errors for a broken file.
            raise InputError(f"cannot read {self.file} as {kind}: {' '.join(str(error).split())}") from error

    def _simple(self, source: nx.Graph) -> nx.DiGraph:
        """Named nodes, and each edge once. An undirected edge goes both ways."""
        if source.number_of_edges() > MAX_EDGES:
            raise InputError(f"{self.file} has more than the limit of {MAX_EDGES:,} edges")
        texts = {node: tidy(str(node)) for node in source}
        numbered = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts.values())
        names = {node: int(text) if numbered else text for node, text in texts.items()}
        graph, loops, repeats, weighted = nx.DiGraph(), 0, 0, False
        graph.add_nodes_from(names.values())
        for a, b, weight in source.edges(data="weight"):
            ends = names[a], names[b]
            weighted |= weight not in (None, 1)
            if ends[0] == ends[1]:
                loops += 1
                continue
            data = {"weight": self._weight(ends, weight)} if self.weights else {}
            if graph.has_edge(*ends) and graph.edges[ends] != data:
                raise InputError(
                    f"{self.file} has the edge {ends[0]}→{ends[1]} twice, with different weights"
                )
            repeats += graph.has_edge(*ends)
            graph.add_edges_from([ends] if source.is_directed() else [ends, ends[::-1]], **data)
        graph.graph["notes"] = [
            *source.graph.get("reading notes", []),
            *["undirected, so edges go both ways"] * (not source.is_directed()),
            *[f"left out {loops:,} self-loops"] * bool(loops),
            *[f"merged {repeats:,} repeated edges"] * bool(repeats),
            *["ignored the file's weights"] * (weighted and not self.weights),
        ]
        return graph

    def _weight(self, ends: tuple[Any, Any], weight: Any) -> float:
        if not isinstance(weight, int | float) or not 0 < weight < 1:
            raise InputError(
                f"{self.file}: the edge {ends[0]}→{ends[1]} has weight "
                f"{weight!r}; a mixing weight is between 0 and 1"
            )
        return float(weight)


def _gml(text: str) -> nx.Graph:
    # Real files repeat edges without declaring a multigraph, and repeat labels, so nodes go by id at first.
    declared = re.sub(
        r"\bgraph\s*\[", "graph [ multigraph 1 ", re.sub(r"\bmultigraph\s+\d", "", text), count=1
    )
    graph = nx.parse_gml(declared, label="id")
    labels = dict(graph.nodes(data="label"))
    distinct = None not in labels.values() and len({tidy(str(label)) for label in labels.values()}) == len(
        graph
    )
    return nx.relabel_nodes(graph, labels) if distinct else graph


def _matrix_market(text: str) -> nx.Graph:
    from scipy.io import mmread

    entries = mmread(io.StringIO(text))
    return (
        nx.DiGraph(entries)
        if isinstance(entries, np.ndarray)
        else nx.from_scipy_sparse_array(entries, create_using=nx.DiGraph)
    )


def _dot(text: str) -> nx.Graph:
    """networkx's own conversion skips subgraphs, and takes ports for part of a name."""
    from pydot import dot_parser

    root = dot_parser.GraphParser.parser.parse_string(text, parse_all=True)[0].obj_dict
    graph = nx.MultiDiGraph() if root["type"] == "digraph" else nx.MultiGraph()

    def nodes_of(end: Any) -> list[str]:
        if not isinstance(end, str):
            return walk(end)
        quoted = re.match(r'"((?:[^"\\]|\\.)*)"', end)
        return [quoted[1].replace('\\"', '"') if quoted else end.partition(":")[0]]

    def walk(part: Any) -> list[str]:
        nodes = [n for name in part["nodes"] if name not in ("node", "edge", "graph") for n in nodes_of(name)]
        for edge in (edge for alike in part["edges"].values() for edge in alike):
            tails, heads = map(nodes_of, edge["points"])
            nodes += tails + heads
            settings = {key: str(value).strip('"') for key, value in edge["attributes"].items()}
            data = {"weight": float(settings["weight"])} if "weight" in settings else {}
            pairs = [(tail, head) for tail in tails for head in heads]
            graph.add_edges_from(pairs, **data)
            if graph.is_directed() and settings.get("dir") in ("both", "none"):
                graph.add_edges_from([pair[::-1] for pair in pairs], **data)
        nodes += [node for alike in part["subgraphs"].values() for inner in alike for node in walk(inner)]
        graph.add_nodes_from(nodes)
        return list(dict.fromkeys(nodes))

    walk(root)
    return graph
