"""Runs under `smooth` of a higher order."""

import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from support import plan_of, trace_bytes

import ldpnet
from ldpnet.agents.group import Group
from ldpnet.extend import FisherBound, Smooth

BASE = {
    "rounds": 20,
    "topology": {"edges": [[0, 1], [1, 0]]},
    "data": {"name": "sensors", "dimension": 7, "stream": {"per_round": 100}},
    "model": "mean",
    "algorithm": {"step": 0.1, "gradient_at": "broadcast"},
    "runtime": {"engine": "inline"},
}


def smooth(order):
    return {"kind": "smooth", "order": order, "target_delta": 0.1}


def test_engines_agree_and_the_run_verifies(tmp_path):
    for engine in ("inline", "processes"):
        result = ldpnet.run(BASE, mechanism=smooth(9), engine=engine, out=tmp_path / engine)
        assert 0.0999 < result.delta.max() <= 0.1
    assert trace_bytes(tmp_path / "inline") == trace_bytes(tmp_path / "processes")
    assert ldpnet.verify(tmp_path / "inline").ok


@pytest.mark.parametrize(("order", "most"), [(3, 1.65), (12, 1.18), (32, 1.06)])
def test_the_variance_at_one_delta_approaches_that_of_gaussian_noise(order, most):
    noisy = {"kind": "gaussian_messages", "noise": {"decay": 0.6}, "target_delta": 0.1}
    noise = ldpnet.check(BASE, mechanism=noisy)["agents"][0]["noise"]
    grid = ldpnet.check(BASE, mechanism=smooth(order))["agents"][0]["grid"]
    assert 1 < (order + 1) / 12 * grid**2 / noise**2 < most


def test_dithers_that_are_drawn_in_pieces_are_independent():
    group = Group(plan_of(BASE, mechanism=smooth(5)).agents)
    dithers = np.array([group._draws[t][0][1].ravel() for t in range(4000)])
    assert dithers.mean(axis=0) == pytest.approx(0.5, abs=0.05)
    assert np.cov(dithers.T) == pytest.approx(5 / 12 * np.eye(2 * 2 * 7), abs=0.04)


def test_the_highest_order_takes_about_the_memory_of_the_lowest():
    def peak(order):
        plans = plan_of(BASE, {"data.dimension": 50_000, "data.stream.per_round": 1}, mechanism=smooth(order))
        tracemalloc.start()
        Group(plans.agents).release()
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(32) < 1.2 * peak(2)


@pytest.mark.parametrize("order", [1, 33, 2.5, "many"])
def test_another_order_is_refused(order):
    with pytest.raises(ldpnet.InputError, match=r"mechanism\.order"):
        ldpnet.check(BASE, mechanism=smooth(order))


def test_a_subclass_keeps_its_own_uniforms_and_whole_vectors():
    shapes = []

    @dataclass(frozen=True, kw_only=True)
    class Three(Smooth):
        order: int = 3
        uniforms = 3
        proof = FisherBound(3.137)

        def dither(self, uniform):
            shapes.append((len(uniform), uniform.shape[-1]))
            return uniform.sum(axis=0) - 1

    assert ldpnet.run(BASE, mechanism=Three(target_delta=0.1)).guarantee.is_claimed
    assert set(shapes) == {(3, 7)}
