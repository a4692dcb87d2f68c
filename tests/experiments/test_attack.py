import json
import shutil

import numpy as np
import pytest
from support import FIVE, data_file, invoke

import ldpnet

DIGITS = {
    "rounds": 65,
    "topology": {"edges": FIVE},
    "data": {"name": "digits", "max_records": 5},
    "model": {"kind": "softmax", "l2": 0.1},
    "algorithm": {"step": 1e-4},
    "mechanism": "none",
}


def attacked(folder, config, *options, **settings):
    if not (folder / "run").exists():
        ldpnet.run(config, out=folder / "run", engine="inline", monitor={"evaluations": 1}, **settings)
    output = invoke(
        "attack", folder / "run", "--json", "--out", folder / str(len(list(folder.iterdir()))), *options
    )
    assert output.exit_code == 0, output.stderr
    return json.loads(output.stdout)["agents"]


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": {"step": 0.01, "eigenvector": "online"}},
        {"faults": {"loss": 0.3, "jitter": 2, "stragglers": 0.2}},
        {"algorithm": {"kind": "weakening", "step": 0.01}, "topology": {"edges": FIVE, "directed": False}},
        {"model": "mean"},
    ],
)
def test_the_closed_form_is_exact_on_an_unquantized_trace(tmp_path, changes):
    agents = attacked(tmp_path, DIGITS | changes, "--round", 9)
    assert [agent["psnr"] for agent in agents] == pytest.approx([100] * 5)
    assert changes.get("model") == "mean" or all(agent["label_accuracy"] == 1 for agent in agents)


def test_the_trace_alone_is_enough(tmp_path):
    (with_run,) = attacked(tmp_path, DIGITS, "--agent", 2)
    shutil.move(tmp_path / "run/trace", tmp_path / "alone")
    shutil.rmtree(tmp_path / "run")
    (alone,) = json.loads(
        invoke("attack", tmp_path / "alone", "--agent", 2, "--json", "--out", tmp_path / "out").stdout
    )["agents"]
    assert (alone["records"], alone["psnr"], (tmp_path / "out/attack.png").exists()) == (
        with_run["records"],
        None,
        True,
    )


def test_pooling_sees_through_a_grid_that_stops_the_plain_attack(tmp_path):
    config = DIGITS | {"mechanism": {"kind": "static", "grid": 1e-4}}
    plain, adaptive = (
        np.mean([a["psnr"] for a in attacked(tmp_path, config, *more)]) for more in ([], ["--adaptive"])
    )
    assert plain < 15 and adaptive > 28


def test_idlg_recovers_an_mnist_digit(tmp_path):
    pytest.importorskip("torch")
    data_file("mnist")
    (agent,) = attacked(tmp_path, "attack", "--agent", 0, "--iterations", 400, rounds=2)
    assert (agent["psnr"] > 30, agent["label_accuracy"]) == (True, 1)
