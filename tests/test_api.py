import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from jupyter_client.manager import run_kernel
from support import FIVE

import ldpnet

SCRIPT = """
import networkx as nx, numpy as np, ldpnet
print("top level")
rng = np.random.default_rng(0)
data = {name: (x := rng.normal(size=(50, 2)), x @ [1, -2]) for name in "abc"}
model = ldpnet.custom_model(
    loss=lambda theta, X, y: (X @ theta - y) ** 2 / 2,
    gradient=lambda theta, X, y: (X @ theta - y)[:, None] * X,
)
result = ldpnet.run(
    graph=nx.DiGraph(["ab", "bc", "ca", "ac"]), data=data, model=model, rounds=300, history=True,
    step=lambda t: 0.3 / (t + 1) ** 0.4, grid=lambda t: 0.05 / (t + 1),
)
assert np.allclose(result.theta, [1, -2], atol=0.02)
assert result.psi_history.shape == (301, 3, 2)
assert np.allclose(result.squared_distance, ((result.theta_history - [1, -2]) ** 2).sum(axis=2), atol=1e-6)
"""


def test_script_without_a_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        SCRIPT.replace("history=True", "history=True, runtime={'start_method': 'spawn'}")
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (0, "top level\n"), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_jupyter_kernel(tmp_path):
    with run_kernel(kernel_name="python3", cwd=tmp_path) as client:
        reply = client.execute_interactive(SCRIPT, timeout=120, output_hook=lambda message: None)
    assert reply["content"]["status"] == "ok", reply["content"]


def test_import_is_lazy():
    code = "import sys, ldpnet; print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_run_from_arrays_verifies_and_reloads(tmp_path):
    rng = np.random.default_rng(0)
    parts = [(x := rng.normal(size=(40, 2)), np.where(x[:, 0] > 0, "yes", "no")) for _ in range(6)]
    arguments = {
        "graph": FIVE,
        "data": parts[:5],
        "test": parts[5],
        "rounds": 100,
        "engine": "inline",
        "grid": 0.01,
    }
    result = ldpnet.run(model="logistic", step=lambda t: 0.2, out=tmp_path / "a", **arguments)
    assert result.accuracy.min() >= 0.9
    assert ldpnet.verify(tmp_path / "a").ok
    assert np.array_equal(ldpnet.load(tmp_path / "a").theta, result.theta)

    own = ldpnet.custom_model(gradient=lambda theta, x, y: theta - x.mean(axis=0))
    ldpnet.run(model=own, step=0.1, out=tmp_path / "b", **arguments)
    assert ldpnet.verify(tmp_path / "b", model=own).ok
    with pytest.raises(ldpnet.InputError, match="came from Python"):
        ldpnet.verify(tmp_path / "b")


ROWS = np.ones((3, 2))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"data": [ROWS]}, "1 entries for 2 agents"),
        ({"data": [ROWS, ROWS * np.nan]}, r"agent 1: X\[0, 0\] is nan"),
        ({"data": [ROWS, (ROWS, [1])]}, r"y must have shape \(3,\)"),
        ({"data": [ROWS, np.ones((3, 5))]}, "same number of columns"),
        ({"model": "logistic"}, "needs labels"),
        ({"grid": lambda t: 3 - t}, "grid is 0.0 in round 3"),
        ({"ronds": 3}, "did you mean 'rounds'"),
    ],
)
def test_bad_arguments(arguments, expected):
    with pytest.raises(ldpnet.InputError, match=expected):
        ldpnet.run(**{"graph": nx.path_graph(2), "data": [ROWS, ROWS], "model": "mean"} | arguments)
