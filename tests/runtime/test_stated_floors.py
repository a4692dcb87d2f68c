"""No resumption takes back what a run has stated: a δ, an ε, a caveat, or where a budget stops."""

import csv
import json
import math

import pytest
from support import SMALL, summary_of
from user_parts import Gossip, kind

import ldpnet

RUN = SMALL | {"rounds": 20, "runtime": {"engine": "inline"}}
NOISY = RUN | {"algorithm": {"step": 0.1}, "mechanism": {"kind": "gaussian", "noise": 0.5}}
STRAYING = RUN | {"topology": {"kind": "ring", "agents": 3}, "algorithm": kind(Gossip, step=0.1, strays_at=3)}


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def restate(folder, **figures):
    """As if a release with a looser accountant had made the run."""
    edit(folder / "summary.json", lambda summary: summary["agents"][1].update(figures))


def kill(folder):
    (folder / "summary.json").unlink()


def test_a_stated_delta_outlasts_any_number_of_resumptions(tmp_path):
    ldpnet.run(RUN, out=tmp_path)
    restate(tmp_path, delta=0.9, delta_bound=0.9)
    expected = ldpnet.run(RUN, rounds=30).delta
    expected[1] = 0.9
    ldpnet.resume(tmp_path, rounds=25)
    for name in ("summary.json", "metrics.csv", "private/checkpoint.records"):
        (tmp_path / name).unlink()
    result = ldpnet.resume(tmp_path, rounds=30)
    assert result.delta == pytest.approx(expected)
    assert result.metrics["delta"][-1] == pytest.approx(expected)
    assert result.guarantee.delta == result.summary["export"]["delta"] == 0.9
    assert result.delta_unlimited[1] >= 0.9


@pytest.mark.parametrize("figures", [{"delta": 0.9, "delta_bound": 0.9}, {}], ids=["with δ", "alone"])
def test_a_stated_epsilon_is_kept(tmp_path, figures):
    assert ldpnet.run(NOISY, out=tmp_path).epsilon[1] < 1
    restate(tmp_path, epsilon=7.0, **figures)
    result = ldpnet.resume(tmp_path, rounds=21)
    assert (result.epsilon[1], result.guarantee.epsilon, result.metrics["epsilon"][-1, 1]) == (7, 7, 7)


def test_the_metrics_of_a_killed_run_have_stated_its_figures(tmp_path):
    ldpnet.run(NOISY, out=tmp_path)
    with (tmp_path / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    rows[-1] |= {"delta": 0.9, "epsilon": 7}
    with (tmp_path / "metrics.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    kill(tmp_path)
    result = ldpnet.resume(tmp_path)
    assert (result.delta[4], result.epsilon[4]) == (0.9, 7)


@pytest.mark.parametrize("noise", [90, 0.01], ids=["δ below 1", "δ of 1"])
def test_a_failure_that_a_record_may_have_caused_leaves_no_epsilon(tmp_path, noise):
    def model(fails):
        return ldpnet.custom_model(
            gradient=lambda theta, X, y: theta - X + 1 / int(X.item() != fails), clip=1
        )

    config = {"topology": {"edges": [[0, 1], [1, 0]]}, "mechanism": {"kind": "gaussian", "noise": noise}}
    settings = {"data": [[[1.0]], [[2.0]]], "rounds": 5, "step": 0.1, "engine": "inline"}
    with pytest.raises(ldpnet.RunError) as failure:
        ldpnet.run(config, model=model(fails=2), out=tmp_path, **settings)
    for result in (failure.value.result, ldpnet.resume(tmp_path, model=model(fails=None))):
        assert (result.delta[1], math.isnan(result.epsilon[1]), result.guarantee.curve) == (1, True, [])


@pytest.mark.parametrize("ending", [lambda folder: None, kill], ids=["finished", "killed"])
def test_a_gain_that_strayed_before_the_checkpoint_is_not_forgotten(tmp_path, ending):
    assert ldpnet.run(STRAYING, out=tmp_path).guarantee.delta == 1
    ending(tmp_path)
    assert ldpnet.resume(tmp_path, rounds=25).delta.tolist() == [1, 1, 1]


def test_a_gain_that_strayed_between_the_last_evaluation_and_the_checkpoint_is_not_forgotten(tmp_path):
    """A run that is killed after its checkpoint of round 20, and whose next evaluation is at round 100."""
    ldpnet.run(STRAYING, monitor={"every": 100}, out=tmp_path)
    kill(tmp_path)
    lines = (tmp_path / "metrics.csv").read_text().splitlines(keepends=True)
    (tmp_path / "metrics.csv").write_text("".join(line for line in lines if not line.startswith("20,")))
    assert ldpnet.resume(tmp_path, rounds=25).delta.tolist() == [1, 1, 1]


def as_first_release(folder, *caveats):
    """Its files had the texts of the caveats, and no `guarantee`."""

    def change(stored):
        del stored["guarantee"]
        stored["caveats"] += caveats

    for name in ("run.json", "summary.json"):
        edit(folder / name, change)


def test_no_caveat_is_dropped_or_doubled(tmp_path):
    config = NOISY | {"byzantine": {"agents": 1}}
    (hostile,) = ldpnet.run(config, out=tmp_path).guarantee.caveats
    as_first_release(tmp_path, "Mind the gap.")
    for rounds in (22, 24):
        caveats = ldpnet.resume(tmp_path, rounds=rounds).guarantee.caveats
        assert [(c.kind, c.text) for c in caveats] == [("hostile", hostile.text), ("note", "Mind the gap.")]
        exported = json.loads((tmp_path / "model.json").read_text())["privacy"]
        assert exported["caveats"] == summary_of(tmp_path)["caveats"] == [hostile.text, "Mind the gap."]


def test_preprocessing_uncovers_a_run_of_the_first_release_too(tmp_path):
    config = NOISY | {"data": {"name": "breast_cancer"}, "model": {"kind": "logistic", "clip": 1}}
    assert not ldpnet.run(config, rounds=2, out=tmp_path).guarantee.covered
    as_first_release(tmp_path)
    assert not ldpnet.load(tmp_path).guarantee.covered


def batches_with_budget(budget):
    """One record is in all gradients. Each of them costs μ² = (2/(4·5))², so δ = erf(√(t/800))."""
    return {
        "topology": {"edges": [[0, 1], [1, 0]]},
        "data": [[[0.1], [0.2], [0.3], [0.4]]] * 2,
        "model": {"kind": "mean", "clip": 1},
        "mechanism": {"kind": "gaussian", "noise": 5, "budget": budget},
        "step": 0.1,
        "engine": "inline",
    }


def test_a_budget_stops_where_the_closed_form_says_however_the_run_is_cut(tmp_path):
    settings = batches_with_budget(math.erf(math.sqrt(12.5 / 800)))
    ldpnet.run(rounds=8, out=tmp_path, **settings)
    for rounds in (15, 40):
        result = ldpnet.resume(tmp_path, rounds=rounds)
        assert [(a["stops_at"], a["rounds_released"]) for a in result.summary["agents"]] == [(12, 12)] * 2
        assert result.delta == pytest.approx([math.erf(math.sqrt(12 / 800))] * 2)
    assert ldpnet.verify(tmp_path).ok


def test_a_recorded_stop_stands_even_if_the_budget_would_now_allow_more(tmp_path):
    ldpnet.run(rounds=8, out=tmp_path, **batches_with_budget(0.5))
    edit(tmp_path / "run.json", lambda manifest: manifest["agents"][0].update(stops_at=8))
    agents = ldpnet.resume(tmp_path, rounds=20).summary["agents"]
    assert [(a["stops_at"], a["rounds_released"]) for a in agents] == [(8, 8), (None, 20)]


def test_a_summary_without_the_monitor_keeps_what_the_metrics_stated(tmp_path):
    algorithm = kind(Gossip, step=0.1, strays_at=3, fails_at=15)
    with pytest.raises(ValueError, match="a slip"):
        ldpnet.run(STRAYING, algorithm=algorithm, settings={"runtime.checkpoint_every": 5}, out=tmp_path)
    assert ldpnet.load(tmp_path).delta.tolist() == [1, 1, 1]


@pytest.mark.parametrize("edited", [1, "8  # The count stays."])
def test_code_in_a_phase_cannot_change(tmp_path, edited):
    code = """from ldpnet.extend import DecentralizedSgd
class Local(DecentralizedSgd):
    gradient_calls = {}
"""
    then = {"kind": f"{tmp_path}/mine.py:Local", "step": 0.1}
    algorithm = {"kind": "phases", "switch": 2, "first": {"kind": "dsgd", "step": 0.1}, "then": then}
    (tmp_path / "mine.py").write_text(code.format(8))
    ldpnet.run(NOISY, topology={"kind": "ring", "agents": 3}, algorithm=algorithm, out=tmp_path / "run")
    (tmp_path / "mine.py").write_text(code.format(edited))
    with pytest.raises(ldpnet.InputError, match="gradient calls"):
        ldpnet.resume(tmp_path / "run", rounds=160, run_code=True)
