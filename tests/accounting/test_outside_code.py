"""Well-meant classes of a user's must not open a road from a record to the outside."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from support import plan_of

import ldpnet
from ldpnet.accounting.guarantee import Loss, no_guarantee
from ldpnet.extend import (
    Algorithm,
    Assumption,
    Channel,
    DecentralizedSgd,
    Gaussian,
    GaussianGradient,
    GossipDynamics,
    Model,
    Records,
    Table,
)
from ldpnet.records import RowBounds, clipped

RING = {"kind": "ring", "agents": 3}
NOISY = {"topology": RING, "algorithm": {"kind": "dsgd", "step": 0.1}, "mechanism": "gaussian", "rounds": 5}
PUBLIC = frozenset({Assumption.PUBLIC_SIZES, Assumption.PUBLIC_PREPROCESSING})
BUFFER = np.zeros((1, 1))


@dataclass(frozen=True, kw_only=True)
class LookAhead(Model):
    def record_gradients(self, theta, records):
        theta -= 0.5 * (theta - records.features[0])
        return theta - records.features


@dataclass(frozen=True, kw_only=True)
class Thrifty(Model):
    def record_gradients(self, theta, records):
        return np.subtract(theta, records.features, out=BUFFER)


@pytest.mark.parametrize(("model", "expected"), [(LookAhead, [-0.5, 0, -1]), (Thrifty, [-1, 0, -1])])
def test_a_model_cannot_carry_one_record_to_theta_or_to_the_others(model, expected):
    theta, records = np.zeros(1), Records(np.array([[1.0], [0.0], [500.0]]), np.zeros(3))
    assert model(clip=1).clipped_gradients(theta, records).ravel().tolist() == expected
    assert theta.tolist() == [0]


@pytest.mark.parametrize("shortcut", ["in_closed_form", "is_linear_in_records"])
def test_a_model_that_takes_a_shortcut_past_the_clip_has_no_guarantee(shortcut):
    model = type("Quick", (Thrifty,), {shortcut: True})(clip=1)
    forecast = ldpnet.check(data=[np.zeros((9, 1))] * 3, model=model, **NOISY)
    assert forecast["guarantee"]["reason"] == f"Quick has its own `{shortcut}`, so clipping is not enforced"


def table(features, labels, classes=None, **options):
    @dataclass(frozen=True, kw_only=True)
    class Mine(Table):
        keeps = PUBLIC
        public_classes = classes

        def read(self):
            return features, np.array(labels)

    return {"data": Mine(test_fraction=0, **options)}


def test_a_table_is_covered_only_if_its_classes_are_public():
    rows, labels, model = np.ones((30, 1)), [0, 1] * 15, {"kind": "softmax", "clip": 1}
    assert not ldpnet.run(table(rows, labels), model=model, engine="inline", **NOISY).guarantee.covered
    declared = ldpnet.run(table(rows, labels, [0, 1, 7]), model=model, engine="inline", **NOISY)
    assert declared.guarantee.covered
    assert declared.theta.shape == (3, 2 * 3)
    with pytest.raises(ldpnet.InputError, match="do not have the labels 1"):
        ldpnet.check(table(rows, labels, [0, 7]), model=model, **NOISY)


def test_a_regression_on_a_table_learns_its_labels_and_not_their_ranks():
    problem = plan_of(table(np.ones((3, 1)), [-1.5, 40, 7]), model="least_squares", **NOISY).problem
    assert sorted(shard.labels.item() for shard in problem.shards) == [-1.5, 7, 40]
    assert problem.classes == []


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_narrow_rows_stay_within_the_limits_that_the_proof_uses(dtype):
    rows = np.random.default_rng(0).uniform(0, 3, (300, 7)).astype(dtype)
    rows[0, 0] = np.inf
    rows[1], rows[2] = 1.5e-4, 1e-23  # Their squares underflow.
    for options in ({"row_l2": 0.7}, {"row_l1": 0.7}, {"bound": 0.3}, {"row_l2": 2e-4}, {"row_l2": 1e-24}):
        config = table(rows, [0, 1] * 150, [0, 1], **options)
        problem = plan_of(config, model={"kind": "logistic", "intercept": False}, **NOISY).problem
        held, bounds = np.vstack([shard.features for shard in problem.shards]).astype(float), problem.bounds
        for p, limit in ((1, bounds.l1), (2, bounds.l2), (np.inf, bounds.box)):
            assert np.linalg.norm(held, p, axis=1).max() <= limit * (1 + 1e-15)
    assert np.isfinite(RowBounds(7).enforce(rows)).all()
    assert clipped(np.array([1e-4], dtype), 1e-5, 2) == pytest.approx([1e-5])


def twins():
    for value in (1.0, 100.0):
        shards = [(np.ones((100, 1)), np.arange(100) % 2) for _ in range(3)]
        shards[0][0][0] = value
        yield shards


def test_no_record_decides_whether_a_certified_run_starts():
    settings = NOISY | {"mechanism": {"kind": "duchi", "epsilon": 0.01}, "rounds": 30}
    first, second = (ldpnet.check(data=shards, model="least_squares", **settings) for shards in twins())
    assert first["agents"][0]["delta"] == second["agents"][0]["delta"] < 1


@dataclass(frozen=True, kw_only=True)
class Unrounded(Gaussian):
    uniforms = 0
    proof = GaussianGradient()


def test_no_record_sets_the_step_under_a_claimed_proof():
    settings = {"topology": RING, "model": {"kind": "logistic", "clip": 1}, "mechanism": Unrounded()}
    assert len({ldpnet.check(data=shards, **settings)["step"] for shards in twins()}) == 1


@dataclass(frozen=True, kw_only=True)
class AdaptThenCombine(Algorithm):
    """It sends θ after the round's gradient, which the dynamics do not allow for."""

    exchanges = 2
    dynamics = GossipDynamics()

    def channels(self, dimension, agents, gain_rounds):
        return (Channel("theta", "theta", dimension, exchange=1),)

    def update(self, state, position, inputs):
        theta = state["theta"]
        if inputs.exchange:
            return {"theta": position.kept * theta + inputs.mixed["theta"]}, inputs.gain
        return {"theta": theta - inputs.step * inputs.gradient(theta)}, inputs.gain


def test_dynamics_do_not_cover_a_round_of_two_exchanges():
    agent = ldpnet.check("sensors", algorithm=AdaptThenCombine(), rounds=1)["agents"][0]
    assert agent["delta"] == 1
    assert "one exchange of theta a round" in agent["delta_reason"]


def test_the_checks_of_an_algorithm_see_neither_records_nor_keys():
    seen = []

    @dataclass(frozen=True, kw_only=True)
    class Curious(DecentralizedSgd):
        def check_gains(self, plans):
            seen.extend((plan.shard.held, plan.key.secret) for plan in plans)

    ldpnet.check(topology=RING, data=next(twins()), model="logistic", algorithm=Curious())
    assert seen == [(None, b"")] * 3


def test_a_lost_guarantee_takes_epsilon_with_it_even_where_delta_was_1_already():
    only_epsilon = Loss(1.0, math.inf, None, 4.2, 1e-5, 2.0)
    assert only_epsilon.at_least(no_guarantee("exposed")) == no_guarantee("exposed")
    assert only_epsilon.at_least(Loss(1.0, math.inf, None, 5.0, 1e-5, 1.0)) == Loss(
        1.0, math.inf, None, 5.0, 1e-5, 2.0
    )
    assert Loss(0.1, 0.1, None, 1.0, 1e-5).at_least(Loss(0.2, 0.2)) == Loss(0.2, 0.2, None, 1.0, 1e-5)
