import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import FIVE, invoke, write_config

from ldpnet.agents.group import Group
from ldpnet.agents.plan import AgentPlan

SHARP = {
    "rounds": 100,
    "topology": {"edges": FIVE},
    "data": {"name": "sensors", "stream": {"per_round": 100}},
    "model": "mean",
    "algorithm": {"step": {"initial": 0.2, "decay": 0.7}, "eigenvector": "exact", "gradient_at": "broadcast"},
    "mechanism": {"kind": "smooth", "grid": {"initial": 0.182, "decay": 0.6}},
}
SHARD = {"records": 30, "features": 3, "bound": 1}
CLIPPED = {"kind": "logistic", "clip": 0.2}
BATCHES = {"step": 0.1, "gradient": "batch", "gradient_at": "broadcast"}
STAR = {"kind": "star", "agents": 3}
NOISE = {"kind": "gaussian", "target_delta": 0.3}


def audited(tmp_path, config, *options):
    result = invoke("audit", write_config(tmp_path, config), "--json", *options)
    return result.exit_code, json.loads(result.stdout)["agents"]


def test_the_tight_certificate_is_close_above_the_estimate(tmp_path):
    status, agents = audited(tmp_path, SHARP, "--runs", 5000)
    assert status == 0
    assert all(0 < a["lower"] < a["estimate"] < a["delta"] < 2.5 * a["estimate"] for a in agents)


@pytest.mark.parametrize(
    ("changes", "slack"),
    [
        ({"mechanism": {"target_delta": 0.9}, "algorithm": {"step": 0.1}}, 100),
        (
            {
                "mechanism": {"kind": "smooth", "budget": 0.3, "grid": 0.06},
                "algorithm": SHARP["algorithm"] | {"step": 0.1, "eigenvector": "none"},
            },
            3,
        ),
        ({"mechanism": NOISE}, 1.1),
        ({"mechanism": NOISE | {"protect": "messages"}}, 1.6),
        ({"mechanism": NOISE | {"kind": "laplace"}}, 15),
        ({"mechanism": NOISE | {"kind": "ternary"}, "algorithm": BATCHES}, 30),
        ({"mechanism": NOISE | {"kind": "duchi"}}, 1.1),
        ({"mechanism": NOISE | {"kind": "staircase"}, "algorithm": BATCHES}, 1.2),
        (
            {
                "mechanism": NOISE,
                "topology": STAR,
                "algorithm": {"kind": "fedavg", "step": 0.1, "local_steps": 3},
            },
            1.1,
        ),
        (
            {
                "mechanism": NOISE | {"kind": "smooth"},
                "topology": STAR,
                "algorithm": BATCHES | {"kind": "dsgd"},
            },
            5,
        ),
        (
            {
                "mechanism": NOISE | {"protect": "messages"},
                "topology": STAR,
                "algorithm": {"kind": "weakening", "step": 0.01},
            },
            2,
        ),
        ({"data": SHARD | {"records_per_person": 2}, "model": CLIPPED, "mechanism": NOISE}, 1.1),
        (
            {
                "data": SHARD | {"stream": {"mode": "poisson", "rate": 0.2}},
                "model": CLIPPED,
                "algorithm": BATCHES,
                "mechanism": NOISE,
            },
            2,
        ),
        (
            {
                "data": SHARD | {"stream": {"mode": "resample", "per_round": 5}},
                "model": CLIPPED | {"kind": "softmax"},
                "algorithm": BATCHES,
                "mechanism": {"kind": "smooth", "target_delta": 0.4},
            },
            3,
        ),
    ],
)
def test_no_mechanism_crosses(tmp_path, changes, slack):
    status, agents = audited(tmp_path, SHARP | {"rounds": 30} | changes, "--runs", 3000)
    assert status == 0
    assert all(agent["delta"] < slack * agent["estimate"] for agent in agents)


def test_the_points_lie_just_under_the_gaussian_curve(tmp_path):
    """The best attacker has Φ(Φ⁻¹(FPR) + μ) true positives, where δ = 2Φ(μ/2) - 1."""
    config = write_config(tmp_path, SHARP | {"rounds": 5, "mechanism": NOISE})
    found = json.loads(invoke("audit", config, "--json", "--runs", 20_000).stdout)
    mu = 2 * stats.norm.ppf(0.65)
    for agent in found["agents"]:
        false, true = np.array(agent["points"]).T
        best = stats.norm.cdf(stats.norm.ppf(false) + mu)
        assert len(false) == 6
        assert (true < best).all() and (true > best - 0.08).all()
    epsilons, deltas = np.array([point for point in found["guarantee"]["points"] if point[1] > 1e-9]).T
    exact = stats.norm.cdf(mu / 2 - epsilons / mu) - np.exp(epsilons) * stats.norm.cdf(
        -mu / 2 - epsilons / mu
    )
    assert len(deltas) > 10
    assert deltas == pytest.approx(exact, rel=0.02)


def test_a_dropped_psi_term_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(AgentPlan, "discloses", lambda plan, channel: channel.name == "theta")
    status, agents = audited(tmp_path, SHARP, "--runs", 10_000)
    assert (status, agents[4]["crossed"]) == (1, True)


def test_a_fresh_draw_per_neighbour_is_caught(tmp_path, monkeypatch):
    honest, rng = Group.release, np.random.default_rng(0)

    def per_neighbour(group):
        (release,) = releases = honest(group)
        degrees = np.array([len(p.links[name].receivers) for name in ("theta", "psi") for p in group.plans])
        for neighbour in range(1, degrees.max()):
            dither = group.plans[0].mechanism.dither(rng.random((2, *release.numbers.shape)))
            again = group.encode(release.bundle, group.values(release.bundle), release.grid, dither)
            releases.append(replace(again, senders=degrees > neighbour))
        return releases

    monkeypatch.setattr(Group, "release", per_neighbour)
    status, agents = audited(tmp_path, SHARP, "--runs", 10_000)
    assert (status, [agent["crossed"] for agent in agents]) == (1, [True, False, False, False, False])


def test_nothing_to_audit_without_a_guarantee(tmp_path):
    result = invoke("audit", write_config(tmp_path, SHARP | {"mechanism": "none"}))
    assert (result.exit_code, "no mechanism" in result.stderr) == (2, True)
