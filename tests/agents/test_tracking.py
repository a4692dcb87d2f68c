import networkx as nx
import numpy as np
import pytest
from support import FIVE, SMALL, plan_of, rounds_of

import ldpnet

TARGETS = [np.array([[float(a)]]) for a in range(1, 6)]
EXACT = {"data": TARGETS, "model": "mean", "mechanism": "none", "engine": "inline"}


def test_reference_iterates():
    algorithm = {"eigenvector": "online", "step": {"initial": 0.2, "decay": 0.7}}
    result = ldpnet.run(graph=FIVE, rounds=3, algorithm=algorithm, history=True, **EXACT)
    expected = [
        [0.04, 0.08, 0.12, 0.16, 0.2],
        [0.3072759, 0.0945519, 0.2627418, 0.3603223, 0.3763797],
        [0.588662, 0.2812968, 0.6025403, 0.9316961, 0.6039354],
    ]
    assert result.theta_history[1:, :, 0] == pytest.approx(np.array(expected), abs=1e-7)


CHAIN = nx.path_graph(5, nx.DiGraph)


@pytest.mark.parametrize("gain", ["online", "exact", "none"])
@pytest.mark.parametrize("graph", [FIVE, (CHAIN, CHAIN.reverse())], ids=["unbalanced", "rooted"])
def test_exact_optimum_although_local_optima_differ(gain, graph):
    result = ldpnet.run(
        graph=graph, rounds=1500, step=0.05, settings={"algorithm.eigenvector": gain}, **EXACT
    )
    assert result.theta == pytest.approx(np.full((5, 1), 3), abs=1e-8)


def test_quantized_run_approaches_the_exact_optimum():
    arguments = EXACT | {"mechanism": {"grid": {"initial": 0.5, "decay": 0.7}}}
    result = ldpnet.run(graph=FIVE, rounds=3000, step={"initial": 0.5, "decay": 0.75}, **arguments)
    assert result.theta == pytest.approx(np.full((5, 1), 3), abs=0.1)


def test_no_two_roundings_share_their_randomness():
    plans = plan_of(SMALL, rounds=600, settings={"data.dimension": 64, "data.stream.per_round": 1}).agents
    errors = [own.numbers - group.values(own.bundle) / own.grid for group, (own, *_) in rounds_of(plans, 600)]
    series = np.array(errors)[10:].transpose(1, 0, 2).reshape(10, -1)
    assert np.abs(np.corrcoef(series) - np.eye(10)).max() < 0.05
    for lag in (64, 64 * 256):  # One round, and one block of draws.
        assert abs(np.corrcoef(series[0, lag:], series[0, :-lag])[0, 1]) < 0.05
