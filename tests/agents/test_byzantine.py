import json

import numpy as np
import pytest
from support import SMALL, invoke, trace_bytes

import ldpnet
from ldpnet.agents.algorithms.base import Position, Round
from ldpnet.agents.algorithms.robust import Rsa

STAR = SMALL | {
    "rounds": 300,
    "topology": {"kind": "star", "agents": 9},
    "data": {"name": "sensors", "spread": 0, "stream": {"per_round": 20}},
    "mechanism": {"kind": "static", "grid": 0.01},
    "monitor": {"evaluations": 2},
}
COMPLETE = {"topology": {"kind": "complete", "agents": 9}}
SLOWING = {"step": {"initial": 0.3, "decay": 0.7}, "penalty": 0.5}


@pytest.mark.parametrize(
    ("norm", "expected"), [("l1", [0.15, 0.05]), ("l2", [0.087716, 0.040077]), ("linf", [0.025, 0.025])]
)
def test_the_server_step_reference_values(norm, expected):
    hub, heard = (
        Position(np.array([0]), 4, np.ones((1, 1)), np.ones((1, 1)), hub=0),
        np.array([[3.0, -4], [1, 2], [100, 100]]),
    )
    inputs = Round(0.1, 1.0, None, {}, np.ones_like, each={"theta": [heard]})
    state, _ = Rsa(penalty=0.5, norm=norm).update({"theta": np.zeros((1, 2))}, hub, inputs)
    assert state["theta"][0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": {"kind": "rsa", **SLOWING}},
        {"algorithm": {"kind": "rsa", "norm": "l2", **SLOWING}},
        COMPLETE | {"algorithm": {"kind": "rsa_decentralized", **SLOWING, "penalty": 0.05}},
        COMPLETE
        | {"algorithm": {"kind": "robust_sgd", "step": 0.1, "aggregate": "trimmed_mean", "tolerate": 2}},
        *(
            {"algorithm": {"kind": "fedavg", "step": 0.1, "aggregate": rule, "tolerate": 2}}
            for rule in ("median", "krum", "geometric_median")
        ),
    ],
)
def test_robust_methods_hold(changes):
    result = ldpnet.run(STAR | changes, byzantine={"agents": 2}, engine="inline")
    assert result.summary["gap"] < 0.05
    assert np.isnan(result.gap).tolist() == [False] * 7 + [True] * 2


def test_averaging_does_not():
    assert (
        ldpnet.run(
            STAR, algorithm={"kind": "fedavg", "step": 0.1}, byzantine={"agents": 2}, engine="inline"
        ).summary["gap"]
        > 1000
    )


@pytest.mark.parametrize("behaviour", ["same_value", "sign_flip", "gaussian", "duplicate"])
def test_what_a_hostile_agent_sends(tmp_path, behaviour):
    config = STAR | {
        "rounds": 9,
        "mechanism": "none",
        "algorithm": {"kind": "rsa", **SLOWING},
        "data": {"name": "sensors", "dimension": 500},
    }
    result = ldpnet.run(
        config,
        byzantine={"agents": [8], "behaviour": behaviour},
        out=tmp_path,
        engine="inline",
        monitor={"every": 1, "history": True},
    )
    last = [
        json.loads(line) for line in invoke("replay", tmp_path, "--json", "--from", 8).stdout.splitlines()
    ]
    honest, forged = (np.array(message["channels"]["theta"]["values"]) for message in last[7:])
    if behaviour == "gaussian":
        assert forged.std() == pytest.approx(1e4, rel=0.15)
    else:
        assert (
            forged
            == {"same_value": 100, "sign_flip": -4 * result.theta_history[8, 8], "duplicate": honest}[
                behaviour
            ]
        ).all()


@pytest.mark.parametrize("byzantine", [{"behaviour": "garbage"}, {"behaviour": "same_value", "scale": 9e8}])
def test_no_payload_crashes_an_honest_agent_or_changes_its_delta(tmp_path, byzantine):
    config = SMALL | {"algorithm": {"step": 0.1}, "mechanism": {"kind": "static", "grid": 1e-3}, "rounds": 30}
    config["data"] = {"name": "sensors", "bound": 1e-4}
    for engine in ("inline", "processes"):
        result = ldpnet.run(
            config, byzantine={"agents": [0], **byzantine}, out=tmp_path / engine, engine=engine
        )
    assert trace_bytes(tmp_path / "inline") == trace_bytes(tmp_path / "processes")
    assert ldpnet.verify(result.folder).ok
    assert result.summary["malformed_frames"] == 3 * 30 or byzantine["behaviour"] != "garbage"
    assert result.delta[1:] == pytest.approx(ldpnet.run(config, engine="inline").delta[1:])
    assert "Hostile agents: 0" in invoke("watch", result.folder).stdout
    assert invoke("report", result.folder).exit_code == 0


def test_a_budget_and_the_export_claim_nothing_for_a_hostile_agent():
    outlook = ldpnet.check(SMALL, byzantine={"agents": 1}, mechanism={"kind": "gaussian", "budget": 0.1})
    assert (outlook["agents"][4]["delta_unlimited"], "hostile agents 4" in outlook["caveats"][0]) == (1, True)
