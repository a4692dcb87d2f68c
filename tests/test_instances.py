"""Parts that are passed from Python as instances."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest
from annotated_types import Le
from support import SMALL, plan_of

import ldpnet
from ldpnet.extend import DecentralizedSgd, Gaussian, Mean, Quantizer, Rounding, StepOptions, Tracking

RING = SMALL | {"topology": {"kind": "ring", "agents": 3}, "rounds": 5, "runtime": {"engine": "inline"}}


@dataclass(frozen=True, kw_only=True)
class Own(Quantizer):
    rule: Callable = np.floor
    table: np.ndarray | None = None
    share: Annotated[float, Le(1)] = 0.5
    levels: int = 1

    def quantize(self, scaled, dither):
        return self.rule(scaled + dither)


@pytest.mark.parametrize(
    ("instance", "section"),
    [
        (
            {"algorithm": DecentralizedSgd(step=np.float32(0.25))},
            {"algorithm": {"kind": "dsgd", "step": 0.25}},
        ),
        (
            {"algorithm": Tracking(step={"initial": 0.1, "decay": 1})},
            {"algorithm": {"step": StepOptions(0.1, 1)}},
        ),
        ({"algorithm": Tracking(), "step": 0.1}, {"algorithm": "tracking", "step": 0.1}),
        ({"mechanism": Rounding(grid=3), "mechanism.grid.decay": 1}, {"grid": {"initial": 3, "decay": 1}}),
        ({"mechanism": Rounding(), "mechanism.grid.initial": 2}, {}),
        ({"model": Mean(clip=np.int64(2))}, {"model.clip": 2}),
    ],
)
def test_an_instance_takes_the_shorthand_of_a_config(instance, section):
    assert plan_of(RING, instance).config == plan_of(RING, section).config


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"model": Mean(clip=-1)}, "model.clip: should be greater than 0"),
        ({"model": Mean(clip=1, clip_norm=3)}, "model.clip_norm"),
        ({"mechanism": Gaussian(noise=float("nan"))}, "mechanism.noise"),
        ({"mechanism": Own(share="half")}, "mechanism.share"),
        ({"mechanism": Own(share=2)}, "mechanism.share"),
        ({"algorithm": Tracking(step=StepOptions(-1))}, "algorithm.step.initial"),
        ({"algorithm": Tracking(gradient="all")}, "algorithm.gradient"),
        ({"mechanism": Own(), "mechanism.shar": 1}, "did you mean 'share'"),
        ({"mechanism": None}, '"none"'),
    ],
)
def test_an_instance_is_checked_as_a_config_is(arguments, expected):
    with pytest.raises(ldpnet.InputError, match=expected):
        ldpnet.check(RING, settings=arguments)


@pytest.mark.parametrize("levels", [0.5, None, "auto"])
def test_a_loose_hint_in_a_class_from_outside_refuses_nothing(levels):
    assert plan_of(RING, mechanism=Own(levels=levels)).config.mechanism.levels == levels


def test_fields_that_are_no_settings_are_left_alone():
    own = Own(grid=2, rule=np.ceil, table=np.arange(3))
    found = plan_of(RING, mechanism=own, seed=None).config.mechanism
    assert (found.rule is np.ceil, found.table is own.table, own.grid) == (True, True, 2)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda x: x, "finite whole numbers, not"),
        (lambda x: x * np.nan, "not nan"),
        (lambda x: np.full(x.shape, np.inf), "not inf"),
        (lambda x: None, "not None"),
        (lambda x: np.floor(x[..., :1]), "its input's shape"),
        (lambda x: np.floor(x) + 1j, "complex"),
    ],
)
def test_a_quantizer_that_breaks_its_contract_is_named(rule, expected):
    with pytest.raises(ldpnet.RunError, match=f"Own.quantize must return .*{expected}"):
        ldpnet.run(RING, mechanism=Own(rule=rule))


def test_a_quantizer_may_return_integers():
    found = ldpnet.run(RING, mechanism=Own(rule=lambda x: np.floor(x).astype(np.int32)))
    np.testing.assert_array_equal(found.theta, ldpnet.run(RING, mechanism="rounding").theta)
