import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import SMALL, invoke, write_config

import ldpnet
from ldpnet.accounting.tally import Tally
from ldpnet.experiments.cells import run_cell
from ldpnet.experiments.pool import Workers

ROWS = np.random.default_rng(0).uniform(-1, 1, (4, 60, 2))
PAIRS = [(rows, rows[:, 0] > 0) for rows in ROWS]
ARRAYS = {
    "graph": nx.cycle_graph(3),
    "data": PAIRS[:3],
    "test": PAIRS[3],
    "model": {"kind": "logistic", "l2": 0.01, "clip": 1},
    "mechanism": {"kind": "gaussian", "target_delta": 0.2},
    "rounds": 10,
    "step": 0.3,
}
SCRIPT = """
import numpy as np, ldpnet
print("top level")
rows = np.random.default_rng(0).uniform(-1, 1, (2, 50, 2))
table = ldpnet.compare(
    graph=[(0, 1), (1, 0)], data=rows, model={"kind": "mean", "clip": 1}, step=0.2, rounds=10,
    variants={"plain": {"mechanism": "gaussian"}}, deltas=[0.1], seeds=1, jobs=1,
)
print(*table["variant"], *table["covered"], round(table["delta"][0], 3))
"""


@pytest.fixture
def workers_in_this_process(monkeypatch):
    monkeypatch.setattr(Workers, "__call__", lambda _, cells: ((cell, run_cell(cell)) for cell in cells))


def test_a_script_without_a_main_guard_runs_once_and_leaves_nothing(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.stdout == "top level\nplain alone central True True False 0.1\n", done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_a_sweep_of_arrays_has_the_figures_and_caveats_of_single_runs(tmp_path, workers_in_this_process):
    arguments = ARRAYS | {"over": {"algorithm.step": np.array([0.1, 0.3])}, "seeds": 2, "out": tmp_path}
    with pytest.warns(UserWarning, match="Note: ") as caught:
        table = ldpnet.sweep(jobs=1, **arguments)
    runs = [ldpnet.run(engine="inline", seed=seed, **ARRAYS) for seed in (0, 1)]
    row = table.set_index("set algorithm.step").loc[0.3]
    assert row["gap"] == pytest.approx(np.mean([own.gap for own in runs]))
    assert row["accuracy"] == pytest.approx(np.mean([own.accuracy for own in runs]))
    assert row["delta"] == runs[0].delta.max()
    caveat = next(own.text for own in runs[0].guarantee.caveats if own.uncovers)
    assert caveat in row["caveats"] and caveat in str(caught[-1].message) and not row["covered"]
    assert set(table) == {*pd.read_csv(tmp_path / "results.csv"), "covered"}

    assert ldpnet.sweep(**arguments)["seconds"].equals(table["seconds"])  # Nothing ran again.
    with pytest.raises(ldpnet.InputError, match="whose data differs"):
        ldpnet.sweep(**arguments | {"test": PAIRS[0]})


def test_a_study_whose_runs_all_fail_raises_with_its_table(workers_in_this_process):
    with pytest.raises(ldpnet.RunError, match="every run that the sweep is about has failed") as failure:
        ldpnet.sweep(SMALL, over={"algorithm.step": [1e6]}, seeds=1, jobs=1)
    assert failure.value.result[["seeds", "failed", "covered"]].values.tolist() == [[0, 1, False]]


@pytest.mark.parametrize(
    ("study", "arguments", "expected"),
    [
        ("sweep", {"seeds": 1, "step": lambda t: 0.1}, "no function or array for step"),
        ("sweep", {"seeds": 1, "model": ldpnet.custom_model(gradient=min)}, "cannot store a FunctionModel"),
        ("sweep", {"over": {"topology": [{"kind": "ring", "agents": 2}]}}, "agents of one graph"),
        ("sweep", {"seeds": 1, "jobs": 0}, "jobs is a whole number"),
        ("sweep", {"seeds": 1, "engine": "processes"}, "inline"),
        ("compare", {"variants": {"a": {}}, "tune": {"algorithm.step": [0.1, 0.2]}}, "very rows of `test`"),
        ("compare", {}, "no `compare` section"),
        ("audit", {"runs": 3}, "from 10 up"),
        ("audit", {"files": "ab"}, "pair of paths"),
        ("audit", {"agent": 0}, "end-to-end"),
        ("audit", {"end_to_end": True}, "Save this data as a table"),
    ],
)
def test_what_cannot_be_done_is_refused(study, arguments, expected):
    with pytest.raises(ldpnet.InputError, match=expected):
        getattr(ldpnet, study)(**ARRAYS | arguments)


def test_an_audit_gives_the_figures_of_the_command(tmp_path):
    table = ldpnet.audit(SMALL, runs=200, first_rounds=5, out=tmp_path / "audit")
    printed = invoke("audit", write_config(tmp_path, SMALL), "--runs", 200, "--rounds", 5, "--json").stdout
    for stored in (printed, (tmp_path / "audit/audit.json").read_text()):
        expected = pd.DataFrame(json.loads(stored)["agents"])
        for name in ("lower", "estimate", "delta", "crossed"):
            assert table[name].tolist() == expected[name].tolist()
    assert (table["rounds"][0], table["planned_rounds"][0]) == (5, 60)


def test_an_audit_of_arrays_that_could_not_cross_says_so():
    with pytest.warns(UserWarning, match="too few runs to tell"):
        table = ldpnet.audit(runs=10, **ARRAYS)
    assert table["delta"].tolist() == pytest.approx([0.2] * 3, rel=1e-3)


def test_a_crossing_raises(monkeypatch):
    until = Tally.until
    monkeypatch.setattr(Tally, "until", lambda tally, timetable, rounds: until(tally, timetable, 0))
    with pytest.raises(ldpnet.RunError, match="CROSSED at agents 0, 1, 2") as failure:
        ldpnet.audit(runs=1000, **ARRAYS | {"mechanism": {"kind": "gaussian", "target_delta": 0.8}})
    assert failure.value.result["crossed"].all()


def test_an_end_to_end_audit_of_two_files(tmp_path):
    rows = pd.DataFrame({"x": np.tile([0.1, 0.9], 20), "y": np.tile([0, 1], 20)})
    rows.to_csv(tmp_path / "a.csv", index=False)
    rows.assign(x=rows["x"].mask(rows.index == 0, 1.0)).to_csv(tmp_path / "b.csv", index=False)
    table = ldpnet.audit(
        topology={"kind": "ring", "agents": 2},
        data={
            "file": tmp_path / "a.csv",
            "label": "y",
            "classes": [0, 1],
            "ranges": {"x": [0, 1]},
            "test_fraction": 0,
        },
        model="logistic",
        mechanism="none",
        rounds=3,
        files=(tmp_path / "a.csv", tmp_path / "b.csv"),
        runs=100,
    )
    assert len(table) == 1
    assert table["lower"][0] > 0.8 and table["lower_epsilon"][0] > 1 and not table["covered"][0]
