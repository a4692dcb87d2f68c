"""Graphs and agents' names from Python, as settings."""

import os
import warnings
from collections.abc import Hashable, Iterator, Mapping
from numbers import Integral
from typing import Any

import networkx as nx

from ldpnet.arrays import AgentName
from ldpnet.errors import InputError
from ldpnet.planning.graph_arrays import from_array, is_array
from ldpnet.topology.graphs import FULL_WEIGHT, MAX_EDGES, is_mixing_weight

SECTIONS_WITH_NAMES = ("topology", "faults", "byzantine")
# The keys that name agents there, and how many lists deep the names are.
NAME_DEPTHS = {"copies": 0, "agents": 1, "partition": 1, "edge": 1, "edges": 2}
# The end of an edge at which weights are summed.
SUMMED_AT = {"theta": 1, "psi": 0}


def agent_name(node: object) -> AgentName:
    return int(node) if isinstance(node, Integral) else str(node)


def graph_settings(graph: Any, variables: tuple[str, ...] = ("theta", "psi")) -> Any:
    """The `topology` for the argument `graph`, which serves these `variables`."""
    if _is_pair(graph):
        return {name: graph_settings(part, (name,)) for name, part in zip(variables, graph, strict=False)}
    if isinstance(graph, os.PathLike):
        return {"file": os.fspath(graph)}
    if isinstance(graph, set | frozenset | nx.reportviews.OutEdgeView | nx.reportviews.OutEdgeDataView):
        raise InputError("graph: pass the networkx graph itself, or a list of directed edges")
    if isinstance(graph, list | tuple | Iterator):
        return {"edges": _listed_edges(list(graph))}
    if is_array(graph):
        graph = from_array(graph)
    if not isinstance(graph, nx.Graph):
        return with_agent_names({"topology": graph}, None)["topology"]
    if graph.number_of_edges() > MAX_EDGES:
        raise InputError(f"graph: it has more than the limit of {MAX_EDGES:,} edges")
    names = _names(list(graph))
    arcs = [(names[a], names[b], w) for a, b, w in graph.to_directed(as_view=True).edges(data="weight")]
    if reason := _why_not_mixing([arc for arc in arcs if arc[0] != arc[1]], variables):
        warnings.warn(
            f"graph: its weights are ignored, as they cannot be mixing weights: {reason}", stacklevel=4
        )
    edges = [[a, b, float(w)] if is_mixing_weight(w) and not reason else [a, b] for a, b, w in arcs]
    return {"edges": edges, "agents": list(names.values())}


def _is_pair(graph: Any) -> bool:
    if not isinstance(graph, tuple) or len(graph) != 2:
        return False
    return all(isinstance(part, nx.Graph) or (is_array(part) and part.ndim == 2) for part in graph)


def _names(nodes: list[Any]) -> dict[Any, AgentName]:
    names = {node: agent_name(node) for node in nodes}
    if len({str(name) for name in names.values()}) < len(names):
        raise InputError("graph: two nodes have the same name when written as text")
    return names


def _listed_edges(edges: list[Any]) -> list[Any]:
    """As in a config, but with any nodes, and with weights as `list(G.edges(data=True))` has them."""
    if not all(isinstance(edge, list | tuple) and len(edge) in (2, 3) for edge in edges):
        return edges  # Validation says which one is wrong.
    names = _names([end for edge in edges for end in edge[:2] if _is_object(end) or isinstance(end, str)])
    listed = []
    for sender, receiver, *rest in edges:
        weights = [item.get("weight") if isinstance(item, Mapping) else item for item in rest]
        ends = [names[end] if _is_object(end) else end for end in (sender, receiver)]
        listed.append(ends + [weight for weight in weights if weight is not None])
    return listed


def _why_not_mixing(arcs: list[tuple[AgentName, AgentName, Any]], variables: tuple[str, ...]) -> str | None:
    weighted = [arc for arc in arcs if arc[2] is not None]
    weights: dict[tuple[AgentName, AgentName], float] = {}
    for sender, receiver, weight in weighted:
        if not is_mixing_weight(weight):
            return f"{sender}→{receiver} has {weight}, which is not a number between 0 and 1"
        if weights.setdefault((sender, receiver), float(weight)) != float(weight):
            return f"parallel edges {sender}→{receiver} have different ones"
    for variable in variables:
        totals: dict[AgentName, float] = {}
        for ends, weight in weights.items():
            agent = ends[SUMMED_AT[variable]]
            totals[agent] = totals.get(agent, 0) + weight
            if totals[agent] >= FULL_WEIGHT:
                return f"those {'into' if variable == 'theta' else 'out of'} {agent} sum to 1 or more"
    return None


def _is_object(node: Any) -> bool:
    """Whether it is a node that a config cannot hold as it is, such as a tuple."""
    if node is None or isinstance(node, str | Integral | float) or not isinstance(node, Hashable):
        return False
    return not isinstance(node, tuple) or all(isinstance(item, Hashable) for item in node)


def with_agent_names(settings: Mapping[str, Any], graph: Any) -> dict[str, Any]:
    """The settings, with its name for each node that stands for an agent. Keys may be dotted."""
    graphs = graph if _is_pair(graph) else [graph]
    # (0, 1) is also the node (np.int64(0), np.int64(1)), which prints otherwise.
    known = {node: agent_name(node) for part in graphs if isinstance(part, nx.Graph) for node in part}

    def named(value: Any, depth: int) -> Any:
        if depth and isinstance(value, list | tuple):
            return [named(item, depth - 1) for item in value]
        if not depth and _is_object(value):
            return known.get(value, agent_name(value))
        if not depth and isinstance(value, float):
            return known.get(value, value)
        return value

    def walk(value: Any, path: list[str]) -> Any:
        if isinstance(value, dict):
            return {named(key, 0): walk(item, [*path, *str(key).split(".")]) for key, item in value.items()}
        if path[0] not in SECTIONS_WITH_NAMES:
            return value
        if path[-1] in NAME_DEPTHS:
            return named(value, NAME_DEPTHS[path[-1]])
        return [walk(item, path) for item in value] if isinstance(value, list) else value

    return dict(walk(dict(settings), []))
