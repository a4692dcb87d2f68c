"""What some algorithms need of a graph beyond a common root."""

import math

import networkx as nx

from ldpnet.arrays import AgentName
from ldpnet.errors import SettingError
from ldpnet.options import Shape

REMEDY = (
    "`directed: false` makes every edge go both ways; `tracking`, `push_pull` and `push_sum` take it as it is"
)


def fit_shape(graph: nx.DiGraph, names: list[AgentName], needs: Shape) -> int | None:
    """Refuse a graph of the wrong shape, give it doubly stochastic weights if needed, and find its hub."""
    if needs == "star":
        hub = max(graph, key=graph.degree)
        if graph.degree[hub] != graph.number_of_edges() or graph.degree[hub] != 2 * (len(graph) - 1):
            raise SettingError(
                "topology", f"this algorithm needs a star, such as {{kind: star, agents: {len(graph)}}}"
            )
        return int(hub)
    if needs not in ("balanced", "undirected"):
        return None
    one_way = next(((a, b) for a, b in graph.edges if not graph.has_edge(b, a)), None)
    if one_way and needs == "undirected":
        edge = "→".join(str(names[end]) for end in one_way)
        raise SettingError(
            "topology", f"this algorithm needs an undirected graph, but {edge} has no way back. {REMEDY}"
        )
    if all(weight is None for *_, weight in graph.edges(data="weight")):
        most = max(degree for _, degree in graph.in_degree)
        for a, b, data in graph.edges(data=True):  # Metropolis weights, or equal ones on a directed graph.
            data["weight"] = 1 / (1 + (most if one_way else max(graph.in_degree[a], graph.in_degree[b])))
    for node in graph:
        if not math.isclose(graph.in_degree(node, "weight"), graph.out_degree(node, "weight")):
            problem = f"agent {names[node]} does not receive as much as it sends"
            raise SettingError("topology", f"this algorithm needs a balanced graph, but {problem}. {REMEDY}")
    if needs == "undirected" and any(
        w != graph.edges[b, a].get("weight") for a, b, w in graph.edges(data="weight")
    ):
        raise SettingError("topology", "this algorithm needs the same weight on both ways of an edge")
    return None
