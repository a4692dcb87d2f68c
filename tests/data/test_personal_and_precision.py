import io

import numpy as np
import pandas as pd
import pytest
from support import FIVE, invoke, plan_of, trace_bytes

import ldpnet
from ldpnet.models.personal import vote

DIGITS = {
    "rounds": 20,
    "topology": {"edges": FIVE},
    "data": {"name": "digits", "partition": "dirichlet"},
    "model": {"kind": "softmax", "clip": 1},
    "algorithm": {"step": 0.5, "gradient_at": "broadcast"},
    "mechanism": {"kind": "smooth", "grid": 0.3},
    "monitor": {"evaluations": 1, "gap": False},
}


def test_the_vote_reference_values():
    shares = vote(
        np.array([[0, 0], [1, 0], [0, 2], [3, 3.0]]), np.array([0, 1, 1, 2]), np.array([[0.5, 0.5]]), 3, 3, 1
    )
    assert shares[0] == pytest.approx([0.422319, 0.577681, 0], abs=1e-6)


def test_personal_models_help_send_nothing_and_predict(tmp_path):
    result = ldpnet.run(DIGITS, personalize={"k": 3}, out=tmp_path / "a")
    other = ldpnet.run(DIGITS, personalize={"k": 1}, out=tmp_path / "b", engine="inline")
    assert (trace_bytes(result.folder), result.delta.tolist()) == (
        trace_bytes(other.folder),
        other.delta.tolist(),
    )
    assert result.summary["personal_accuracy"] > 0.9 > result.summary["own_accuracy"]
    plan = plan_of(DIGITS, personalize={"k": 3}).agents[2]
    parts = [
        {row.tobytes() for row in part.features}
        for part in (plan.shard, plan.personal.validation, plan.personal.test)
    ]
    assert len(set.union(*parts)) == sum(map(len, parts))
    np.savetxt(tmp_path / "own.csv", 16 * plan.personal.test.features[:, :64], delimiter=",")
    output = invoke("predict", result.folder, tmp_path / "own.csv", "--agent", 2, "--personal")
    right = pd.read_csv(io.StringIO(output.stdout)).prediction == plan.personal.test.labels
    assert (right.mean(), "not covered" in output.stderr) == (
        result.summary["agents"][2]["personal_accuracy"],
        True,
    )


def test_limpq_reference_values():
    torch = pytest.importorskip("torch")
    from ldpnet.models.precision import choose_widths, quantized

    scale = torch.full((5,), 0.25, requires_grad=True)
    rounded = quantized(torch.tensor([-1.3, -0.26, 0.1, 0.4, 0.9]), scale, 3)
    rounded.sum().backward()
    assert rounded.tolist() == [-1, -0.25, 0, 0.5, 0.75]
    assert scale.grad.tolist() == pytest.approx([-4, 0.04, -0.4, 0.4, 3], abs=1e-6)
    scales = np.array([[0.109, 0.066, 0.044], [0.063, 0.033, 0.022], [0.069, 0.038, 0.021]])
    assert choose_widths(scales, [100, 400, 200], [2, 3, 4], 2100) == [2, 0, 2]


def test_each_layer_travels_on_its_learned_grid_and_the_finest_sets_delta(tmp_path):
    pytest.importorskip("torch")
    from ldpnet.store.replay import Replay

    config = DIGITS | {
        "rounds": 4,
        "topology": {"edges": [[0, 1], [1, 0]]},
        "model": {"kind": "lenet", "clip": 0.01},
    }
    config["data"] = {"name": "digits", "public_fraction": 0.1, "split_seed": 0, "max_records": 200}
    learned = {"kind": "smooth", "grid": 1, "precision": {"bits": 4, "steps": 3}}
    result = ldpnet.run(config, mechanism=learned, out=tmp_path, engine="inline")
    setup = plan_of(config, mechanism=learned)
    layers = setup.agents[0].layers
    assert len(set(setup.config.mechanism.layer_scales)) == 8
    assert (
        next(Replay(tmp_path).rounds())[0].frame.parts[0].grid.tolist()
        == np.repeat(setup.config.mechanism.layer_scales, layers).tolist()
    )
    assert ldpnet.verify(tmp_path).ok
    uniform = ldpnet.check(
        config, mechanism={"kind": "smooth", "grid": min(setup.config.mechanism.layer_scales)}
    )
    assert 1 > result.delta[0] == pytest.approx(uniform["agents"][0]["delta"])
