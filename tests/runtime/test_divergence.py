import warnings

import numpy as np
import pandas as pd
import pytest
from support import invoke, summary_of, trace_bytes, write_config

import ldpnet
from ldpnet.runtime import monitor

# Every reading is 1, so each round multiplies the error by 1 - step = -3.
EXPLODING = {
    "rounds": 12,
    "topology": {"kind": "complete", "agents": 3},
    "data": {"name": "sensors", "dimension": 1, "spread": 0, "noise": 0},
    "model": "mean",
    "algorithm": {"kind": "dsgd", "step": 4, "allow_unstable": True},
    "mechanism": "none",
    "runtime": {"engine": "inline"},
}
SOUND = EXPLODING | {"algorithm": {"kind": "dsgd", "step": 0.3}, "rounds": 200}
DIGITS = {"data": {"name": "digits", "max_records": 30}, "model": {"kind": "softmax", "l2": 0.01}}


def finding(config, **arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = ldpnet.run(config, **arguments)
    found = result.summary["diverged"]
    assert result.status == "complete"
    assert sum("diverged" in str(warning.message) for warning in caught) == (found is not None)
    return found


@pytest.mark.parametrize("engine", ["inline", "processes"])
def test_the_finding_has_the_gap_at_both_ends(engine):
    found = finding(EXPLODING, engine=engine, monitor={"evaluations": 1})
    assert found == pytest.approx({"measure": "gap", "start": 0.5, "end": 3**24 / 2, "round": 12})


def test_without_a_loss_theta_tells():
    found = finding(EXPLODING, monitor={"gap": False, "evaluations": 1})
    assert found == pytest.approx({"measure": "theta", "start": 0, "end": 3**12 - 1, "round": 12})


def test_without_a_gap_the_test_loss_tells():
    found = finding(EXPLODING | DIGITS, model="least_squares", monitor={"gap": False})
    assert found["measure"] == "test_loss" and found["end"] > 1e12


def test_noise_does_not_hide_an_explosion():
    assert finding(EXPLODING, mechanism={"kind": "static", "grid": 5})


@pytest.mark.parametrize("gap", [True, False])
@pytest.mark.parametrize(
    "changes",
    [
        {"mechanism": {"kind": "laplace", "noise": 1e6}},
        {"mechanism": {"kind": "gaussian", "noise": 1e6}},
        {"mechanism": {"kind": "duchi", "epsilon": 1e-6}},
        DIGITS | {"mechanism": {"kind": "smooth", "grid": 1000}},
        {"data": {"name": "sensors", "bound": 1e12}},
        {"byzantine": {"agents": 1, "behaviour": "garbage"}},
    ],
)
def test_a_noisy_or_large_run_has_not_diverged(changes, gap):
    assert finding(SOUND | changes, monitor={"gap": gap}) is None


def test_a_run_that_starts_at_the_optimum_has_not_diverged():
    data = [np.full((4, 300), centre) for centre in (-5000.0, 0.0, 5000.0)]
    result = ldpnet.run(SOUND | {"data": {}}, data=data)
    assert result.metrics["gap"][0].max() < 1e-9 and result.gap.max() > 1e6
    assert result.summary["diverged"] is None


def test_an_extended_run_is_measured_from_its_very_start(tmp_path):
    assert finding(EXPLODING, rounds=2, out=tmp_path / "run") is None
    found = ldpnet.resume(tmp_path / "run", rounds=12).summary["diverged"]
    assert found == pytest.approx({"measure": "gap", "start": 0.5, "end": 3**24 / 2, "round": 12})


def test_the_finding_changes_nothing_that_is_public(tmp_path, monkeypatch):
    def public(name):
        result = ldpnet.run(EXPLODING, mechanism="rounding", out=tmp_path / name)
        shown = (result.folder / "model.json").read_bytes(), trace_bytes(result.folder)
        return bool(result.summary["diverged"]), result.status, result.guarantee, shown

    found, *told = public("told")
    monkeypatch.setattr(monitor, "find_divergence", lambda *_: None)
    assert found and list(public("untold")) == [False, *told]


@pytest.mark.parametrize("rounds", [12, 400])
def test_the_terminal_and_the_report_say_so_even_if_the_gap_overflows(tmp_path, rounds):
    output = invoke("run", write_config(tmp_path, EXPLODING | {"rounds": rounds}), "--out", tmp_path / "run")
    assert output.exit_code == 0 and "but DIVERGED" in output.stdout
    assert summary_of(tmp_path / "run")["diverged"]["end"] > 1e11
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        assert invoke("report", tmp_path / "run").exit_code == 0
    assert 'class="alert">Warning: the run diverged' in (tmp_path / "run/report/report.html").read_text(
        "utf-8"
    )


def test_a_sweep_counts_the_seeds_that_diverged(tmp_path):
    config = EXPLODING | {"rounds": 300, "sweep": {"seeds": 2, "over": {"algorithm.step.initial": [0.5, 4]}}}
    output = invoke("sweep", write_config(tmp_path, config), "--out", tmp_path / "out", "--jobs", 1)
    assert output.exit_code == 0 and "2 of 4 runs diverged" in output.stdout
    assert pd.read_csv(tmp_path / "out/results.csv").diverged.tolist() == [0, 2]
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        assert invoke("report", tmp_path / "out").exit_code == 0
    assert "2 of 4 runs diverged" in (tmp_path / "out/report/report.html").read_text("utf-8")
