"""No δ without a proof that covers every part of the run."""

import json
from dataclasses import dataclass

import pytest
from support import SMALL, invoke, write_config

import ldpnet
from ldpnet.agents.algorithms.base import StepOptions
from ldpnet.agents.overlays.base import UNTOUCHED, Attached, Overlay
from ldpnet.agents.overlays.faults import Faults
from ldpnet.extend import Assumption, DecentralizedSgd, Gaussian, Rounding, Smooth, Tracking

HONEST = SMALL | {"rounds": 10, "runtime": {"engine": "inline"}}
HOSTILE = HONEST | {"byzantine": {"agents": 1, "behaviour": "sign_flip"}}
RING = HONEST | {"topology": {"kind": "ring", "agents": 3}, "algorithm": {"kind": "dsgd", "step": 0.1}}
STEERED = "a hostile agent can steer a gain"


def deltas(outlook):
    return [agent["delta"] for agent in outlook["agents"]]


def test_an_online_gain_beside_a_hostile_agent_has_no_guarantee_anywhere(tmp_path):
    config, out = write_config(tmp_path, HOSTILE), tmp_path / "out"
    for command in (["check", config], ["run", config, "--out", out], ["resume", out, "--rounds", 12]):
        assert f"no guarantee for any agent: {STEERED}" in invoke(*command).stdout
    result = ldpnet.load(out)
    assert (
        deltas(ldpnet.check(HOSTILE)) == result.delta.tolist() == result.delta_unlimited.tolist() == [1] * 5
    )
    assert (result.metrics["delta"][:, :4] == 1).all()
    privacy = json.loads((out / "model.json").read_text())["privacy"]
    assert (privacy["covered"], privacy["delta"]) == (False, 1)


@pytest.mark.parametrize("aim", ["target_delta", "budget"])
def test_nor_can_it_keep_a_target_or_budget(tmp_path, aim):
    output = invoke(
        "run", write_config(tmp_path, HOSTILE), "--set", f"mechanism.{aim}=0.1", "--out", tmp_path / "o"
    )
    assert (output.exit_code, (tmp_path / "o").exists()) == (2, False)
    assert f"mechanism.{aim}: cannot be met: {STEERED}" in output.stderr


@pytest.mark.parametrize(
    "settings",
    [{"algorithm.eigenvector": "exact"}, {"algorithm.eigenvector": "none"}, {"mechanism": "gaussian"}],
)
def test_a_hostile_agent_costs_the_others_nothing_where_it_cannot_steer(settings):
    alone = deltas(ldpnet.check(HONEST, settings=settings))
    assert max(alone) < 1
    assert ldpnet.run(HOSTILE, settings=settings).delta == pytest.approx([*alone[:4], 1])


@dataclass(frozen=True)
class Undeclared(Overlay):
    pass


@dataclass(frozen=True)
class Harmless(Overlay):
    keeps = UNTOUCHED


@dataclass(frozen=True)
class HeirOfHarmless(Harmless):
    pass


@dataclass(frozen=True)
class Steering(Overlay):
    keeps = UNTOUCHED - {Assumption.PLANNED_GAIN}


@pytest.mark.parametrize(
    ("overlay", "mechanism", "covered"),
    [
        (Undeclared, "rounding", False),
        (Undeclared, "gaussian", False),
        (HeirOfHarmless, "rounding", False),
        (Harmless, "rounding", True),
        (Steering, "rounding", False),
        (Steering, "gaussian", True),
    ],
)
def test_an_overlay_keeps_only_what_its_own_class_declares(monkeypatch, overlay, mechanism, covered):
    plain = deltas(ldpnet.check(RING, mechanism=mechanism))

    def attach(section, plans, network, public):
        return Attached([plans[0].with_overlay(overlay()), *plans[1:]])

    monkeypatch.setattr(Faults, "attach", attach)
    result = ldpnet.run(RING, mechanism=mechanism)
    assert max(plain) < 1
    assert result.delta == pytest.approx(plain if covered else [1, *plain[1:]])
    assert covered or result.guarantee.reason.startswith(f"{overlay.__name__} has not declared that")


@pytest.mark.parametrize(
    ("section", "base"),
    [
        ("mechanism", Rounding),
        ("mechanism", Smooth),
        ("mechanism", Gaussian),
        ("algorithm", Tracking),
        ("algorithm", DecentralizedSgd),
    ],
)
def test_a_subclass_inherits_no_proof(section, base):
    heir = dataclass(frozen=True, kw_only=True)(type("Heir", (base,), {"__module__": __name__}))
    original = base(step=StepOptions(0.01)) if section == "algorithm" else base()
    assert ldpnet.check(RING, settings={section: original})["guarantee"]["delta"] < 1
    settings = {section: heir(**vars(original))}
    outlook, result = ldpnet.check(RING, settings=settings), ldpnet.run(RING, settings=settings)
    assert deltas(outlook) == result.delta.tolist() == [1, 1, 1]
    assert ("Heir" in result.guarantee.reason, result.guarantee.curve) == (True, [])
