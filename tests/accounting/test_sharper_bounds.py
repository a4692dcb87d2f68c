"""Signed, contraction and cap, against their formulas written out one round and one record at a time."""

import numpy as np
import pytest
from support import FIVE, REFERENCE, SMALL, invoke, plan_of, rounds_of

import ldpnet
from ldpnet.accounting.proofs import signed
from ldpnet.agents.algorithms.gossip import DecentralizedSgd
from ldpnet.agents.algorithms.tracking import Tracking
from ldpnet.errors import InputError
from ldpnet.extend import FisherBound, Smooth

SIZE, WIDTH, L2, PSI_SCALE = 150, 3, 0.3, 0.7
RING = {"kind": "ring", "agents": 5, "directed": False}
SLOW = {"edges": [[a, (a + 1) % 5, 0.004] for a in range(5)]}
ALGORITHMS = {
    "online": (FIVE, {"kind": "tracking", "eigenvector": "online"}),
    "slow": (SLOW, {"kind": "tracking"}),
    "broadcast": (FIVE, {"kind": "tracking", "eigenvector": "exact", "gradient_at": "broadcast"}),
    "weakening": (RING, {"kind": "weakening"}),
}
STREAMS = [("history", "once"), ("batch", "once"), ("history", "resample"), ("batch", "resample")]


def planned(algorithm, gradient, mode, model, kind="rounding", rounds=140, step=0.4, **settings):
    graph, options = ALGORITHMS[algorithm]
    rng = np.random.default_rng(0)
    data = [(rng.uniform(-1, 1, (SIZE, WIDTH)), np.arange(SIZE) % 2) for _ in range(5)]
    chosen = {
        "data.bound": 1,
        "data.stream": {"mode": mode, "initial": 2, "per_round": 2},
        "algorithm": options | {"gradient": gradient, "step": {"initial": step, "decay": 0.3}},
        "mechanism": {"kind": kind, "grid": {"initial": 3, "decay": 0.5}, "psi_scale": PSI_SCALE},
    }
    return plan_of(graph=graph, data=data, model=model, rounds=rounds, settings=chosen | settings)


def weights_of(agent):
    """w_t as [round, record]."""
    counts = agent.arrivals.counts(0, agent.rounds)
    resampled = agent.arrivals.mode == "resample"
    rows = agent.arrivals.draws(0, agent.rounds) if resampled else np.arange(counts.sum())
    drawn = np.zeros((agent.rounds, SIZE))
    np.add.at(drawn, (np.repeat(np.arange(agent.rounds), counts), rows), 1)
    drawn = drawn if agent.algorithm.gradient == "batch" else drawn.cumsum(axis=0)
    return drawn / np.maximum(1, drawn.sum(axis=1, keepdims=True))


def signed_costs(agent, norm):
    """By record, for `mean` on the box [-1, 1]."""
    ledger, gossips = agent.timetable.expected(0, agent.rounds), len(agent.channels) == 1
    sensitivity, hessian = 2 * WIDTH ** (1 / norm), 0 if agent.algorithm.at_broadcast else 1 + L2
    psi = theta = cost = np.zeros(SIZE)
    for t, weight in enumerate(weights_of(agent)):
        if ledger.theta_grid[t] == np.inf:
            continue
        cost = cost + np.abs(psi / ledger.psi_grid[t]) ** norm + np.abs(theta / ledger.theta_grid[t]) ** norm
        push = ledger.step[t] * (hessian * theta + weight * sensitivity) if weight.any() else 0
        if gossips:
            theta = (1 - ledger.gain[t] * agent.r) * theta - push
        else:
            following = (1 - agent.c) * psi + push
            psi, theta = following, (1 - agent.r) * theta - ledger.gain[t] * (following - psi)
    return cost


def tallied(plan, index, cuts=()):
    agent, tally = plan.agents[index], plan.certificates[index].open_tally()
    for until in (*cuts, agent.rounds):
        tally = tally.until(agent.timetable, until)
    return tally


@pytest.mark.parametrize(("kind", "norm"), [("rounding", 1), ("smooth", 2)])
@pytest.mark.parametrize(("gradient", "mode"), STREAMS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_signed_is_the_cost_of_the_worst_record(algorithm, gradient, mode, kind, norm):
    plan = planned(algorithm, gradient, mode, {"kind": "mean", "l2": L2}, kind)
    worst = signed_costs(plan.agents[1], norm).max()
    for cuts in ((), (1, 2, 17, 64, 100)):
        tally = tallied(plan, 1, cuts)
        assert (tally.account.cost, tally.method) == (pytest.approx(worst, rel=1e-10), "signed")


@pytest.mark.parametrize(("gradient", "mode"), STREAMS)
def test_signed_leaves_out_skipped_rounds_and_multiplies_by_a_persons_records(gradient, mode):
    chosen = {"faults.stragglers": 0.4, "data.records_per_person": 3}
    plan = planned("slow", gradient, mode, {"kind": "mean", "l2": L2}, **chosen)
    expected = 3 * signed_costs(plan.agents[1], 1).max()
    assert tallied(plan, 1, (5, 6, 7, 70)).account.cost == pytest.approx(expected, rel=1e-10)


def test_under_history_a_later_record_can_be_the_worst():
    ring = {"kind": "ring", "agents": 8}
    data = [(np.zeros((SIZE, WIDTH)), np.zeros(SIZE))] * 8
    chosen = {
        "data.bound": 1,
        "data.stream": {"initial": 100, "per_round": 1},
        "algorithm.eigenvector": "online",
    }
    plan = plan_of(
        graph=ring, data=data, model={"kind": "mean", "l2": L2}, rounds=40, step=0.05, settings=chosen
    )
    costs = signed_costs(plan.agents[0], 1)
    assert costs.max() > 1.1 * costs[0]
    assert tallied(plan, 0).account.cost == pytest.approx(costs.max(), rel=1e-10)


@pytest.mark.parametrize(("gradient", "mode"), STREAMS)
@pytest.mark.parametrize("algorithm", ["online", "slow"])
@pytest.mark.parametrize(("limit", "value"), [("RECENT_BATCHES", 3), ("MOST_WORK", 5 * 40 * 256)])
def test_what_signed_gives_up_for_speed_only_raises_it(algorithm, gradient, mode, limit, value, monkeypatch):
    monkeypatch.setattr(signed, "PIECE_ROUNDS", 8)
    monkeypatch.setattr(signed, "LEAST_WORK", 1)
    monkeypatch.setattr(signed, limit, value)
    model = {"kind": "mean", "l2": L2}
    plan = planned(algorithm, gradient, mode, model, **{"mechanism.bound": "signed"})
    tally, cut = tallied(plan, 1), tallied(plan, 1, (3, 39, 40, 41, 77))
    assert signed_costs(plan.agents[1], 1).max() * (1 - 1e-12) <= tally.account.cost
    assert cut.account.cost == pytest.approx(tally.account.cost, rel=1e-10)
    assert ("then contraction" in tally.method) == (limit == "MOST_WORK")


def test_two_real_runs_attain_the_signed_bound():
    """The twin is made to hear what the run hears, and only its first record differs."""
    chosen = {"data.bound": 1, "data.stream": {"per_round": 5}, "algorithm.eigenvector": "exact"}
    rows = np.random.default_rng(0).uniform(-1, 1, (5, 200, 2))
    plans = []
    for corner in (1, -1):
        rows[1, 0] = corner
        plans.append(
            plan_of(REFERENCE | {"data": {}}, chosen, data=[(own.copy(), None) for own in rows], rounds=30)
        )
    (twin, _), cost = next(rounds_of(plans[1].agents, 1)), 0
    for t, (run, releases) in enumerate(rounds_of(plans[0].agents, 30)):
        if t:
            twin.release()
        apart = sum(np.abs(run.state[name][1] - twin.state[name][1]).sum() for name in ("theta", "psi"))
        cost += apart / (2 / (t + 1) ** 0.6)
        twin.hear(releases)
        twin.advance()
    assert tallied(plans[0], 1).account.cost == pytest.approx(cost, rel=1e-9)


def length_costs(agent, weights, norm, sensitivity, least, most, span=np.inf):
    """By record, with the Hessian between `least` and `most`."""
    ledger, r, c = agent.timetable.expected(0, agent.rounds), agent.r, agent.c
    psi = theta = cost = np.zeros(weights.shape[1])
    for t, weight in enumerate(weights):
        cost = cost + (psi / ledger.psi_grid[t]) ** norm + (theta / ledger.theta_grid[t]) ** norm
        has_records = agent.algorithm.gradient == "history" or ledger.arrived[t]
        step, gain, options = ledger.step[t] if has_records else 0, ledger.gain[t], []
        for low, high, push in ((least, most, step * weight * sensitivity), (L2, L2, step and step * span)):
            if len(agent.channels) == 1:
                rate = max(abs(1 - gain * r - step * h) for h in (low, high))
                options.append((psi, rate * theta + push))
            else:
                rate = max(abs(1 - r - gain * step * h) for h in (low, high))
                options.append(
                    ((1 - c) * psi + step * high * theta + push, rate * theta + gain * (c * psi + push))
                )
        psi, theta = np.minimum(*options)
    return cost


# Rows have X₁ = 4, X₂ = 2 and X_∞ = 1 with the intercept. By model: S and L in ℓ2, and the dimension.
CONVEX = {
    "logistic": ({"kind": "logistic"}, 4, 1, 4),
    "clipped logistic": ({"kind": "logistic", "clip": 0.5, "clip_norm": 1}, 1, 1, 4),
    "clipped least squares": ({"kind": "least_squares", "clip": 0.5}, 1, 4, 4),
    "softmax": ({"kind": "softmax"}, 4 * 2**0.5, 2, 8),
}


@pytest.mark.parametrize(("kind", "norm"), [("rounding", 1), ("smooth", 2)])
@pytest.mark.parametrize(("gradient", "mode"), [STREAMS[0], STREAMS[1], STREAMS[3]])
@pytest.mark.parametrize("algorithm", ["online", "weakening"])
@pytest.mark.parametrize("name", CONVEX)
def test_contraction_runs_in_the_euclidean_norm(name, algorithm, gradient, mode, kind, norm):
    model, sensitivity, most, dimension = CONVEX[name]
    chosen = {"mechanism.bound": "contraction"}
    plan = planned(algorithm, gradient, mode, model | {"l2": L2}, kind, rounds=100, **chosen)
    agent, widening = plan.agents[1], dimension**0.5 if norm == 1 else 1
    expected = widening * length_costs(agent, weights_of(agent), norm, sensitivity, L2, most + L2).max()
    assert tallied(plan, 1, (30,)).account.cost == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("algorithm", ["online", "slow", "weakening"])
@pytest.mark.parametrize(("gradient", "mode"), STREAMS)
@pytest.mark.parametrize("name", ["clipped least squares", "clipped softmax"])
def test_the_cap_is_mixed_in_round_by_round(name, gradient, mode, algorithm):
    model, least, most = {"kind": "least_squares"}, L2, 4 + L2
    if name == "clipped softmax":
        model, least, most = {"kind": "softmax"}, -2 - L2, 2 + L2
    chosen = {"mechanism.bound": "cap", "data.records_per_person": 2}
    plan = planned(algorithm, gradient, mode, model | {"l2": L2, "clip": 0.5}, "smooth", step=1.5, **chosen)
    agent = plan.agents[1]
    weights = weights_of(agent).max(axis=1, keepdims=True) if gradient == "history" else np.ones((140, 1))
    expected = length_costs(agent, weights, 2, 2 * 1.0, least, most, span=1.0).item()
    for cuts in ((), (1, 9, 50)):
        tally = tallied(plan, 1, cuts)
        assert tally.account.cost == pytest.approx(expected, rel=1e-9)
        assert tally.method.endswith("with the cap")


def test_the_cap_survives_a_recursion_that_overflows():
    model = {"kind": "least_squares", "l2": L2, "clip": 0.5}
    plan = planned("online", "history", "once", model, "smooth", rounds=900, step=3, **{"data.bound": 30})
    agent = plan.agents[1]
    weights = weights_of(agent).max(axis=1, keepdims=True)
    expected = length_costs(agent, weights, 2, 1.0, L2, 2701 + L2, span=1.0).item()
    assert tallied(plan, 1).account.cost == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("model", "bound"),
    [
        ({"kind": "softmax", "clip": 1}, "contraction"),
        ({"kind": "mean", "clip": 1}, "contraction"),
        ({"kind": "mean", "clip": 1}, "signed"),
        ({"kind": "logistic"}, "signed"),
        ({"kind": "mean"}, "cap"),
        ({"kind": "mean"}, "tight"),
    ],
)
def test_a_bound_that_does_not_hold_is_refused(model, bound):
    with pytest.raises(InputError, match=f"the {bound} bound needs"):
        planned("online", "history", "once", model, **{"mechanism.bound": bound})


@pytest.mark.parametrize("kind", ["rounding", "smooth"])
@pytest.mark.parametrize(("gradient", "mode"), STREAMS)
@pytest.mark.parametrize("step", [0.02, 1.5])
@pytest.mark.parametrize(
    "model", [{"kind": "mean"}, {"kind": "mean", "clip": 1, "clip_norm": 1}, {"kind": "softmax"}]
)
def test_auto_is_the_least_that_applies(model, step, gradient, mode, kind):
    costs = {}
    for bound in ("auto", "recursion", "contraction", "cap", "signed"):
        try:
            plan = planned("slow", gradient, mode, model, kind, 30, step, **{"mechanism.bound": bound})
        except InputError:
            continue
        costs[bound] = plan.certificates[1].whole_run(plan.agents[1].timetable).account.cost
    assert costs["auto"] <= min(costs.values()) * (1 + 1e-9)


def test_the_unlimited_figure_gives_up_the_signs_sooner_and_only_rises(monkeypatch):
    config = SMALL | {"algorithm": {"step": {"initial": 0.2, "decay": 0.9}}}
    config |= {"mechanism": {"kind": "rounding", "grid": {"initial": 500, "decay": 0.6}}}

    def unlimited(bound):
        plan = plan_of(config, settings={"mechanism.bound": bound})
        certificate, timetable = plan.certificates[0], plan.agents[0].timetable
        return certificate.unlimited(timetable, certificate.whole_run(timetable)).bound

    patient = unlimited("signed")
    monkeypatch.setattr(signed, "TAIL_WORK", 1)
    assert patient < unlimited("signed") < unlimited("contraction") < np.inf


@pytest.mark.parametrize("base", [Tracking, DecentralizedSgd])
def test_an_inherited_claim_is_not_exact(base):
    class Inheriting(base):
        @property
        def dynamics(self):
            return super().dynamics

    assert (base().dynamics.exact, Inheriting().dynamics.exact) == (True, False)


def test_a_claim_that_is_not_exact_gets_the_recursion_alone():
    """A gradient taken within a box keeps the recursion true. It pulls less than the sharper bounds need."""

    class Boxed(Tracking):
        @property
        def dynamics(self):
            return super().dynamics

        def descent(self, theta, inputs):
            return super().descent(theta.clip(-0.01, 0.01), inputs)

    config = SMALL | {"algorithm": {"step": 0.2}}
    plain = ldpnet.check(config, settings={"mechanism.bound": "recursion"})["agents"]
    claimed = ldpnet.check(config, algorithm=Boxed(step=0.2))["agents"]
    assert [(a["delta"], a["accountant"]) for a in claimed] == [(a["delta"], "recursion") for a in plain]


@pytest.mark.parametrize("gradient", ["history", "batch"])
def test_a_target_and_a_budget_follow_the_least_bound(gradient):
    data = {"name": "breast_cancer", "stream": {"per_round": 3}}
    config = SMALL | {"rounds": 25, "data": data, "model": {"kind": "softmax", "clip": 1, "clip_norm": 1}}
    chosen = {"algorithm.gradient": gradient, "mechanism.target_delta": 0.2}
    assert ldpnet.run(config, settings=chosen, engine="inline").delta == pytest.approx(0.2, rel=2e-5)
    spent = ldpnet.run(config, settings=chosen | {"mechanism.budget": 0.1}, engine="inline").delta
    assert 0.05 < spent.min() <= spent.max() <= 0.1


def test_the_bound_is_named():
    assert "Bound: signed." in invoke("check", "sensors", "--set", "rounds=20").stdout
    assert "Bound: recursion." in invoke("check", "sensors", "--set", "mechanism.bound=recursion").stdout


def test_an_inherited_smooth_claims_its_fisher_information_alone():
    class Inheriting(Smooth):
        @property
        def proof(self):
            return super().proof

    proof = Inheriting(order=3).proof
    assert (type(proof), proof.information) == (FisherBound, pytest.approx(3.137, abs=1e-3))


def test_signed_follows_few_records_where_differences_fade_fast():
    plan = plan_of(SMALL | {"rounds": 640})
    assert len(plan.certificates[0].whole_run(plan.agents[0].timetable).account.costs) < signed.CHEAP_ROWS
