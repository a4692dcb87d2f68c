import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import COMMAND, FIVE, SMALL, Launched, data_file, invoke, summary_of, trace_bytes, write_config

import ldpnet
from ldpnet.store.replay import Replay

DIGITS = {
    "rounds": 40,
    "topology": {"edges": FIVE},
    "data": {"name": "digits", "partition": "dirichlet", "stream": {"mode": "resample", "per_round": 8}},
    "model": {"kind": "softmax", "l2": 0.01, "clip": 2},
}
TWO_GRAPHS = {
    "theta": {"edges": [["hub", "a"], ["hub", "b"], ["a", "b"], ["b", "c"]]},
    "psi": {"edges": [["a", "hub"], ["a", "b"], ["b", "hub"], ["c", "a"]]},
}
CASES = {
    "sensors": SMALL,
    "softmax": DIGITS,
    "two graphs, exact floats": SMALL | {"topology": TWO_GRAPHS, "mechanism": "none"},
    "batches": DIGITS | {"data": "breast_cancer", "model": "logistic", "algorithm": {"gradient": "batch"}},
    "spawn and tcp": SMALL | {"runtime": {"start_method": "spawn", "transport": "tcp"}},
}


@pytest.mark.parametrize("case", CASES)
def test_engines_send_identical_bytes(tmp_path, case):
    apart, stacked = (ldpnet.run(CASES[case], out=tmp_path / e, engine=e) for e in ("processes", "inline"))
    assert trace_bytes(apart.folder) == trace_bytes(stacked.folder)
    assert np.array_equal(apart.theta, stacked.theta)
    assert apart.metrics["delta_bound"] == pytest.approx(stacked.metrics["delta_bound"])
    assert len({agent["pid"] for agent in apart.summary["agents"]} - {os.getpid()}) == len(apart.agents)
    assert ldpnet.verify(apart.folder).messages == len(apart.agents) * CASES[case]["rounds"]


def test_run_folder_holds_what_was_promised(tmp_path):
    result = ldpnet.run(SMALL, out=tmp_path / "run", engine="inline")
    metrics, summary = pd.read_csv(tmp_path / "run/metrics.csv"), result.summary
    assert len(metrics) == 5 * 61
    assert (metrics.groupby("agent")["delta"].diff().dropna() >= 0).all()
    assert summary["gap"] == pytest.approx(np.square(result.theta - 1).sum(axis=1).mean() / 2)
    assert (summary["format"], summary["status"], summary["rounds"], summary["accuracy"]) == (
        1,
        "complete",
        60,
        None,
    )
    sent = metrics[metrics["round"] == 60]["bytes_sent"].sum()
    assert summary["bits_per_coordinate"] == pytest.approx(8 * sent / (7 * 60 * 4))


def test_another_seed_gives_another_run_and_no_trace_when_asked(tmp_path):
    first, second = (
        ldpnet.run(SMALL, seed=s, out=tmp_path / str(s), trace="none", engine="inline") for s in (1, 2)
    )
    assert not np.array_equal(first.theta, second.theta)
    assert not (first.folder / "trace").exists()


def test_an_existing_folder_is_never_overwritten(tmp_path):
    (tmp_path / "precious").write_text("keep")
    result = invoke("run", "sensors", "--out", tmp_path)
    assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (2, ["precious"])


def test_runs_side_by_side_under_a_long_tmpdir(tmp_path):
    long = tmp_path / ("x" * 120)
    long.mkdir()
    command, env = [*COMMAND, "run", write_config(tmp_path, SMALL)], os.environ | {"TMPDIR": str(long)}
    runs = [subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait(timeout=120) for run in runs] == [0, 0]
    first, second = (tmp_path / "runs").iterdir()
    assert trace_bytes(first) == trace_bytes(second)


def test_a_class_from_the_users_file_runs_in_processes(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from dataclasses import dataclass\n"
        "from ldpnet.extend import Rounding\n"
        "@dataclass(frozen=True, kw_only=True)\n"
        "class Nearest(Rounding):\n"
        "    shift: float = 0.0\n"
        "    def dither(self, uniform):\n"
        "        return 0 * uniform[0] + self.shift\n"
    )
    with Launched(tmp_path, SMALL | {"mechanism": {"kind": "mine.py:Nearest", "shift": 0.5}}) as run:
        status, _, summary = run.finish()
    assert status == 0
    assert summary["agents"][0]["delta"] == 1  # The parent's proof is not inherited.
    assert ldpnet.verify(run.out).ok


def test_sensors_example_levels_off_while_the_gap_falls():
    result = ldpnet.run("sensors", engine="inline")
    delta, gap = result.metrics["delta"], result.metrics["gap"]
    assert delta[-1].max() < 0.25
    assert (delta[-1] < 1.05 * delta[np.searchsorted(result.rounds, result.rounds[-1] // 2)]).all()
    assert (gap[-1] < gap[0] / 100).all()


def test_mushroom_example_is_accurate_and_claims_no_privacy(tmp_path):
    data_file("mushroom")
    output = invoke("run", "mushroom", "--out", tmp_path / "run", "--set", "monitor.evaluations=10")
    accuracy = np.array([agent["accuracy"] for agent in summary_of(tmp_path / "run")["agents"]])
    exact = ldpnet.run("mushroom", mechanism="none", engine="inline", monitor={"evaluations": 10})
    assert accuracy.min() >= max(0.97, exact.accuracy.max() - 0.015)
    assert "no guarantee for any agent" in output.stdout


@pytest.mark.parametrize(("name", "accuracy"), [("mushroom-smooth", 0.92), ("mushroom-private", 0.97)])
def test_private_mushroom_examples_are_accurate_within_their_target(name, accuracy):
    data_file("mushroom")
    runs = [ldpnet.run(name, seed=seed, engine="inline", monitor={"evaluations": 1}) for seed in range(3)]
    assert np.mean([run.accuracy for run in runs]) >= accuracy
    assert 0.0999 < max(run.delta.max() for run in runs) <= 0.1


@pytest.mark.parametrize(
    "changes",
    [
        {"data": {"name": "breast_cancer"}, "model": {"kind": "logistic", "l2": 0.1, "clip": 1}},
        {
            "data": {"name": "sensors", "dimension": 1, "stream": {"initial": 30, "per_round": 20}},
            "rounds": 300,
        },
        {"data": {"name": "sensors", "stream": {"per_round": 3000}}, "model": {"kind": "mean", "l2": 0.3}},
        {"topology": {"kind": "star", "agents": 140}, "data": "sensors", "rounds": 5},
    ],
)
@pytest.mark.parametrize("mechanism", ["none", "rounding"])
def test_stacked_shortcuts_give_each_agent_its_own_bytes(tmp_path, changes, mechanism):
    config = (
        SMALL | {"algorithm": {"step": 0.01}, "mechanism": mechanism, "monitor": {"evaluations": 1}} | changes
    )
    traced, counted = ldpnet.run(config, out=tmp_path, engine="inline"), ldpnet.run(config, engine="inline")
    assert ldpnet.verify(tmp_path).ok  # It re-executes each agent alone.
    sent = sum(m.size * len(m.receivers) for messages in Replay(tmp_path).rounds() for m in messages)
    assert traced.metrics["bytes_sent"][-1].sum() == counted.metrics["bytes_sent"][-1].sum() == sent
