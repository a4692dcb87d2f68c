import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldpnet.extend import Rounding, Smooth

reals = st.floats(-50, 50)
CELLS = 1000


def law(quantizer, scaled):
    """The distribution of the real sampler, integrated over a lattice of its uniform inputs."""
    ticks = (np.arange(CELLS) + 0.5) / CELLS
    lattice = np.array(np.meshgrid(*[ticks] * quantizer.uniforms)).reshape(quantizer.uniforms, -1)
    integers = quantizer.quantize(np.full(lattice.shape[1], scaled), quantizer.dither(lattice))
    return np.bincount(integers.astype(int) + 60, minlength=121) / len(integers)


POINTS = np.arange(-60, 61)


@given(reals)
def test_rounding_is_unbiased_with_variance_up_to_a_quarter(scaled):
    chances = law(Rounding(), scaled)
    assert chances @ POINTS == pytest.approx(scaled, abs=1 / CELLS)
    assert chances @ (POINTS - scaled) ** 2 <= 0.25 + 1 / CELLS
    assert chances == pytest.approx(Rounding().probability(scaled, POINTS), abs=1 / CELLS)


@given(st.tuples(reals, reals), st.tuples(st.floats(-1, 1), st.floats(-1, 1)))
def test_total_variation_is_at_most_the_l1_distance(point, shift):
    first = np.outer(*(law(Rounding(), y) for y in point))
    second = np.outer(*(law(Rounding(), y + s) for y, s in zip(point, shift, strict=True)))
    assert np.abs(first - second).sum() / 2 <= np.abs(shift).sum() + 2 / CELLS


@given(reals)
def test_smooth_is_unbiased_with_variance_a_quarter(scaled):
    chances = Smooth().probability(scaled, POINTS)
    assert [chances.sum(), chances @ POINTS, chances @ (POINTS - scaled) ** 2] == pytest.approx(
        [1, scaled, 0.25]
    )
    assert law(Smooth(), scaled) == pytest.approx(chances, abs=2 / CELLS)


@given(reals, st.floats(0, 1.28))
def test_smooth_overlap_is_at_least_the_cosine(scaled, shift):
    overlap = np.sqrt(
        Smooth().probability(scaled, POINTS) * Smooth().probability(scaled + shift, POINTS)
    ).sum()
    assert overlap >= np.cos(np.sqrt(1.5) * shift) - 1e-12


@pytest.mark.parametrize("order", [3, 8, 32])
def test_smooth_draws_its_stated_law_at_any_order(order):
    smooth, draws = Smooth(order=order), 100_000
    chances = smooth.probability(np.array(0.3), POINTS)
    moments = [chances.sum(), chances @ POINTS, chances @ (POINTS - 0.3) ** 2]
    assert moments == pytest.approx([1, 0.3, (order + 1) / 12])
    dither = smooth.dither(np.random.default_rng(0).random((smooth.uniforms, draws)))
    counts = np.bincount(smooth.quantize(np.full(draws, 0.3), dither).astype(int) + 60, minlength=121)
    assert counts / draws == pytest.approx(chances, abs=0.005)
