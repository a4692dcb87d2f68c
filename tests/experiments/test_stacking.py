"""Seeds that run as one group end exactly as they would alone."""

import json
from dataclasses import replace

import pytest
from support import SMALL

import ldpnet
from ldpnet.config.source import Source
from ldpnet.experiments import stacking
from ldpnet.experiments.cells import Cell, run_cell
from ldpnet.store.files import to_json

BASE = SMALL | {
    "rounds": 15,
    "algorithm": {"step": 0.1},
    "trace": "none",
    "monitor": {"evaluations": 3},
    "runtime": {"engine": "inline"},
}
STAR = {"topology": {"kind": "star", "agents": 3}}
CANCER = {"data": {"name": "breast_cancer"}, "model": {"kind": "logistic", "clip": 1, "l2": 0.01}}
CASES = {
    "online": {"algorithm": SMALL["algorithm"]},
    "faults": {"faults": {"loss": 0.3, "jitter": 2, "duplicate": 0.2, "stragglers": 0.2}},
    "target": {"mechanism": {"kind": "smooth", "target_delta": 0.2}},
    "target under loss": {"mechanism": {"kind": "gaussian", "target_epsilon": 1}, "faults": {"loss": 0.2}},
    "budget": {"mechanism": {"kind": "gaussian", "noise": 0.5, "budget": 0.03}},
    "random graph": {"topology": {"kind": "random", "agents": 5}},
    "shards": CANCER | {"algorithm": {}, "mechanism": "gaussian"},
    "garbage": {"byzantine": {"agents": 1, "behaviour": "garbage"}},
    "packed": STAR | {"algorithm": {"kind": "choco", "step": 0.1}, "mechanism": "qsgd"},
    "fedavg": STAR | {"algorithm": {"kind": "fedavg", "step": 0.1, "local_steps": 2}},
    "robust": STAR | {"algorithm": {"kind": "robust_sgd", "step": 0.1}},
    "fedchain": STAR | {"algorithm": {"kind": "fedchain", "switch": 5, "step": 0.1}},
}


@pytest.fixture
def stacks(monkeypatch):
    """How many seeds each group had, so that no test passes by running them one by one."""
    sizes, run_inline = [], stacking.run_inline

    def counting(sessions, stop):
        sizes.append(len(sessions))
        return run_inline(sessions, stop)

    monkeypatch.setattr(stacking, "run_inline", counting)
    return sizes


def stacked_and_alone(config, seeds):
    def figures(outcome):
        return json.loads(to_json(replace(outcome, seconds=None).as_json()))

    cells = [Cell(Source(config | {"seed": seed})) for seed in seeds]
    together = {cell.id: outcome for cell, outcome in stacking.run_family(cells)}
    return [figures(together[cell.id]) for cell in cells], [figures(run_cell(cell)) for cell in cells]


@pytest.mark.parametrize("case", CASES)
def test_each_seed_has_its_own_result(stacks, case):
    config = BASE | CASES[case]
    stacked, alone = stacked_and_alone(config, range(3))
    assert stacked == alone
    assert (stacks, len({outcome["gap"] for outcome in stacked})) == ([3], 3)
    single = ldpnet.run(config, seed=2)
    assert (stacked[2]["gap"], stacked[2]["delta"]) == (single.summary["gap"], single.guarantee.delta)


def test_seeds_whose_calibrations_differ_keep_their_own():
    config = BASE | CASES["target"] | CASES["random graph"] | {"faults": {"stragglers": 0.3}}
    stacked, alone = stacked_and_alone(config, range(3))
    assert stacked == alone
    assert [outcome["delta"] for outcome in stacked] == pytest.approx([0.2] * 3, rel=1e-4)


def test_a_seed_that_fails_does_so_alone(stacks):
    """On this grid, a ψ above 0.1491 overflows. The largest is 0.149 ± 0.001, by the seed's readings."""
    config = BASE | {"rounds": 2, "mechanism": {"kind": "rounding", "grid": 0.1491 / 2**40}}
    stacked, alone = stacked_and_alone(config, range(6))
    assert stacked == alone
    errors = [outcome["error"] for outcome in stacked if "error" in outcome]
    assert (stacks[0], 0 < len(errors) < 6, all("overflow" in error for error in errors)) == (6, True, True)
