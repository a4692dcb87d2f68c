"""What the round lets an algorithm or a model from outside do with the data."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pytest
from support import SMALL, invoke

import ldpnet
from ldpnet.extend import (
    Algorithm,
    Channel,
    GossipDynamics,
    LeastSquares,
    Logistic,
    Mean,
    Quantizer,
    Rounding,
    Softmax,
    StepOptions,
)

ROWS = np.array([[0.1, -0.2], [0.3, 0.4], [-0.5, 0.6], [0.7, 0.8]])
PAIR = {
    "topology": {"edges": [[0, 1], [1, 0]]},
    "data": [ROWS, -ROWS],
    "model": {"kind": "mean", "clip": 1},
    "mechanism": {"kind": "gaussian", "noise": 5},
    "rounds": 9,
    "step": 0.1,
    "engine": "inline",
}


def algorithm(direction: Callable, **attributes):
    """Gossip that descends along `direction(theta, inputs)`."""

    def update(self, state, position, inputs):
        theta = state["theta"]
        descent = inputs.step * direction(theta, inputs)
        return {"theta": position.kept * theta + inputs.mixed["theta"] - descent}, inputs.gain

    members = {"__module__": __name__, "update": update, **attributes}
    return dataclass(frozen=True, kw_only=True)(type("Mine", (Algorithm,), members))


def run(rule, **changes):
    return ldpnet.run(**PAIR | {"algorithm": rule(step=StepOptions(0.1)), "step": None} | changes)


def descend(theta, inputs):
    return inputs.gradient(theta)


def look_ahead(theta, inputs):
    return inputs.gradient(theta - inputs.step * inputs.gradient(theta))


@pytest.mark.parametrize(("direction", "calls"), [(descend, 1), (look_ahead, 2)])
def test_any_algorithm_is_certified_under_noise_on_the_gradient(direction, calls):
    result = run(algorithm(direction, gradient_calls=calls))
    mu = math.sqrt(9 * calls) * 2 / (4 * 5)  # Replacing one of 4 clipped records, under noise of 5.
    epsilon, cdf = result.guarantee.epsilon, NormalDist().cdf
    assert result.delta == pytest.approx([2 * cdf(mu / 2) - 1] * 2)
    level = cdf(mu / 2 - epsilon / mu) - math.exp(epsilon) * cdf(-mu / 2 - epsilon / mu)
    assert level == pytest.approx(1e-5)
    assert (result.guarantee.is_claimed, result.summary["export"]["covered"]) == (False, True)


def test_without_a_claim_it_has_no_guarantee_under_a_quantizer():
    assert run(algorithm(descend), mechanism="smooth").guarantee.reason == "no proof covers Smooth with Mine"


@pytest.mark.parametrize("hears_each", [False, True])
def test_losses_cost_the_guarantee_and_must_be_asked_for(hears_each):
    seen = []

    def peek(theta, inputs):
        seen.append(inputs.loss(np.zeros_like(theta)))
        return inputs.gradient(theta)

    with pytest.raises(ldpnet.RunError, match="only an algorithm that `reveals_losses`"):
        run(algorithm(peek, hears_each=hears_each))
    assert not seen
    result = run(algorithm(peek, hears_each=hears_each, reveals_losses=True))
    assert seen[0].ravel() == pytest.approx([np.square(ROWS).sum() / 8] * 2)
    assert (result.delta.tolist(), result.guarantee.curve) == ([1, 1], [])
    assert result.guarantee.reason == "Mine reveals each agent's loss exactly"


def ignoring_errors(direction):
    def careless(theta, inputs):
        with contextlib.suppress(Exception):
            return direction(theta, inputs)
        return np.zeros_like(theta)

    return careless


@pytest.mark.parametrize("wrap", [lambda direction: direction, ignoring_errors], ids=["raised", "caught"])
@pytest.mark.parametrize(
    ("direction", "message"),
    [
        (look_ahead, "declares 1 gradient_calls a round"),
        (lambda theta, inputs: inputs.gradient(np.stack([theta, theta]))[0], r"\(2, 2\), not \(2, 2, 2\)"),
        (lambda theta, inputs: inputs.gradient(theta[0]), r"\(2, 2\), not \(2,\)"),
    ],
    ids=["two calls", "stacked points", "one point"],
)
def test_no_gradient_goes_uncounted(direction, message, wrap):
    with pytest.raises(ldpnet.RunError, match=f"in round 0: .*{message}"):
        run(algorithm(wrap(direction)))


def test_an_error_that_a_record_causes_cannot_be_caught():
    def gradient(theta, X, y):
        if X.min() < -0.75:
            raise ValueError("out of range")
        return theta - X

    model = ldpnet.custom_model(gradient=gradient, clip=1)
    with pytest.raises(ldpnet.RunError, match=r"agent 1 failed in round 0: .*out of range") as failure:
        run(algorithm(ignoring_errors(descend)), model=model)
    assert (failure.value.result.delta == 1).tolist() == [False, True]


def gradients_at(point, **changes):
    """Of both agents in 30 rounds, as [draw, coordinate]."""
    seen = []

    def probe(theta, inputs):
        seen.append(inputs.gradient(np.full_like(theta, point)))
        return np.zeros_like(theta)

    assert run(algorithm(probe), rounds=30, **changes).guarantee.delta < 1
    return np.concatenate(seen[-30:])  # Planning tries the algorithm out first.


@pytest.mark.parametrize("point", [1e17, -1e300, math.inf, math.nan])
@pytest.mark.parametrize("model", ["mean", "least_squares", "logistic", "softmax"])
def test_a_clipped_gradient_has_its_noise_at_any_point(model, point):
    data = PAIR["data"] if model == "mean" else [(ROWS, [0, 1, 0, 1])] * 2
    gradients = gradients_at(point, model={"kind": model, "clip": 1}, data=data)
    assert np.abs(gradients).max() < 30
    assert gradients.std(axis=0) == pytest.approx(5, rel=0.35)


@pytest.mark.parametrize("l2", [0, 0.5])
def test_rounding_beside_a_huge_term_does_not_tell_records_apart(l2):
    """Floats near 2^60 are 256 apart, so θ less a mean of 128 ± 1 would round one way or the other.

    Noise of deviation 30 that is added afterwards is lost, and that which is added before decides it.
    """
    settings = {"model": {"kind": "mean", "l2": l2}, "mechanism": {"kind": "gaussian", "noise": 30}}
    for mean in (127.0, 129.0):
        data = {"data": [np.full((100, 1), -mean)] * 2, "settings": {"data.bound": 130}}
        rounded_up = gradients_at(2.0**60, **settings, **data) > (1 + l2) * 2.0**60
        assert 0.25 < rounded_up.mean() < 0.75


def gain_rule(change):
    def update(self, state, position, inputs):
        theta, gain = state["theta"], change(inputs.gain)
        pull = gain * (inputs.mixed["theta"] - position.r * theta)
        return {"theta": theta + pull - inputs.step * inputs.gradient(inputs.sent("theta"))}, gain

    return algorithm(None, update=update, dynamics=GossipDynamics(at_broadcast=True))


def test_a_gain_other_than_the_planned_one_breaks_only_a_proof_on_messages():
    assert run(gain_rule(np.copy), mechanism={"kind": "smooth", "grid": 1}).guarantee.delta < 1
    halved = gain_rule(lambda gain: gain / 2)
    result = run(halved, mechanism={"kind": "smooth", "grid": 1})
    assert (result.delta.tolist(), "was not the planned one" in result.guarantee.reason) == ([1, 1], True)
    assert run(halved).delta.tolist() == run(algorithm(descend)).delta.tolist()


def test_a_gain_that_is_changed_in_place_does_not_pass_for_the_planned_one():
    def halve(gain):
        gain /= 2
        return gain

    with contextlib.suppress(ValueError):  # Refusing to write serves as well.
        assert run(gain_rule(halve), mechanism={"kind": "smooth", "grid": 1}).guarantee.delta == 1


@pytest.mark.parametrize("base", [Mean, LeastSquares, Logistic, Softmax])
def test_a_subclass_of_a_convex_model_is_clipped_record_by_record(base):
    @dataclass(frozen=True, kw_only=True)
    class Loud(base):
        def record_gradients(self, theta, records):
            gradients = np.zeros((*theta.shape[:-1], len(records), theta.shape[-1]))
            gradients[..., 0] = 1e6 * records.features[:, 0].sum()  # All records, if it is shown them.
            return gradients

    seen = []
    rule = algorithm(lambda theta, inputs: seen.append(inputs.gradient(theta)) or 0)
    data = [ROWS] * 2 if base is Mean else [(ROWS, [0, 1, 0, 1])] * 2
    run(rule, model=Loud(clip=2), data=data, mechanism="none", rounds=1, monitor={"gap": False})
    assert seen[0][:, 0] == pytest.approx([(2 + 2 - 2 + 2) / 4] * 2)
    assert not seen[0][:, 1:].any()
    result = run(algorithm(descend), model=Loud(clip=2), data=data, monitor={"gap": False})
    assert result.delta == pytest.approx([math.erf(3 * 4 / (4 * 5) / math.sqrt(8))] * 2)


def test_a_variable_that_is_never_sent_may_overflow():
    """Agent 1 sends no ψ. Its record puts that past 2^40 grid steps, which δ does not count."""
    chain = {"theta": {"edges": [[0, 1], [1, 0]]}, "psi": {"edges": [[0, 1]]}}
    settings = {"topology": chain, "model": "mean", "rounds": 3, "step": 0.1, "engine": "inline"}
    mechanism = {"kind": "rounding", "grid": 1, "psi_scale": 1e-9}
    result = ldpnet.run(data=[[[0.0]], [[1e7]]], mechanism=mechanism, history=True, **settings)
    assert (result.status, np.abs(result.psi_history[-1, 1]).item() / 1e-9 > 2**40) == ("complete", True)
    with pytest.raises(ldpnet.RunError, match="agent 0 failed in round 1: overflow: psi"):
        ldpnet.run(data=[[[1e7]], [[0.0]]], mechanism=mechanism, **settings)


def test_resuming_names_the_part_from_python_that_it_cannot_load(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Mine(Rounding):
        pass

    ldpnet.run(**PAIR | {"mechanism": Mine()}, out=tmp_path)
    with pytest.raises(ldpnet.InputError, match=r"mechanism came from Python.*file\.py:Name"):
        ldpnet.resume(tmp_path, rounds=10)


def test_a_quantizer_may_use_its_output_array_again(tmp_path):
    outputs = {}

    class Frugal(Quantizer):
        def quantize(self, scaled, dither):
            return np.floor(scaled + dither, out=outputs.setdefault(scaled.shape, np.empty(scaled.shape)))

    settings = {"rounds": 20, "engine": "inline", "monitor": {"every": 50}}
    ldpnet.run(SMALL, mechanism=Frugal(), out=tmp_path / "own", **settings)
    ldpnet.run(SMALL, mechanism="rounding", out=tmp_path / "ours", **settings)
    own, ours = (invoke("replay", tmp_path / name, "--json").stdout for name in ("own", "ours"))
    assert own == ours


def test_sent_gives_the_last_release_of_a_variable_that_travels_twice_a_round():
    errors = []

    class Twice(Algorithm):
        exchanges = 2

        def channels(self, dimension, agents, gain_rounds):
            return tuple(Channel("theta", "theta", dimension, exchange=exchange) for exchange in (0, 1))

        def update(self, state, position, inputs):
            errors.append(np.abs(inputs.sent("theta") - state["theta"]).max())
            return {"theta": state["theta"] + 1}, inputs.gain

    ldpnet.run(SMALL, algorithm=Twice(), mechanism="none", rounds=3, engine="inline")
    assert max(errors) == 0
