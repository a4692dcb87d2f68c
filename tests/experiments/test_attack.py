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


@pytest.mark.parametrize(
    ("hostile", "attacked_agents"),
    [
        ({"behaviour": "garbage"}, [0, 1, 2, 3]),
        ({"behaviour": "same_value", "scale": 1e300}, [0, 1, 2, 3]),
        ({"behaviour": "same_value", "scale": 1e12}, [0, 1, 2, 3, 4]),
        ({"behaviour": "gaussian", "scale": 1}, [0, 1, 2, 3, 4]),
    ],
)
def test_it_drops_what_the_victims_of_a_hostile_agent_drop(tmp_path, hostile, attacked_agents):
    agents = attacked(tmp_path, DIGITS | {"model": "mean"}, "--round", 5, byzantine={"agents": 1} | hostile)
    assert [agent["id"] for agent in agents] == attacked_agents
    assert [agent["psnr"] for agent in agents[:4]] == pytest.approx([100] * 4)


def test_an_agent_that_sent_nothing_is_named_and_the_others_are_attacked(tmp_path):
    ldpnet.run(DIGITS, out=tmp_path / "run", engine="inline", faults={"outages": [{"agents": [3]}]})
    output = invoke("attack", tmp_path / "run", "--out", tmp_path / "all")
    assert output.exit_code == 0 and "Nothing from agent 3" in output.stdout
    result = json.loads((tmp_path / "all/attack.json").read_text())
    assert [[own["id"] for own in result[key]] for key in ("agents", "skipped")] == [[0, 1, 2, 4], [3]]
    alone = invoke("attack", tmp_path / "run", "--agent", 3, "--out", tmp_path / "one")
    assert alone.exit_code == 2 and "nothing to recover" in alone.stderr


def test_a_run_that_exploded_gives_its_first_rounds_and_not_its_last(tmp_path):
    config = DIGITS | {"model": "mean", "algorithm": {"step": 1e4, "allow_unstable": True}}
    assert [agent["psnr"] for agent in attacked(tmp_path, config)] == pytest.approx([100] * 5)
    late = invoke("attack", tmp_path / "run", "--round", 60, "--adaptive", "--out", tmp_path / "late")
    assert late.exit_code == 2 and "nothing to recover" in late.stderr
