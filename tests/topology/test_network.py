import networkx as nx
import numpy as np
import pytest
from support import FIVE, SMALL, plan_of

from ldpnet import InputError
from ldpnet.topology.gains import gain_table
from ldpnet.topology.network import build_network


def network(theta, psi=None):
    return build_network(nx.DiGraph(theta), nx.DiGraph(psi or theta))


def test_five_agent_graph_has_the_reference_weights():
    five = network(FIVE)
    assert five.r == pytest.approx([1 / 2, 1 / 2, 2 / 3, 2 / 3, 1 / 2])
    assert five.c == pytest.approx([3 / 4, 1 / 2, 1 / 2, 1 / 2, 1 / 2])
    assert five.left_eigenvector == pytest.approx(np.array([40, 10, 15, 30, 40]) / 27)
    assert gain_table(five, "online")[-1] == pytest.approx(27 / np.array([40, 10, 15, 30, 40]))


def test_spectral_gap_of_a_directed_ring():
    assert network([(i, (i + 1) % 8) for i in range(8)]).spectral_gap == pytest.approx(1 - np.cos(np.pi / 8))


@pytest.mark.parametrize("kind", ["online", "exact"])
def test_agents_that_are_no_root_get_no_gain(kind):
    tree = network([(0, 1), (1, 2)], [(2, 1), (1, 0)])
    assert tree.roots == [0]
    assert gain_table(tree, kind)[-1] == pytest.approx([1 / 3, 0, 0])


def test_missing_root_names_those_cut_off():
    with pytest.raises(InputError, match=r"no common root.*its θ: source\..*ψ: sink\."):
        network([("a", "b"), ("b", "a"), ("source", "a"), ("b", "sink")])


@pytest.mark.parametrize(
    ("topology", "agents", "edges"),
    [
        ({"kind": "ring", "agents": 6}, 6, 6),
        ({"kind": "ring", "agents": 6, "directed": False}, 6, 12),
        ({"kind": "ring_with_chords", "agents": 6, "chords": 24}, 6, 30),
        ({"kind": "star", "agents": 6}, 6, 10),
        ({"kind": "complete", "agents": 4}, 4, 12),
        ({"kind": "grid", "agents": 6}, 6, 14),
        ({"kind": "grid", "rows": 3, "columns": 3}, 9, 24),
        ({"kind": "exponential", "agents": 8}, 8, 24),
        ({"kind": "random", "agents": 9, "probability": 0}, 9, 9),
    ],
)
def test_generated_graphs(topology, agents, edges):
    built = plan_of(SMALL, graph=topology, settings={"algorithm.eigenvector": "none"}).network
    assert (built.size, built.theta.nnz, len(built.roots)) == (agents, edges, agents)


def test_own_weights_are_used_and_checked():
    built = plan_of(SMALL, graph=[["a", "b", 0.2], ["b", "a", 0.7]]).network
    assert (built.r.tolist(), built.c.tolist()) == ([0.7, 0.2], [0.2, 0.7])
    with pytest.raises(InputError, match=r"into agent 0 sum to 1\.2"):
        plan_of(SMALL, graph=[[1, 0, 0.6], [2, 0, 0.6], [0, 1, 0.1], [0, 2, 0.1]])
    with pytest.raises(InputError, match="has no weight"):
        plan_of(SMALL, graph=[[0, 1, 0.5], [1, 0]])
