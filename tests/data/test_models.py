import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from ldpnet.models.base import enforced_limits
from ldpnet.models.convex import LeastSquares, Logistic, Mean, Softmax
from ldpnet.models.objective import Objective
from ldpnet.records import Records, RowBounds

KINDS = [Mean, LeastSquares, Logistic, Softmax]


def sample(model, rng, rows, bounds=None):
    classes = 3 if isinstance(model, Softmax) else 2
    features = 3 * rng.standard_normal((rows, 4))
    features = bounds.enforce(features) if bounds else features
    return Records(model.prepare(features), rng.integers(classes, size=rows)), model.dimension(4, classes)


@pytest.mark.parametrize("kind", KINDS)
def test_gradient_is_the_derivative_of_the_loss(kind):
    rng, model = np.random.default_rng(0), kind()
    records, dimension = sample(model, rng, 7)
    theta, weights = rng.standard_normal(dimension) / 3, rng.random(7)
    numeric = approx_fprime(theta, lambda point: model.losses(point[None], records)[0] @ weights)
    assert model.gradient(theta, records, weights) == pytest.approx(numeric, abs=1e-4)
    assert model.gradient(np.array([theta, theta]), records, weights)[1] == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("norm", [1, 2])
def test_each_record_is_clipped_on_its_own(kind, norm):
    rng = np.random.default_rng(1)
    records, dimension = sample(kind(), rng, 9)
    theta = rng.standard_normal(dimension)
    each = [kind().gradient(theta, records[i : i + 1], np.ones(1)) for i in range(9)]
    expected = sum(g * min(1, 0.5 / np.linalg.norm(g, norm)) for g in each)
    assert kind(clip=0.5, clip_norm=norm).gradient(theta, records, np.ones(9)) == pytest.approx(expected)


@given(
    st.sampled_from(KINDS),
    st.sampled_from([1, 2]),
    st.sampled_from([None, 0.3, 3]),
    st.sampled_from([1, 2]),
    st.sampled_from([RowBounds(4, box=1), RowBounds(4, l2=2), RowBounds(4, l1=3, box=0.9)]),
    st.integers(0, 999),
)
def test_constants_bound_real_gradients(kind, p, clip, clip_norm, bounds, seed):
    rng, model = np.random.default_rng(seed), kind(clip=clip, clip_norm=clip_norm, l2=0.1)
    records, dimension = sample(model, rng, 12, bounds)
    theta = rng.standard_normal((20, dimension)) * rng.choice([0.01, 1, 5], (20, 1))
    nudge = 0.01 * rng.standard_normal(theta.shape) * (rng.random(theta.shape) < 0.3)

    def gradients(points):
        return np.array(
            [model.gradient(points, records[i : i + 1], np.ones(1)) + 0.1 * points for i in range(12)]
        )

    here = gradients(theta)
    apart = np.linalg.norm(here[:, None] - here, p, axis=-1).max()
    assert apart <= enforced_limits(model, bounds, dimension).sensitivity[p] + 1e-9
    moved = np.linalg.norm(gradients(theta + nudge) - here, p, axis=-1)
    assert (
        moved
        <= enforced_limits(model, bounds, dimension).lipschitz[p] * np.linalg.norm(nudge, p, axis=1) + 1e-9
    ).all()


def test_constants_of_one_hot_rows():
    bounds = RowBounds(117, l1=22, box=1)
    assert [Logistic().sensitivity(bounds, p) for p in (1, 2)] == pytest.approx([46, 2 * math.sqrt(23)])
    assert [Softmax().lipschitz(bounds, p) for p in (1, 2)] == pytest.approx([11.5, 11.5])


def test_central_optimum_agrees_with_scikit_learn():
    rng, model = np.random.default_rng(2), Logistic(l2=0.05)
    shards = [sample(model, rng, rows)[0] for rows in (20, 60)]
    weights = np.repeat([1 / 40, 1 / 120], [20, 60])
    features, labels = np.vstack([s.features for s in shards]), np.concatenate([s.labels for s in shards])
    theirs = LogisticRegression(C=20, fit_intercept=False, tol=1e-12, solver="newton-cg")
    theirs.fit(features, labels, weights)
    objective = Objective(model, shards, 5)
    assert objective.optimum == pytest.approx(theirs.coef_[0], abs=1e-6)
    assert abs(objective.values(theirs.coef_) - objective.values(objective.optimum[None])) < 1e-10
    assert objective.warning is None
