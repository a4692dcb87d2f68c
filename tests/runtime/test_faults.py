import json
from itertools import groupby

import numpy as np
import pytest
from support import FIVE, SMALL, data_file, invoke, plan_of, rounds_of, trace_bytes

import ldpnet
from ldpnet.randomness import Key
from ldpnet.topology.faults import Link

PLAIN = SMALL | {"algorithm": {"step": {"initial": 0.2, "decay": 0.7}}}
EVERYTHING = {
    "loss": 0.2,
    "burst": 3,
    "jitter": 3,
    "duplicate": 0.2,
    "reorder": 0.2,
    "links": [{"edge": [0, 1], "loss": 0, "delay": 2}],
    "outages": [{"start": 10, "stop": 20, "partition": [3, 4]}, {"start": 25, "stop": 35, "agents": [2]}],
    "stragglers": {"1": 0.3},
}
SWITCHING = {"kind": "switching", "order": "random", "graphs": [{"edges": FIVE[:3]}, {"edges": FIVE[3:]}]}


def test_a_link_has_the_rates_it_was_given():
    link = Link(Key.from_seed(0, "public"), 0, 1, loss=0.3, burst=5, delay=2, jitter=3, duplicate=0.1)
    fates = [fate for block in range(100) for fate in link.fates(block)]
    bursts = [len(list(run)) for lost, run in groupby(not fate for fate in fates) if lost]
    arrived = [fate for fate in fates if fate]
    assert (sum(bursts) / len(fates), np.mean(bursts)) == pytest.approx((0.3, 5), rel=0.05)
    assert np.bincount([fate[0] for fate in arrived]) / len(arrived) == pytest.approx(
        [0, 0, *[0.25] * 4], abs=0.01
    )
    assert np.mean([len(fate) for fate in arrived]) == pytest.approx(1.1, abs=0.01)


def test_engines_agree_and_each_agent_used_the_newest_value_that_the_trace_says_it_got(tmp_path):
    config = PLAIN | {"faults": EVERYTHING, "monitor": {"every": 1, "history": True}}
    for engine in ("inline", "processes"):
        result = ldpnet.run(config, out=tmp_path / engine, engine=engine)
    assert trace_bytes(tmp_path / "inline") == trace_bytes(tmp_path / "processes")
    assert ldpnet.verify(result.folder).ok
    lines = [
        json.loads(line)
        for line in invoke("replay", result.folder / "trace", "--json", "--edge", "3:4").stdout.splitlines()
    ]
    theta, psi = result.theta_history[:, 4], result.psi_history[:, 4]
    for t in range(60):
        newest = [m["channels"]["theta"] for m in lines if min(m["delivered"][0], default=99) <= t]
        heard = np.multiply(newest[-1]["values"], newest[-1]["grid"]) if newest else 0
        assert theta[t + 1] == pytest.approx((theta[t] + heard) / 2 - (psi[t + 1] - psi[t]))
    assert result.summary["agents"][4]["lost"] == sum(not m["delivered"][0] for m in lines) > 5
    assert result.summary["agents"][2]["skipped"] == 10
    shown = invoke("watch", result.folder).stdout
    assert all(words in shown for words in ("lost", "the partition around 3, 4 begins"))


def test_lost_frames_cost_as_much_as_delivered_ones():
    clean, lossy = (ldpnet.run(PLAIN | more, engine="inline") for more in ({}, {"faults": {"loss": 0.6}}))
    assert lossy.delta.tolist() == clean.delta.tolist()


@pytest.mark.parametrize("gradient", ["history", "batch"])
def test_the_accountant_follows_the_rounds_that_an_agent_took(gradient):
    config = PLAIN | {"faults": {"stragglers": 0.5}, "algorithm": PLAIN["algorithm"] | {"gradient": gradient}}
    config["mechanism"] = PLAIN["mechanism"] | {"bound": "recursion"}
    active = [
        t
        for t, (_, releases) in enumerate(rounds_of(plan_of(config).agents, 60))
        if releases[0].senders is None or releases[0].senders[1]
    ]
    costs = []
    for batch in active if gradient == "batch" else [None]:
        psi = theta = cost = 0
        for t in active:
            cost += (psi + theta) / (2 / (t + 1) ** 0.6)
            weight = 1 / (200 * (t + 1)) if batch is None else (t == batch) / 200
            push = 0.2 / (t + 1) ** 0.7 * (8 * weight + theta)
            psi, theta = psi / 2 + push, theta / 2 + psi / 2 + push
        costs.append(cost)
    result = ldpnet.run(config, engine="inline")
    assert 15 < len(active) < 45
    assert result.metrics["delta"][-1, 1] == pytest.approx(max(costs)) == result.delta[1]
    assert result.delta_unlimited[1] == 1


@pytest.mark.parametrize("changes", [{"faults": {"loss": 0.3, "jitter": 5}}, {"topology": SWITCHING}])
def test_the_gap_keeps_falling(changes):
    gap = (
        ldpnet.run(PLAIN | changes, rounds=4000, engine="inline", monitor={"every": 100})
        .metrics["gap"]
        .mean(axis=1)
    )
    assert gap[-10:].mean() < gap[3:6].mean() / 2 < gap[0] / 2


def test_lossy_example_is_within_a_point_of_the_clean_run():
    data_file("mushroom")
    lossy, clean = (
        ldpnet.run("lossy", engine="inline", monitor={"evaluations": 1}, **more)
        for more in ({}, {"faults": {}})
    )
    assert lossy.accuracy.min() >= max(0.97, clean.accuracy.max() - 0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": SMALL["algorithm"], "faults": {"loss": 0.1}}, "`online` cannot run with faults"),
        ({"faults": {"links": [{"edge": [1, 0], "loss": 0.1}]}}, "no edge 1→0"),
        ({"faults": {"outages": [{"strat": 1}]}}, "did you mean 'start'"),
        (
            {"topology": SWITCHING | {"graphs": [{"edges": FIVE[:2]}, {"edges": FIVE[2:4]}]}},
            "union of the graphs has no common root",
        ),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ldpnet.InputError, match=message):
        ldpnet.check(PLAIN | changes)


def test_what_never_returns_is_warned_of():
    outages = [
        {"start": 5, "edges": [[0, 1]]},
        {"start": 5, "agents": [3]},
        {"start": 5, "stop": 9, "agents": [4]},
    ]
    warnings = ldpnet.check(PLAIN, faults={"outages": outages})["warnings"]
    assert [warning.partition(" never return")[0] for warning in warnings] == [
        "the links 0→1",
        "the agents 3",
    ]
