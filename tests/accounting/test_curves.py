"""The curve δ(ε) that a guarantee carries, against values that are worked out here."""

import json
import math

import numpy as np
import pytest
from scipy import stats
from support import SMALL, invoke, plan_of

import ldpnet
from ldpnet.accounting.assessment import guarantee_of
from ldpnet.accounting.guarantee import Guarantee, Loss
from ldpnet.accounting.points import delta_at, least_delta, most_true_positives
from ldpnet.accounting.proofs.records import curve_from_uses

SHORT = SMALL | {"rounds": 6, "algorithm": {"step": 0.1}, "runtime": {"engine": "inline"}}
NOISY = SHORT | {"mechanism": {"kind": "gaussian", "noise": {"initial": [0.1, 0.05, 0.3, 1, 0.2]}}}


def gaussian(delta_at_zero, epsilons):
    mu = 2 * stats.norm.ppf((1 + delta_at_zero) / 2)
    return stats.norm.cdf(mu / 2 - epsilons / mu) - np.exp(epsilons) * stats.norm.cdf(-mu / 2 - epsilons / mu)


def responses(uses, epsilon, epsilons):
    chances = stats.binom.pmf(np.arange(uses + 1), uses, 1 / (1 + math.exp(-epsilon)))
    return np.maximum(chances - np.exp(epsilons)[:, None] * chances[::-1], 0).sum(axis=1)


def assert_follows(curve, exact):
    """Close above it at the points, and never below it between or beyond them."""
    epsilons, deltas = np.array(curve).T
    assert 20 < len(curve) < 70
    assert deltas == pytest.approx(exact(epsilons), rel=2e-3, abs=2e-9)
    between = np.linspace(0, 1.5 * epsilons[-1], 2000)
    assert (delta_at(curve, between) >= exact(between) * (1 - 1e-9) - 1e-15).all()


@pytest.mark.parametrize(
    "mechanism",
    [
        NOISY["mechanism"],
        {"kind": "gaussian", "target_epsilon": 30, "epsilon_delta": 1e-12},
        {"kind": "gaussian_messages", "target_delta": [0.01, 0.02, 0.3, 0.1, 0.001]},
    ],
)
def test_gaussian_noise_has_the_exact_curve_of_the_worst_agent(mechanism):
    guarantee = ldpnet.run(SHORT | {"mechanism": mechanism}).guarantee
    assert_follows(guarantee.curve, lambda epsilons: gaussian(guarantee.delta, epsilons))
    assert guarantee.curve[0] == (0, guarantee.delta)
    assert (guarantee.epsilon, guarantee.epsilon_delta) in guarantee.curve
    assert guarantee.curve[-1][1] > 0


@pytest.mark.parametrize(
    ("mechanism", "uses"),
    [({"kind": "laplace", "target_epsilon": 3}, 1), ({"kind": "duchi", "epsilon": 0.5}, 6)],
)
def test_a_pure_epsilon_has_the_curve_of_randomized_responses(mechanism, uses):
    guarantee = ldpnet.run(SHORT | {"mechanism": mechanism}).guarantee
    assert guarantee.curve[-1] == (pytest.approx(3, rel=1e-4), 0)
    assert_follows(guarantee.curve, lambda epsilons: responses(uses, guarantee.epsilon / uses, epsilons))


@pytest.mark.parametrize(("uses", "epsilon"), [(2, 0.01), (7, 2), (1000, 0.05), (3, 30)])
def test_the_curve_of_many_uses_is_the_sum_over_their_outcomes(uses, epsilon):
    epsilons = np.linspace(0, min(100, 1.2 * uses * epsilon), 61)
    found = curve_from_uses(uses, epsilon)(epsilons)
    lies = stats.binom.pmf(np.arange(uses + 1), uses, 1 / (1 + math.exp(epsilon)))
    losses = (uses - 2 * np.arange(uses + 1)) * epsilon
    exact = (lies * -np.expm1(np.minimum(epsilons[:, None] - losses, 0))).sum(axis=1)
    assert found == pytest.approx(exact, abs=2e-9)
    assert (found >= exact).all()


def test_rounding_has_one_point():
    guarantee = ldpnet.run(SMALL, engine="inline").guarantee
    assert guarantee.curve == [(0, guarantee.delta)]


def test_curves_that_cross_give_the_worse_at_each_epsilon():
    """One agent is worse at ε = 0, and the other in the tail."""
    plans = [
        plan_of(SHORT | {"mechanism": mechanism})
        for mechanism in ({"kind": "laplace", "target_delta": 0.3}, {"kind": "gaussian", "target_delta": 0.2})
    ]
    tallies = [plan.certificates[0].whole_run(plan.agents[0].timetable) for plan in plans]
    pure, noisy = (tally.loss() for tally in tallies)
    assert_follows(
        guarantee_of(Guarantee(), tallies).curve,
        lambda epsilons: np.maximum(responses(1, pure.epsilon, epsilons), gaussian(noisy.delta, epsilons)),
    )


def test_the_adjacencies_are_never_mixed():
    curves = {"replace": ((0, 0.3), (2, 0.01)), "add_remove": ((0, 0.1), (0.5, 0.01))}
    adding = Guarantee(adjacency="add_remove").with_loss(Loss(0.3, 0.3, None, 1, 1e-5), curves)
    assert adding.curve == [(0, 0.1), (0.5, 0.01), (1, 1e-5)]
    assert adding.curve_for("replace") == ((0, 0.3), (2, 0.01))
    assert Guarantee(delta=0.3, epsilon=1, epsilon_delta=1e-5, adjacency="add_remove").curve == [(1, 1e-5)]
    both = Guarantee.weakest([Guarantee(delta=0.1, epsilon=1, epsilon_delta=1e-5), adding])
    assert (both.epsilon, both.curve, both.points_add_remove) == (None, [(0, 0.3), (2, 0.01)], ())


def test_a_single_pure_point_implies_randomized_response():
    epsilons, rates = np.linspace(0, 3, 13), np.array([0, 0.01, 0.2, 0.6])
    assert delta_at(((math.log(4), 0),), epsilons) == pytest.approx(responses(1, math.log(4), epsilons))
    assert most_true_positives(((math.log(4), 0),), rates) == pytest.approx([0, 0.04, 0.8, 0.9])
    assert least_delta([(0.2, 0.8)], epsilons) == pytest.approx(responses(1, math.log(4), epsilons))
    assert least_delta([(0.6, 1)], epsilons) == pytest.approx(0.4)


def test_the_best_attacker_on_gaussian_noise_is_the_threshold_test():
    guarantee, rates = ldpnet.run(NOISY).guarantee, np.geomspace(1e-6, 0.999, 200)
    best = stats.norm.cdf(stats.norm.ppf(rates) + 2 * stats.norm.ppf((1 + guarantee.delta) / 2))
    bound = most_true_positives(guarantee.curve, rates)
    assert (bound >= best).all()
    assert bound == pytest.approx(best, rel=0.02)


def test_the_first_rounds_have_a_curve_of_their_own():
    plan = plan_of(NOISY)
    tallies = [
        own.open_tally().until(a.timetable, 2) for a, own in zip(plan.agents, plan.certificates, strict=True)
    ]
    sooner = ldpnet.check(NOISY, rounds=2)["guarantee"]["delta"]
    assert_follows(guarantee_of(plan.conditions, tallies).curve, lambda epsilons: gaussian(sooner, epsilons))


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def test_the_curve_never_passes_under_what_an_earlier_attempt_stated(tmp_path):
    ldpnet.run(NOISY, out=tmp_path)
    floor = {"delta": 0.9, "epsilon": 20}
    edit(tmp_path / "summary.json", lambda stored: stored["agents"][3].update(floor))
    assert ldpnet.resume(tmp_path, rounds=7).guarantee.curve == [(0, 0.9), (20, 1e-5)]


def test_both_models_state_their_epsilon_if_they_are_covered(tmp_path):
    result = ldpnet.run(SHORT | {"mechanism": {"kind": "laplace", "target_epsilon": 2}}, out=tmp_path)
    shared, exact = (
        json.loads((tmp_path / name).read_text())["privacy"] for name in ("model.json", "private/model.json")
    )
    keys = "covered", "epsilon", "epsilon_delta", "epsilon_adjacency"
    assert [shared[key] for key in keys] == [True, pytest.approx(2, rel=1e-4), 0, "replace"]
    assert [exact[key] for key in keys] == [False, None, None, None]
    assert list(map(tuple, shared["guarantee"]["points"])) == result.guarantee.curve


@pytest.mark.parametrize(
    "spoil",
    [
        lambda points: points.reverse(),
        lambda points: points.append([99, -0.1]),
        lambda points: points.append([math.inf, 0]),
        lambda points: points.append([99, math.nan]),
        lambda points: points.append([99, 0.5]),
        lambda points: points.append([99]),
        lambda points: points.pop(0),
    ],
)
def test_a_damaged_curve_is_refused(tmp_path, spoil):
    ldpnet.run(NOISY, out=tmp_path)
    edit(tmp_path / "summary.json", lambda stored: spoil(stored["guarantee"]["points"]))
    output = invoke("watch", tmp_path)
    assert (output.exit_code, "is damaged" in output.stderr) == (2, True)


def test_a_curve_does_not_underflow_to_a_pure_epsilon():
    mechanism = {"kind": "gaussian", "noise": 1, "epsilon_delta": 1e-322}
    assert ldpnet.check(SMALL, mechanism=mechanism)["guarantee"]["points"][-1][1] > 0
