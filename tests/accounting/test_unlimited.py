import pytest
from support import REFERENCE

import ldpnet

SHARD = {"name": "planned", "records": 500, "features": 2, "bound": 2}
BROADCAST = {"mechanism.kind": "smooth", "algorithm.gradient_at": "broadcast"}


def agents(settings, **arguments):
    return ldpnet.check(REFERENCE, settings=settings, **arguments)["agents"]


def test_reference_values():
    expected = [0.0440538, 0.2440294, 0.0945697, 0.0516209, 0.0521502]
    chosen = {"algorithm.eigenvector": "exact", "mechanism.bound": "recursion"}
    found = [agent["delta_unlimited"] for agent in agents(chosen)]
    assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        BROADCAST | {"mechanism.psi_scale": 0.3},
        BROADCAST
        | {"algorithm.step.offset": 300, "algorithm.step.initial": 0.01, "mechanism.grid.offset": 9},
        {"mechanism.grid.offset": 5000, "mechanism.grid.initial": 0.1, "data.stream.initial": 10**6},
        {"algorithm.gradient": "batch", "mechanism.grid.decay": 0.7},
        BROADCAST | {"data": SHARD, "algorithm.step.decay": 1.2},
        BROADCAST | {"data": SHARD | {"stream": {"per_round": 100}}, "algorithm.gradient": "batch"},
        BROADCAST
        | {
            "data": SHARD | {"stream": {"mode": "resample"}},
            "algorithm.step.decay": 1.2,
            "mechanism.grid.initial": 90,
        },
        {"mechanism": {"kind": "gaussian", "noise": {"initial": 0.1, "decay": 0.3}}},
        {"mechanism": {"kind": "gaussian", "noise": 0.1}, "algorithm.gradient": "batch"},
    ],
)
def test_limit_from_a_short_run_covers_a_long_one(settings):
    for short, long in zip(agents(settings, rounds=50), agents(settings, rounds=60_000), strict=True):
        assert long["delta"] * (1 - 1e-9) <= short["delta_unlimited"] < 1


@pytest.mark.parametrize(
    ("settings", "condition"),
    [
        ({"mechanism.grid.decay": 0.7}, "must be below 0.7"),
        ({"data": SHARD}, "finite shard is reused"),
        (
            {"data": SHARD | {"stream": {"mode": "resample"}}, "algorithm.gradient": "batch"},
            "finite shard is reused",
        ),
        ({"algorithm.gradient": "batch", "mechanism.grid.decay": 0.8}, "later records"),
        ({"algorithm.step": 0.5, "mechanism": {"kind": "smooth", "grid": 1}}, "spectral radius"),
        ({"topology": {"theta": {"edges": [[0, 1]]}, "psi": {"edges": [[1, 0]]}}}, "receives no θ"),
        ({"step": lambda t: 0.1 / (t + 1)}, "from Python"),
    ],
)
def test_the_failing_condition_is_named(settings, condition):
    agent = agents(settings, rounds=10)[0]
    assert agent["delta_unlimited"] == 1
    assert condition in agent["delta_unlimited_reason"]
