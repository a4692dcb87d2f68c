"""Graphs and agents' names from Python, as settings."""

from numbers import Integral
from typing import Any

import networkx as nx

from ldpnet.arrays import AgentName
from ldpnet.errors import InputError


def agent_name(node: object) -> AgentName:
    return int(node) if isinstance(node, Integral) else str(node)


def graph_settings(graph: Any) -> Any:
    if isinstance(graph, tuple) and len(graph) == 2 and all(isinstance(g, nx.Graph) for g in graph):
        return {"theta": graph_settings(graph[0]), "psi": graph_settings(graph[1])}
    if not isinstance(graph, nx.Graph):
        return {"edges": graph} if isinstance(graph, list) else graph
    if len({str(node) for node in graph}) < len(graph):
        raise InputError("graph: two nodes have the same name when written as text")
    arcs = graph.to_directed().edges(data="weight")
    edges = [[agent_name(a), agent_name(b), *([] if weight is None else [weight])] for a, b, weight in arcs]
    return {"edges": edges, "agents": [agent_name(node) for node in graph]}
