"""Graphs from Python."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import SMALL, plan_of

from ldpnet import InputError

EDGES = [(0, 1), (1, 2), (2, 3), (3, 0), (1, 3)]
GRAPH = nx.DiGraph(EDGES)
MATRIX = nx.to_numpy_array(GRAPH)


def network_of(graph, **arguments):
    return plan_of(SMALL, graph=graph, step=0.01, **arguments).network


def weighted(weights, kind=nx.DiGraph):
    return kind([(*edge, {"weight": weight}) for edge, weight in zip(EDGES, weights, strict=True)])


FORMS = {
    "multigraph": nx.MultiDiGraph(EDGES + EDGES),
    "numpy nodes": nx.DiGraph(list(map(tuple, np.array(EDGES)))),
    "edges with data": list(GRAPH.edges(data=True)),
    "tuple of edges": tuple(EDGES),
    "array of edges": np.array(EDGES, dtype=float),
    "matrix": MATRIX,
    "flags": MATRIX > 0,
    "sparse with a stored zero": sparse.coo_array(([1] * 5 + [0], np.array([*EDGES, (0, 2)]).T)),
    "pair of matrices": (MATRIX, sparse.csr_matrix(MATRIX)),
    "adjacency frame": nx.to_pandas_adjacency(GRAPH)[[2, 0, 3, 1]],
    "edge frame": nx.to_pandas_edgelist(weighted([3, 1, 4, 1, 5]))[["weight", "target", "source"]],
    "two columns": pd.DataFrame(EDGES, columns=["u", "v"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_network(form):
    network = network_of(FORMS[form])
    assert (network.names, network.edges) == ([0, 1, 2, 3], sorted(EDGES))
    assert network.r == pytest.approx([1 / 2, 1 / 2, 1 / 2, 2 / 3])


@pytest.mark.parametrize(
    "graph",
    [
        weighted([2, 3, 1, 1, 7]),
        weighted([0.5] * 5),
        weighted([0.1, 0.1, 0.1, 0.1, float("nan")]),
        weighted(["far"] * 5),
        nx.MultiDiGraph([*weighted([0.1] * 5).edges(data=True), (0, 1, {"weight": 0.2})]),
    ],
)
def test_weights_that_cannot_mix_are_dropped_with_a_warning(graph):
    with pytest.warns(UserWarning, match="weights are ignored"):
        assert network_of(graph) == network_of(GRAPH)


def test_mixing_weights_are_kept_without_a_warning():
    graph = weighted([0.1, 0.2, 0.3, np.float32(0.5), 0.15])
    graph.add_edge(0, 0, weight=1)
    with warnings.catch_warnings(action="error"):
        network = network_of(graph)
    assert network.theta.toarray().T.tolist() == (nx.to_numpy_array(graph) - np.diag([1, 0, 0, 0])).tolist()


def test_each_of_a_pair_is_summed_on_its_own_side():
    theta = weighted([0.6, 0.6, 0.1, 0.6, 0.6])  # 1.2 out of agent 1, but at most 0.7 into any.
    assert network_of((theta, GRAPH)).r == pytest.approx([0.6, 0.6, 0.6, 0.7])


def test_a_one_way_matrix_is_said_to_send_by_rows():
    with pytest.warns(UserWarning, match="rows send"):
        assert network_of(MATRIX / 4).r.tolist() == [0.25, 0.25, 0.25, 0.5]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ([(0, 1, 3), (1, 0, 2)], "between 0 and 1"),
        ([((0, 1), "(0, 1)"), ("(0, 1)", (0, 1))], "same name"),
        (nx.Graph([(1, "1")]), "same name"),
        (nx.cycle_graph(3).edges, "graph itself"),
        (np.ones((4, 5)), "no square matrix"),
        (np.ones(4), "rows and columns"),
        (-MATRIX, "negative"),
        (np.array([[0, 1, 0.2], [1, 2, 0.2], [2, 0, 0.2]]), "edges or a matrix"),
        (pd.DataFrame({"from": [0, 1, 2], "to": [1, 0, None]}), "lacks"),
        (pd.DataFrame({"from": [1.1, 1.2, 1.3], "to": [1.2, 1.3, 1.1]}), "names as text"),
    ],
)
def test_doubtful_graphs_are_refused(graph, message):
    with pytest.raises(InputError, match=message):
        network_of(graph)


@pytest.mark.parametrize("side", [2, np.arange(2)], ids=["int", "numpy"])
def test_nodes_name_agents_in_every_setting(side):
    grid = nx.grid_2d_graph(side, side)
    a, b, c, _ = map(str, grid)
    config = plan_of(
        SMALL | {"byzantine": {"agents": [(1, 0)], "behaviour": "duplicate", "copies": (0, 0)}},
        graph=grid,
        data={(row, column): np.full((5, 2), 0.5) for row in (0, 1) for column in (0, 1)},
        faults={
            "links": [{"edge": ((0, 0), (0, 1)), "loss": 0.5}],
            "outages": [{"stop": 2, "edges": [((0, 1), (0, 0))], "partition": [(1, 0)], "agents": ((0, 1),)}],
        },
        settings={"faults.stragglers": {(0, 1): 0.25, "default": 0}, "algorithm.eigenvector": "none"},
    ).config
    outage = config.faults.outages[0]
    assert (outage.edges, outage.partition, outage.agents) == ([[b, a]], [c], [b])
    assert (config.faults.links[0].edge, config.faults.stragglers[b]) == ([a, b], 0.25)
    assert (config.byzantine.agents, config.byzantine.copies) == ([c], a)


def test_edges_between_mixed_nodes():
    edges = [((0, 0), "hub"), ("hub", np.int64(3)), (3, frozenset([1])), (frozenset([1]), (0, 0))]
    names = ["(0, 0)", "hub", 3, "frozenset({1})"]
    assert network_of(edges).names == network_of({"edges": edges}).names == names
