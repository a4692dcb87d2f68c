import math

import numpy as np
import pytest
from scipy import stats

from ldpnet.experiments.confidence import least_chance, least_delta, least_epsilon, point_of


def hits(count, runs):
    return np.arange(runs) < count


@pytest.mark.parametrize(("wrong", "right"), [(0, 200), (3, 120), (90, 0), (200, 1)])
def test_a_point_is_two_exact_binomial_limits(wrong, right):
    upper = stats.binomtest(wrong, 200, alternative="less").proportion_ci(0.995).high
    lower = stats.binomtest(right, 200, alternative="greater").proportion_ci(0.995).low
    assert point_of(hits(wrong, 200), hits(right, 200), 0.005) == pytest.approx((upper, lower), abs=1e-9)


@pytest.mark.parametrize("chance", [0.02, 0.3, 0.9])
def test_a_limit_is_wrong_no_more_often_than_its_level(chance):
    too_high = [count for count in range(101) if least_chance(hits(count, 100), 0.05) > chance]
    assert 0.01 < stats.binom.pmf(too_high, 100, chance).sum() <= 0.05


def test_randomized_response_gives_its_own_epsilon_and_delta():
    points = [(0.25, 0.75)]
    assert (least_delta(points), least_epsilon(points, 0)) == pytest.approx((0.5, math.log(3)))
    assert (least_delta(points, math.log(2)), least_epsilon(points, 0.25)) == pytest.approx(
        (0.25, math.log(2))
    )


def test_the_opposite_guess_counts_and_a_coin_shows_nothing():
    assert least_epsilon([(0.5, 0.99)], 0) == pytest.approx(math.log(50))
    assert (least_delta([(0.6, 0.4)]), least_epsilon([(0.6, 0.4)], 0)) == (0, 0)
