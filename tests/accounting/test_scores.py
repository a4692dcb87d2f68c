"""The proofs of `smooth`, against divergences that are computed exactly."""

import math
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import pytest
import twins
from scipy import integrate, special

from ldpnet import limits
from ldpnet.accounting.gaussian import gaussian_delta
from ldpnet.accounting.guarantee import Target
from ldpnet.extend import FisherBound, Smooth

ORDERS = range(2, limits.SMOOTH_ORDER.most + 1)
SOME_ORDERS = [2, 3, 5, 12, 32]
EPSILONS = np.array([0, 0.03, 0.3, 1, 2.5, 8, 30])


def densities(phases, most):
    """By de Boor's recurrence, [k][j, phase] is the density of a sum of k uniforms at j + phase."""
    places = np.arange(most + 1)[:, None] + phases
    found = [None, (places < 1).astype(float)]
    for k in range(2, most + 1):
        found.append((places * found[-1] + (k - places) * np.roll(found[-1], 1, axis=0)) / (k - 1))
    return found


def law(order, scaled):
    """Of the integers from -order - 1 on, for an input from 0 to 6."""
    whole, phase = divmod(scaled + (order + 1) / 2, 1)
    chances = densities(np.array([phase]), order + 1)[-1][: order + 1, 0]
    return np.roll(np.append(chances[::-1], np.zeros(order + 9)), int(whole) + 1)


def hockey_stick(first, second):
    return np.maximum(0, first.ravel() - np.exp(EPSILONS)[:, None] * second.ravel()).sum(axis=1)


def certified(order, cost):
    return Smooth(order=order).proof.curve_at(cost)(EPSILONS)


@cache
def fine_densities():
    return densities((np.arange(5003) + 0.5) / 5003, ORDERS[-1] + 1)


def slope(k):
    return fine_densities()[k - 1] - np.roll(fine_densities()[k - 1], 1, axis=0)


def information(order):
    return (slope(order + 1)[: order + 1] ** 2 / fine_densities()[order + 1][: order + 1]).sum(axis=0).max()


@pytest.mark.parametrize("order", ORDERS[1:])
def test_the_constants_are_just_above_the_true_ones(order):
    density = fine_densities()[order][:order]
    score = -slope(order)[:order] / density
    below = np.cumsum(fine_densities()[order + 1], axis=0)[:order]
    normal = np.where(below < 0.5, special.ndtri(below), -special.ndtri(below[::-1, ::-1]))
    weights = density / density.sum()
    gaussian = (weights * score * normal).sum()
    rest = math.sqrt((weights * (score - gaussian * normal) ** 2).sum())
    proof = Smooth(order=order).proof
    margins = np.array([proof.information, proof.gaussian, proof.rest]) - [information(order), gaussian, rest]
    assert (margins > 0).all() and (margins < 3e-4).all()
    # Otherwise the formula for h in docs/privacy.md would not hold.
    assert proof.gaussian / math.hypot(proof.gaussian, proof.rest) > math.sqrt(2 / math.pi)


@pytest.mark.parametrize("order", ORDERS)
def test_the_probabilities_are_the_spline_far_into_its_tails(order):
    for scaled in (0.0, 0.31, 0.5, 2.97):
        chances = Smooth(order=order).probability(np.array(scaled), np.arange(-order - 1, order + 9))
        assert chances == pytest.approx(law(order, scaled), rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("order", SOME_ORDERS)
def test_one_coordinate_stays_below_the_curve(order):
    for shift in (1e-4, 0.05, 0.4, 1, 2.2, 5):
        bound = certified(order, shift**2)
        for start in np.arange(8) / 8:
            assert (hockey_stick(law(order, start), law(order, start + shift)) <= bound).all()


@pytest.mark.parametrize("order", SOME_ORDERS)
def test_three_coordinates_stay_below_the_curve(order):
    rng = np.random.default_rng(order)
    for size in (0.01, 0.1, 0.5, 1.5):
        starts, shifts = rng.random(3), size * rng.random(3)
        first, second = (
            np.einsum("i,j,k", *(law(order, y) for y in inputs)) for inputs in (starts, starts + shifts)
        )
        assert (hockey_stick(first, second) <= certified(order, shifts @ shifts)).all()


@pytest.mark.parametrize(("order", "count"), [(2, 40), (3, 24), (6, 10)])
def test_many_small_shifts_stay_below_the_curve(order, count):
    for start in (0.0, 0.45):
        one, other = law(order, start), law(order, start + 0.1)
        outcomes = np.flatnonzero(one + other)
        draws = np.array(list(combinations_with_replacement(outcomes, count)))
        repeats = (draws[..., None] == outcomes).sum(axis=1)
        ways = special.factorial(count) / special.factorial(repeats).prod(axis=1)
        first, second = (ways * chances[draws].prod(axis=1) for chances in (one, other))
        assert first.sum() == pytest.approx(1)
        assert (hockey_stick(first, second) <= certified(order, count * 0.01)).all()


@pytest.mark.parametrize("order", ORDERS)
def test_the_gaussian_limit_of_tiny_shifts_stays_below_the_curve(order):
    for mu in (1e-6, 0.25, 1, 4):
        limit = [gaussian_delta(mu, epsilon) for epsilon in EPSILONS]
        assert (limit <= certified(order, mu**2 / information(order))).all()


def adaptive_best(order, cost, rounds, units=3):
    """The largest divergences if each round's input, and its share of the cost, may depend on the past."""

    def best(first, second, left, rounds):
        if rounds == 0:
            return np.maximum(0, first[..., None] - np.exp(EPSILONS) * second[..., None])
        values = []
        for spent in range(left + 1) if rounds > 1 else [left]:
            for start in (0.0, 0.3, 0.5):
                one, other = law(order, start), law(order, start + math.sqrt(cost * spent / units))
                seen = one > 0
                after = first[..., None] * one[seen], second[..., None] * other[seen]
                values.append(best(*after, left - spent, rounds - 1).sum(axis=-2))
        return np.max(values, axis=0)

    return best(np.array(1.0), np.array(1.0), units, rounds)


@pytest.mark.parametrize(
    ("order", "rounds", "share"), [(2, 3, 0.75), (4, 3, 0.8), (12, 3, 0.94), (32, 2, 0.98)]
)
@pytest.mark.parametrize("cost", [0.02, 0.7])
def test_an_adaptive_adversary_comes_close_to_the_curve_and_stays_below(order, rounds, share, cost):
    found, bound = adaptive_best(order, cost, rounds), certified(order, cost)
    assert (found <= bound).all()
    assert found[0] > share * bound[0]


@pytest.mark.parametrize("order", SOME_ORDERS)
@pytest.mark.parametrize("delta", [1e-100, 1e-9, 0.1, 0.7, 1 - 1e-9])
def test_calibration_and_the_independent_formula_agree_with_the_loss(order, delta):
    proof = Smooth(order=order).proof
    cost = proof.cost_for(Target(delta), 0.0)
    assert proof.loss_at(cost, 0.0).delta == pytest.approx(delta, rel=1e-12, abs=0)
    assert proof.curve_at(cost)(np.zeros(1)) == pytest.approx(delta, rel=1e-12, abs=0)
    assert delta * (1 - 1e-4) <= twins.message_cost(proof, np.sqrt([cost])).delta <= delta * (1 + 1e-9)
    assert FisherBound(proof.information).loss_at(cost, 0.0).delta >= delta * (1 - 1e-11)


@pytest.mark.parametrize("order", SOME_ORDERS)
def test_curves_fall_with_epsilon_and_rise_with_the_cost(order):
    proof, epsilons = Smooth(order=order).proof, np.array([0, *np.geomspace(1e-9, 1e4, 60), math.inf])
    costs = [0, 1e-300, *np.geomspace(1e-20, 1e4, 49), math.inf]
    curves = np.array([proof.curve_at(cost)(epsilons) for cost in costs])
    assert (curves[0] == 0).all() and (curves[1:, 0] > 0).all() and (curves[-1] == 1).all()
    assert (np.diff(curves, axis=1) <= 1e-15).all() and (np.diff(curves, axis=0) >= -1e-15).all()
    assert 1 < proof.loss_at(1e4, 0.0).bound < proof.loss_at(1e5, 0.0).bound
    assert proof.loss_at(math.nan, 0.0).is_void


@pytest.mark.parametrize("angle", [0.01, 0.4, 1.3])
def test_the_fisher_curve_is_that_of_the_worst_pair_of_coins(angle):
    turns = np.linspace(0, math.pi / 2 - angle, 200_001)
    worst = (np.sin(turns + angle) ** 2 - np.exp(EPSILONS)[:, None] * np.sin(turns) ** 2).max(axis=1)
    assert FisherBound(4).curve_at(angle**2)(EPSILONS) == pytest.approx(worst, rel=1e-3)


@pytest.mark.parametrize("order", [3, 12, 32])
def test_the_curve_is_that_of_the_differential_inequality(order):
    """Here h is the least over a grid of splits, and the false positives are searched."""
    proof, cost = Smooth(order=order).proof, 0.3
    normal = np.linspace(-12, 5, 20_001)
    chances, density = special.ndtr(normal), np.exp(-(normal**2) / 2) / math.sqrt(2 * math.pi)
    spread = np.sqrt(chances * (1 - chances))
    splits = proof.gaussian - proof.rest * np.linspace(0, 1.4, 141)[:, None]
    rate = (splits * density + np.hypot(proof.rest, proof.gaussian - splits) * spread).min(axis=0)
    rate = np.minimum(rate, math.sqrt(proof.information) * spread)
    times = integrate.cumulative_trapezoid(density / rate, normal, initial=0)
    true = special.ndtr(np.interp(times + math.sqrt(cost), times, normal))
    worst = (true - np.exp(EPSILONS)[:, None] * chances).max(axis=1)
    assert (certified(order, cost) >= worst * (1 - 1e-5)).all()
    assert certified(order, cost) == pytest.approx(worst, rel=5e-3)
