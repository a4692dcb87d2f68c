"""Single precision must not let a record pass its clip."""

import warnings

import numpy as np
import pytest

import ldpnet
from ldpnet.extend import LeastSquares
from ldpnet.records import Records, clipped

torch = pytest.importorskip("torch")


def linear(features, **options):
    """At θ = 0, the gradient of a row x with label 0 is (-x, x)/2."""
    layer = torch.nn.Linear(features, 2, bias=False)
    torch.nn.init.zeros_(layer.weight)
    return ldpnet.torch_model(layer, **options).fitted((features,), 2)


def summed(model, rows, weight=1.0):
    records = Records(model.prepare(rows), np.zeros(len(rows), int))
    return model.gradient(np.zeros(2 * rows.shape[1]), records, np.full(len(rows), weight))


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("clip", [1e-3, 1e-5, 1e-7, 1e-44])
def test_a_subnormal_factor_or_product_does_not_pass_the_clip(clip, norm):
    model = linear(1, clip=clip, clip_norm=norm)
    for size in [*np.geomspace(1e36, 3e38, 25), *np.geomspace(1e-45, 1, 25)]:
        assert np.linalg.norm(summed(model, np.array([[size]]), 1 / 7), norm) <= clip / 7


@pytest.mark.parametrize("count", [30, 3000, 100_000])
def test_one_record_moves_the_sum_of_a_large_batch_by_no_more_than_its_clip(count):
    model, rows = linear(1, clip=1), np.random.default_rng(0).uniform(2, 9, (count, 1))
    whole = summed(model, rows, 1 / count)
    for place in range(0, count, count // 6):
        opposite = rows.copy()
        opposite[place] *= -1
        assert np.linalg.norm(summed(model, opposite, 1 / count) - whole) <= 2 / count
        assert np.linalg.norm(summed(model, np.delete(rows, place, 0), 1 / count) - whole) <= 1 / count


def test_a_sum_beyond_single_precision_stays_finite():
    assert summed(linear(1, clip=1e39), np.full((4, 1), 2.0**127)) == pytest.approx(
        [-(2.0**128), 2.0**128], rel=2e-4
    )


def test_an_ordinary_batch_keeps_its_single_precision_sum():
    """Stored runs verify only while these bits stay the same."""
    rows = np.random.default_rng(0).uniform(-1, 1, (64, 5)).astype(np.float32)
    each = np.hstack([-rows, rows]) / 2
    factors = 0.9999 * 0.5 / np.maximum(np.linalg.norm(each.astype(float), axis=1), 0.5) / 64
    expected = torch.from_numpy(factors).float() @ torch.from_numpy(each)
    assert summed(linear(5, clip=0.5), rows, 1 / 64).tolist() == expected.tolist()


def test_a_record_beyond_single_precision_is_clipped_in_silence():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gradient = summed(linear(1, clip=1), np.array([[1e45]]))
    assert gradient == pytest.approx([-(0.5**0.5), 0.5**0.5], rel=2e-4)


def test_a_gradient_that_is_not_finite_counts_as_zero_in_a_large_batch():
    model, rows = linear(1, clip=1), np.full((50_001, 1), 3.0)
    rows[7] = np.nan
    assert np.linalg.norm(summed(model, rows)) == pytest.approx(0.9999 * 50_000, abs=0.01)


@pytest.mark.parametrize("clip", [1, 1e-15, 1e-200])
def test_a_huge_label_does_not_pass_a_clip_in_double_precision(clip):
    for label in np.geomspace(1e90, 1e308, 200):
        records = Records(np.array([[1.0]]), np.array([label]))
        gradient = LeastSquares(clip=clip, intercept=False).gradient(np.zeros(1), records, np.ones(1))
        assert abs(gradient[0]) <= clip * (1 + 1e-12)
        assert abs(clipped(np.array([label]), clip, 1)[0]) <= clip * (1 + 1e-12)


def test_rows_in_single_precision_are_measured_in_double():
    rows = np.random.default_rng(0).uniform(0, 1, (50, 784)).astype(np.float32)
    for p in (1, 2):
        exact = np.linalg.norm(rows.astype(float), p, axis=1)
        assert Records(rows, np.zeros(50)).row_norms(p) == pytest.approx(exact, rel=1e-14)
