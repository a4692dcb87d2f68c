import json

import numpy as np
import pytest
from support import FIVE, SMALL, invoke, trace_bytes, write_config

import ldpnet

MECHANISMS = {
    "rounding": {},
    "tight": {"mechanism.kind": "smooth", "algorithm.gradient_at": "broadcast"},
    "gaussian": {"mechanism": {"kind": "gaussian", "noise": 0.3}},
}


@pytest.mark.parametrize("name", MECHANISMS)
def test_a_run_meets_each_agents_target_and_no_more(name):
    targets = {"mechanism.target_delta": {"default": 0.1, 3: 0.02}}
    result = ldpnet.run(SMALL, settings=MECHANISMS[name] | targets, engine="inline")
    assert (result.delta <= [0.1, 0.1, 0.1, 0.02, 0.1]).all()
    assert result.delta == pytest.approx([0.1, 0.1, 0.1, 0.02, 0.1], rel=2e-5)


@pytest.mark.parametrize("name", MECHANISMS)
def test_target_over_unlimited_rounds(name):
    targets = {"mechanism.target_delta": 0.1, "mechanism.horizon": "unlimited"}
    for agent in ldpnet.check(SMALL, settings=MECHANISMS[name] | targets)["agents"]:
        assert agent["delta"] < 0.099999 < agent["delta_unlimited"] <= 0.1


def test_target_epsilon():
    mechanism = {"protect": "gradient", "target_epsilon": 1.5, "target_delta": 1e-6}
    agent = ldpnet.check(SMALL, mechanism=mechanism)["agents"][0]
    assert (agent["epsilon_delta"], 1.4999 < agent["epsilon"] <= 1.5) == (1e-6, True)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"mechanism": {"kind": "none", "target_delta": 0.1}}, "not an option of `none`"),
        ({"mechanism.target_epsilon": 1}, "belongs to gaussian"),
        ({"mechanism.target_delta": 1}, "less than 1"),
        ({"mechanism.target_delta": 1e-200}, "cannot be met for agent 0"),
        ({"mechanism.target_delta": 0.1, "data": {"records": 9, "features": 2}}, "set model.clip"),
        ({"mechanism.budget": 0.1, "data": {"records": 9, "features": 2}}, "set model.clip"),
        (
            {"mechanism": {"target_delta": 0.1, "horizon": "unlimited", "grid": {"decay": 0.9}}},
            "shrinks too fast",
        ),
        ({"mechanism.bound": "tight"}, "needs algorithm.gradient_at: broadcast"),
        ({"mechanism": {"kind": "gaussian", "adjacency": "add_remove"}}, "needs a `poisson` stream"),
    ],
)
def test_what_cannot_be_met_is_refused(settings, reason):
    with pytest.raises(ldpnet.InputError, match=reason):
        ldpnet.check(SMALL, settings=settings)


@pytest.mark.parametrize("name", MECHANISMS)
def test_an_agent_falls_silent_just_before_its_budget(tmp_path, name):
    def free_delta(rounds):
        return ldpnet.check(SMALL, rounds=rounds, settings=MECHANISMS[name])["agents"][1]["delta"]

    budget = (free_delta(9) + free_delta(10)) / 2
    settings = MECHANISMS[name] | {"mechanism.budget": {1: budget, 4: 1e-9}}
    apart, stacked = (
        ldpnet.run(SMALL, settings=settings, out=tmp_path / e, engine=e) for e in ("processes", "inline")
    )
    agent = apart.summary["agents"][1]
    assert (agent["stops_at"], agent["rounds_released"]) == (9, 9)
    assert [agent["delta"], agent["delta_unlimited"]] == pytest.approx([free_delta(9)] * 2)
    messages = map(json.loads, invoke("replay", apart.folder, "--json", "--edge", "1:2").stdout.splitlines())
    assert [m["round"] for m in messages if m["channels"].keys() - {"z"}] == list(range(9))
    assert trace_bytes(apart.folder) == trace_bytes(stacked.folder)
    assert ldpnet.verify(apart.folder).ok
    assert "agent 1 has spent its budget" in invoke("watch", apart.folder).stdout


def test_planning_from_counts_gives_the_figures_of_real_data(tmp_path):
    common = {
        "topology": {"edges": FIVE},
        "model": {"kind": "softmax"},
        "mechanism": {"target_delta": 0.2},
        "rounds": 5,
    }
    real = ldpnet.check(common, data="digits")["agents"]
    counts = {"records": [agent["records"] for agent in real], "features": 64, "classes": 10, "bound": 1}
    assert ldpnet.check(common, data=counts)["agents"] == real
    assert (
        invoke("run", write_config(tmp_path, common | {"data": counts}), "--out", tmp_path / "o").exit_code
        == 2
    )


def test_secure_runs_differ_verify_and_keep_their_key_out_of_the_trace(tmp_path):
    first, second = (ldpnet.run(SMALL, secure=True, out=tmp_path / name) for name in "ab")
    assert not np.array_equal(first.theta, second.theta)
    assert (first.summary["simulation"], ldpnet.verify(first.folder).ok) == (False, True)
    key = first.folder / "private/secret.key"
    assert key.stat().st_mode & 0o077 == 0
    for path in first.folder.rglob("*"):
        if path.is_file() and path != key:
            assert key.read_bytes() not in path.read_bytes()
            assert key.read_bytes().hex().encode() not in path.read_bytes()


def test_wire_view_evaluates_what_was_broadcast(tmp_path):
    result = ldpnet.run(SMALL, monitor={"view": "wire", "average": 0.25}, out=tmp_path / "run")
    messages = map(json.loads, invoke("replay", result.folder, "--json", "--from", 45).stdout.splitlines())
    sent = [np.multiply(m["channels"]["theta"]["values"], m["channels"]["theta"]["grid"]) for m in messages]
    assert result.theta == pytest.approx(np.reshape(sent, (15, 5, 2)).mean(axis=0))
