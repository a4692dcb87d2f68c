import numpy as np
import pytest
from scipy import integrate, stats
from support import FIVE, plan_of, rounds_of

import ldpnet
from ldpnet.accounting.gaussian import gaussian_delta, gaussian_epsilon, gaussian_mu
from ldpnet.accounting.moments import ORDERS, moments, moments_epsilon, step_moments

TABLE = [
    (4, 10_000, 1.258575, 1.035490),
    (4, 40_000, 2.575873, 2.212906),
    (4, 100, 0.370642, 0.089660),
    (2, 10_000, 2.735445, 2.353093),
    (8, 10_000, 0.620886, 0.480849),
    (1, 1000, 2.538348, 2.107753),
]


@pytest.fixture
def dpa():
    return pytest.importorskip("dp_accounting")


def event(dpa, multiplier, rounds):
    return dpa.SelfComposedDpEvent(dpa.PoissonSampledDpEvent(0.01, dpa.GaussianDpEvent(multiplier)), rounds)


def test_single_moments():
    assert step_moments(0.01, 4)[[0, 7, 31]] == pytest.approx(
        [6.449425094e-6, 2.332451876e-4, 3.476043840e-3], 1e-8
    )


@pytest.mark.parametrize(("multiplier", "rounds", "classic", "improved"), TABLE)
def test_reference_table_and_dp_accounting(dpa, multiplier, rounds, classic, improved):
    alpha = rounds * step_moments(0.01, multiplier)
    assert ((alpha + np.log(1e5)) / ORDERS)[:32].min() == pytest.approx(classic, abs=1e-6)
    assert moments_epsilon(alpha, 1e-5) == pytest.approx(improved, abs=1e-6)
    theirs = dpa.rdp.RdpAccountant(ORDERS + 1).compose(event(dpa, multiplier, rounds))
    assert moments_epsilon(alpha, 1e-5) == pytest.approx(theirs.get_epsilon(1e-5), abs=1e-7)


def test_varying_noise_is_rounded_towards_caution():
    multipliers = np.linspace(2, 3, 50)
    exact = sum(step_moments(0.01, m) for m in multipliers)[:20]
    rounded = moments(0.01, multipliers[0], 1, multipliers[1:])[:20]
    assert (exact <= rounded).all()
    assert rounded == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize(("mu", "epsilon"), [(0.3, 0), (0.3, 1), (2, 0.5), (5, 20)])
def test_gaussian_curve_against_the_integral(mu, epsilon):
    start = epsilon / mu + mu / 2
    delta = integrate.quad(lambda x: stats.norm.pdf(x - mu) - np.exp(epsilon) * stats.norm.pdf(x), start, 60)[
        0
    ]
    assert gaussian_delta(mu, epsilon) == pytest.approx(delta, rel=1e-6)
    assert gaussian_epsilon(mu, delta) == pytest.approx(epsilon, abs=1e-6)
    assert gaussian_mu(delta, epsilon) == pytest.approx(mu, rel=1e-6)


def test_full_batches_compose_exactly(dpa):
    data, model = {"records": 200, "features": 3}, {"kind": "logistic", "clip": 1}
    mechanism = {"kind": "gaussian", "noise": 0.5}
    agent = ldpnet.check(graph=FIVE, data=data, model=model, step=1, rounds=100, mechanism=mechanism)[
        "agents"
    ][0]
    assert agent["delta"] == pytest.approx(2 * stats.norm.cdf(0.1) - 1)  # μ = √100 · (2/200)/0.5
    assert agent["epsilon"] == pytest.approx(dpa.get_epsilon_gaussian(5, 1e-5), abs=1e-6)


@pytest.mark.parametrize("secure", [False, True])
def test_agents_add_the_stated_noise_and_divide_by_the_expected_batch(secure):
    chosen = {"data.stream": {"mode": "poisson", "rate": 0.1}, "algorithm.gradient": "batch"}
    rows = np.tile([-1e6, *[0] * 40], (20, 1))  # Each clipped gradient is the first unit vector.
    mechanism = {"kind": "gaussian", "noise_multiplier": 0.2}
    arguments = {"model": {"kind": "mean", "clip": 1}, "step": 1e-9, "secure": secure}
    plans = plan_of(graph=FIVE, data=[rows] * 5, mechanism=mechanism, settings=chosen, **arguments).agents
    gradients = np.array([group.gradient(group.state["theta"], None) for group, _ in rounds_of(plans, 800)])
    assert stats.kstest(gradients[:, :, 1:].ravel(), stats.norm(0, 0.1).cdf).pvalue > 1e-9
    assert gradients[:, :, 0].mean() == pytest.approx(1, abs=0.07)
    assert gradients[:, :, 0].var() == pytest.approx(20 * 0.1 * 0.9 / 4 + 0.01, rel=0.2)
