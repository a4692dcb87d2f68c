"""Where to draw each agent. A graph that does not lie flat goes on a circle, where no agent hides another."""

import networkx as nx
import numpy as np
from scipy.spatial.distance import pdist, squareform

from ldpnet.arrays import Floats, Ints

MOST_PLACED = 128
MOST_LINKS_DRAWN = 800
# The share of the squared distances in hops that a drawing may get wrong. A lattice has 0.01.
MOST_STRESS = 0.045
# Between two agents, in a drawing of width 2.
NEAREST = 0.07


def is_legible(agents: int, links: Ints) -> bool:
    """Whether lines between agents show more than a matrix."""
    return agents <= MOST_PLACED and 0 < len(links) <= MOST_LINKS_DRAWN


def layout(agents: int, links: Ints) -> Floats:
    """[agent, (x, y)] from -1 to 1, with y downwards."""
    graph = nx.empty_graph(agents)
    graph.add_edges_from(links.tolist())
    hubs = [agent for agent, degree in graph.degree if degree == agents - 1]
    if agents > 3 and len(hubs) == 1 and graph.number_of_edges() == agents - 1:
        return _circle(agents, [agent for agent in graph if agent != hubs[0]])
    is_numbered_ring = all(graph.has_edge(agent, (agent + 1) % agents) for agent in graph)
    if is_numbered_ring or not nx.is_connected(graph):
        return _circle(agents, list(graph))
    places = _upright(graph, np.array(list(nx.kamada_kawai_layout(graph).values())))
    return places if _lies_flat(graph, places) else _circle(agents, _neighbours_together(graph))


def _circle(agents: int, order: list[int]) -> Floats:
    """Clockwise from the top. Whoever is left out is at the centre."""
    places, angles = np.zeros((agents, 2)), 2 * np.pi * np.arange(len(order)) / len(order)
    places[order] = np.column_stack([np.sin(angles), -np.cos(angles)])
    return places


def _lies_flat(graph: nx.Graph, places: Floats) -> bool:
    hops = squareform(nx.floyd_warshall_numpy(graph), checks=False)
    stretch = pdist(places) / hops
    stress = 1 - stretch.mean() ** 2 / (stretch**2).mean()
    return bool(stress < MOST_STRESS and pdist(places).min() > NEAREST)


def _upright(graph: nx.Graph, places: Floats) -> Floats:
    """Turned so that the links run as level or plumb as they can, as those of a lattice should."""
    points, ends = places @ [1, 1j], np.array(graph.edges)
    points *= np.exp(-1j * np.angle(((points[ends[:, 0]] - points[ends[:, 1]]) ** 4).sum()) / 4)
    turned = np.column_stack([points.real, points.imag])
    turned -= (turned.max(axis=0) + turned.min(axis=0)) / 2
    turned *= np.where(turned[0] > 0, -1, 1)  # The first agent goes to the upper left.
    return np.asarray(turned / np.abs(turned).max())


def _neighbours_together(graph: nx.Graph) -> list[int]:
    """By the angle in the plane of the graph's two smoothest modes, which keeps chords short."""
    modes = np.linalg.eigh(nx.normalized_laplacian_matrix(graph).toarray())[1]
    order: list[int] = np.argsort(np.arctan2(modes[:, 2], modes[:, 1]), kind="stable").tolist()
    return order
