import numpy as np
import pytest
from scipy import optimize, stats
from support import SMALL

import ldpnet
from ldpnet.accounting.proofs.records import loss_from_uses
from ldpnet.agents.mechanisms.catalogue import MECHANISMS
from ldpnet.agents.mechanisms.local import HYBRID_THRESHOLD

DRAWS = 400_000
UNIFORM = np.random.default_rng(0).random((3, DRAWS))
VARIANCES = {  # At ε = 0.5, 1, 2 and 4.
    ("scdf", 0): [31.668069, 7.672421, 1.691207, 0.264500],
    ("staircase", 0.5): [31.669763, 7.678727, 1.710273, 0.292035],
    ("duchi", 0): [16.670792, 4.682694, 1.724062, 1.076022],
    ("piecewise", 0): [17.701757, 3.682103, 0.645588, 0.084836],
    ("piecewise", 1): [21.222569, 5.223597, 1.227565, 0.241354],
    ("hybrid", 0): [16.670792, 4.288992, 1.042336, 0.218979],
}
LOCAL = ["scdf", "staircase", "duchi", "piecewise", "hybrid"]


def outputs(kind, t, epsilon):
    return MECHANISMS[kind]().perturb(np.full(DRAWS, float(t)), epsilon, UNIFORM)


@pytest.mark.parametrize(("kind", "t"), VARIANCES)
def test_means_and_variances(kind, t):
    for epsilon, variance in zip([0.5, 1, 2, 4], VARIANCES[kind, t], strict=True):
        assert outputs(kind, t, epsilon).var() == pytest.approx(variance, rel=0.02)
        assert outputs(kind, -0.7, epsilon).mean() == pytest.approx(
            -0.7, abs=4 * np.sqrt(3 * variance / DRAWS)
        )


@pytest.mark.parametrize("kind", LOCAL)
def test_likelihood_ratios_reach_and_never_pass_epsilon(kind):
    drawn = [outputs(kind, t, 1.0) for t in (-1, 0.3, 1)]
    edges = np.linspace(-5, 5, 41)
    counts = np.array([np.histogram(values, edges)[0] for values in drawn])
    common = counts[:, counts.max(axis=0) > 8000]
    assert np.log(common.max(axis=0) / common.min(axis=0)).max() == pytest.approx(1, abs=0.08)
    p, q = (MECHANISMS[kind]().likelihood(np.array(t), 1.0, drawn[2]) for t in (1.0, -1.0))
    assert np.abs(np.log(q / p)).max() == pytest.approx(1)
    assert (q / p).mean() == pytest.approx(1, abs=0.01)


def test_piecewise_overtakes_duchi_at_1_29():
    def lead(epsilon):
        return outputs("piecewise", 1, epsilon).var() - outputs("duchi", 0, epsilon).var()

    assert optimize.brentq(lead, 1, 2, xtol=1e-3) == pytest.approx(1.2897847, abs=0.02)
    assert pytest.approx(0.6093525) == HYBRID_THRESHOLD


@pytest.mark.parametrize(("kind", "variance"), [("piecewise", 3.246146), ("hybrid", 4.235247)])
def test_two_of_ten_coordinates(kind, variance):
    rng, mechanism = np.random.default_rng(1), MECHANISMS[kind](limit=2)
    sums = [
        mechanism.weighted_sum(np.ones((9, 10)), np.full(9, 1 / 6), 5, rng.random((4, 9, 2)))
        for _ in range(6000)
    ]
    assert np.mean(sums, axis=0) == pytest.approx(1.5, abs=0.11)
    assert np.var(sums) == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("uses", [1, 2, 3, 10, 101])
def test_composition_is_that_of_randomized_response(uses):
    truthful, counts = np.exp(0.3) / (1 + np.exp(0.3)), np.arange(uses + 1)
    variation = (
        np.abs(stats.binom.pmf(counts, uses, truthful) - stats.binom.pmf(counts, uses, 1 - truthful)).sum()
        / 2
    )
    assert (loss_from_uses(uses, 0.3).delta, loss_from_uses(uses, 0.3).epsilon) == pytest.approx(
        (variation, 0.3 * uses)
    )


@pytest.mark.parametrize(
    ("kind", "variance"), [("laplace", 8 + 1 / 12), ("gaussian_messages", 4 + 1 / 12), ("ternary", 0.21)]
)
def test_message_mechanisms_draw_what_they_say(kind, variance):
    mechanism = MECHANISMS[kind]()
    integers = mechanism.quantize(np.full(DRAWS, -0.3), mechanism.dither(UNIFORM))
    assert (integers.mean(), integers.var()) == pytest.approx((-0.3, variance), rel=0.02, abs=0.015)
    values, counts = np.unique(integers, return_counts=True)
    assert counts / DRAWS == pytest.approx(mechanism.probability(np.array(-0.3), values), abs=0.003)


def test_message_noise_is_priced_like_the_quantizers_of_the_same_norm():
    def first_agent(kind, scale):
        return ldpnet.check(SMALL, mechanism={"kind": kind, scale: {"initial": 9, "decay": 0.6}})["agents"][0]

    laplace, cost = first_agent("laplace", "noise"), first_agent("rounding", "grid")["delta"]
    assert (laplace["epsilon"], laplace["delta"]) == pytest.approx((cost, np.tanh(cost / 2)))
    mu = np.arcsin(first_agent("smooth", "grid")["delta"]) / np.sqrt(1.5)
    assert first_agent("gaussian_messages", "noise")["delta"] == pytest.approx(2 * stats.norm.cdf(mu / 2) - 1)


def test_compressors():
    values = np.tile([3.0, -4.0, 0.5, 0.0], (20_000, 1))
    dither = np.random.default_rng(0).random(values.shape)

    def decoded(kind, **options):
        return np.multiply(*MECHANISMS[kind](**options).encode(values, None, dither))

    assert decoded("top_k", k=2)[0] == pytest.approx([3, -4, 0, 0], abs=1e-4)
    assert decoded("rand_k", k=1, unbiased=True).mean(axis=0) == pytest.approx(values[0], abs=0.15)
    assert decoded("qsgd", levels=2).mean(axis=0) == pytest.approx(values[0], abs=0.03)
    assert np.unique(decoded("qsgd", levels=2)[:, 0]) == pytest.approx(np.array([0.5, 1]) * np.sqrt(25.25))
    assert "claims no privacy" in ldpnet.check(SMALL, mechanism="qsgd")["agents"][0]["delta_reason"]
