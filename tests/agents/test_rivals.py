"""The toy problem is f_i(x) = h_i (x - a_i)²/2 with h = (1, 2, 3, 4) and a = (1, 2, 3, 10); its optimum is
5.4."""

import numpy as np
import pytest
from support import FIVE, SMALL, invoke, plan_of, rounds_of, trace_bytes

import ldpnet

ROOTS = np.sqrt([1, 2, 3, 4])
TOY = {
    "data": [
        (np.array([[root]]), np.array([root * a])) for root, a in zip(ROOTS, [1, 2, 3, 10], strict=True)
    ],
    "model": {"kind": "least_squares", "intercept": False},
    "mechanism": "none",
}
DIRECTED = {"edges": [[0, 1], [1, 2], [2, 3], [3, 0], [0, 2]]}
RING = {"kind": "ring", "agents": 4, "directed": False}
STAR = {"kind": "star", "agents": 4}


def state_after(rounds, topology, **algorithm):
    *_, (group, _) = rounds_of(
        plan_of(topology=topology, algorithm=algorithm, rounds=rounds, **TOY).agents, rounds
    )
    return {name: value[:, 0] for name, value in group.state.items()}


def test_push_pull_reference_values():
    first = state_after(2, DIRECTED, kind="push_pull", step=0.02)["theta"]
    assert first == pytest.approx([0.41, 0.05, 0.093333, 0.49], abs=1e-6)
    assert state_after(1001, DIRECTED, kind="push_pull", step=0.02)["theta"] == pytest.approx(5.4, abs=1e-12)


def test_push_sum_reference_values():
    state = state_after(10_000, DIRECTED, kind="push_sum", step={"initial": 0.1, "decay": 1, "offset": 10})
    assert state["theta"] == pytest.approx(5.4, abs=2e-3)
    assert state["w"] == pytest.approx(np.array([12, 8, 16, 16]) / 13)


@pytest.mark.parametrize(("rounds", "value"), [(1, 3.259885), (10, 4.744479), (60, 4.744522)])
def test_fedavg_reference_values(rounds, value):
    assert state_after(rounds, STAR, kind="fedavg", step=0.05, local_steps=10)["theta"][0] == pytest.approx(
        value, abs=1e-6
    )


@pytest.mark.parametrize(
    ("kind", "topology"),
    [
        ("dsgd", RING | {"directed": True}),
        ("dsgd", DIRECTED | {"directed": False}),
        ("choco", RING),
        ("weakening", RING),
    ],
)
def test_gossip_methods_reach_the_optimum(kind, topology):
    more = {"coupling": {"decay": 0.2, "offset": 10}} if kind == "weakening" else {}
    theta = state_after(6000, topology, kind=kind, step={"initial": 0.1, "decay": 1, "offset": 5}, **more)[
        "theta"
    ]
    assert theta == pytest.approx(5.4, abs=0.03)


def test_choco_agrees_exactly_with_one_coordinate_of_ten():
    rows = np.random.default_rng(0).normal(size=(4, 1, 10))
    algorithm = {"kind": "choco", "consensus_step": 0.1}
    result = ldpnet.run(
        graph=RING,
        data=list(rows),
        model="mean",
        algorithm=algorithm,
        step=lambda t: float(t == 0),
        mechanism={"kind": "top_k", "k": 1},
        rounds=2000,
        engine="inline",
        monitor={"evaluations": 1},
    )
    assert np.abs(result.theta - rows.mean(axis=0)).max() < 1e-10


@pytest.mark.parametrize(
    ("kind", "needs"), [("dsgd", "a balanced graph"), ("choco", "0→1 has no way back"), ("fedavg", "a star")]
)
def test_an_algorithm_says_what_graph_it_needs(kind, needs):
    with pytest.raises(ldpnet.InputError, match=needs):
        ldpnet.check(SMALL, algorithm=kind)


BOTH_WAYS = {"edges": FIVE, "directed": False}
PAIRINGS = [
    ("push_pull", {"edges": FIVE}, {"kind": "rounding", "grid": 0.01}, False),
    ("push_sum", {"edges": FIVE}, {"kind": "hybrid", "target_delta": 0.5}, True),
    ("dsgd", BOTH_WAYS, {"kind": "ternary"}, True),
    ("weakening", BOTH_WAYS, {"kind": "laplace"}, True),
    ("choco", BOTH_WAYS, {"kind": "rand_k"}, False),
    ("fedavg", STAR, {"kind": "gaussian"}, True),
    ("alone", {"edges": FIVE}, {"kind": "none"}, True),
]


@pytest.mark.parametrize(("kind", "graph", "mechanism", "covered"), PAIRINGS, ids=[p[0] for p in PAIRINGS])
def test_every_algorithm_runs_on_both_engines_and_replays(tmp_path, kind, graph, mechanism, covered):
    config = SMALL | {"topology": graph, "algorithm": {"kind": kind, "step": 0.01}, "mechanism": mechanism}
    config |= {"rounds": 12, "data": SMALL["data"] | {"dimension": 20}, "wire": "packed"}
    for engine in ("inline", "processes"):
        result = ldpnet.run(config, out=tmp_path / engine, engine=engine)
        assert (result.delta < 1).all() == covered
    assert trace_bytes(tmp_path / "inline") == trace_bytes(tmp_path / "processes")
    verdict = ldpnet.verify(tmp_path / "processes")
    assert (verdict.ok, verdict.rounds, verdict.notes) == (True, 12, [])
    assert "round 12/12" in invoke("replay", tmp_path / "processes/trace").stdout


def test_fedchain_reference_value():
    chain = {"kind": "fedchain", "switch": 10, "local_steps": 10, "local_step": 0.05, "step": 0.2}
    assert state_after(21, STAR, **chain)["theta"][0] == pytest.approx(5.399360, abs=1e-6)


def test_selection_goes_back_to_the_start_if_the_first_phase_did_harm():
    chain = {
        "kind": "fedchain",
        "switch": 2,
        "local_steps": 3,
        "local_step": 1.0,
        "step": 0.2,
        "allow_unstable": True,
    }
    assert state_after(4, STAR, **chain)["theta"][0] == pytest.approx(0.2 * 13.5)


def test_heterogeneity_is_measured_where_the_run_goes():
    chain = {"kind": "fedchain", "switch": 10, "step": 0.2, "local_step": 0.05}
    result = ldpnet.run(graph=STAR, algorithm=chain, rounds=60, engine="inline", **TOY)
    assert result.metrics["heterogeneity"][-1] == pytest.approx([4.4**2, 6.8**2, 7.2**2, 18.4**2])
    assert result.summary["heterogeneity"] == pytest.approx(26.5**2)


def test_phases_run_on_both_engines_and_delta_covers_both_or_neither(tmp_path):
    chain = {
        "kind": "phases",
        "switch": 5,
        "first": {"kind": "fedavg", "step": 0.1},
        "then": {"kind": "tracking", "step": 0.05},
    }
    config = SMALL | {"topology": STAR, "algorithm": chain, "mechanism": "gaussian", "rounds": 12}
    for engine in ("inline", "processes"):
        result = ldpnet.run(config, out=tmp_path / engine, engine=engine)
    assert trace_bytes(tmp_path / "inline") == trace_bytes(tmp_path / "processes")
    assert ldpnet.verify(result.folder).rounds == 12
    assert result.delta == pytest.approx(ldpnet.run(config, algorithm={"step": 0.1}, engine="inline").delta)
    assert (
        "reveals each agent's loss"
        in ldpnet.check(config, algorithm=chain | {"select": True})["agents"][1]["delta_reason"]
    )
