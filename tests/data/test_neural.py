import os
import subprocess

import numpy as np
import pytest
from support import COMMAND, data_file, invoke, plan_of, trace_bytes

import ldpnet
from ldpnet.models.neural import Cnn, EegNet, LeNet
from ldpnet.records import Records

torch = pytest.importorskip("torch")

PAIR = {"topology": {"edges": [[0, 1], [1, 0]]}, "monitor": {"evaluations": 1}}
NETWORK = """
from torch import nn

def Dense(width):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.BatchNorm1d(width), nn.Dropout(0.1),
    nn.ReLU(), nn.Linear(width, 10))
"""


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (LeNet(shape=[1, 28, 28], outputs=10), 13426),
        (EegNet(shape=[1, 64, 128], outputs=2, kernel=64), 2258),
        (EegNet(shape=[1, 22, 256], outputs=4), 1716),
    ],
)
def test_published_parameter_counts(model, count):
    assert model.dimension(0, 0) == count


@pytest.mark.parametrize("norm", [1, 2])
def test_clipping_is_per_record_and_ignores_one_that_is_not_finite(norm):
    rng, shape = np.random.default_rng(0), {"shape": [1, 20, 20], "outputs": 3}
    records, theta = Records(rng.random((5, 400)), np.arange(5) % 3), Cnn(**shape).initial(0, rng)
    singles = np.array([Cnn(**shape).gradient(theta, records[i : i + 1], np.ones(1)) for i in range(4)])
    clip = np.median(lengths := np.linalg.norm(singles, norm, axis=1))
    records.features[4] = np.nan
    found = Cnn(**shape, clip=clip, clip_norm=norm).gradient(theta, records, np.ones(5))
    np.testing.assert_allclose(
        found, np.minimum(1, clip / lengths) @ singles, atol=5e-4 * np.abs(found).max()
    )


@pytest.mark.parametrize("norm", [1, 2])
def test_a_wide_layer_stays_within_its_clip(norm):
    model = ldpnet.torch_model(torch.nn.Linear(400_000, 2), clip=1, clip_norm=norm).fitted((400_000,), 2)
    gradient = model.gradient(
        np.zeros(800_002), Records(np.full((1, 400_000), 0.7), np.zeros(1, int)), np.ones(1)
    )
    assert 0.999 < np.linalg.norm(gradient, norm) <= 1


def test_a_module_that_mixes_its_batch_cannot_mix_records():
    class Mixing(torch.nn.Linear):
        def forward(self, rows):
            return super().forward(rows / rows.max())

    model, rows = ldpnet.torch_model(Mixing(2, 2), clip=1).fitted((2,), 2), np.ones((10, 2))
    theta, labels = np.zeros(6), np.zeros(10, int)
    before = model.gradient(theta, Records(rows, labels), np.ones(10))
    rows[0] = 1e6
    assert np.linalg.norm(model.gradient(theta, Records(rows, labels), np.ones(10)) - before) <= 2


def test_a_named_module_learns_in_processes_replays_and_predicts(tmp_path):
    (tmp_path / "net.py").write_text(NETWORK)
    config = PAIR | {
        "rounds": 150,
        "data": {"name": "digits", "stream": {"mode": "resample", "per_round": 32}},
        "model": {"kind": "torch", "module": f"{tmp_path}/net.py:Dense", "arguments": {"width": 20}},
        "algorithm": {"step": {"initial": 0.3, "decay": 0.7, "offset": 50}, "gradient": "batch"},
        "mechanism": {"grid": 0.01},
    }
    for engine in ("inline", "processes"):
        result = ldpnet.run(config, out=tmp_path / engine, engine=engine)
    assert trace_bytes(tmp_path / "inline") == trace_bytes(tmp_path / "processes")
    assert (result.accuracy.min() > 0.8, result.summary["test_loss"] < 0.7, result.summary["gap"]) == (
        True,
        True,
        None,
    )
    assert "set model.clip" in result.summary["agents"][0]["delta_reason"]
    np.savetxt(tmp_path / "new.csv", np.zeros((2, 64)), delimiter=",")
    assert invoke("predict", result.folder, tmp_path / "new.csv").stdout.count("\n") == 3


def test_a_clip_certifies_a_network_only_where_the_gradient_point_is_public():
    config = PAIR | {"data": {"name": "digits"}, "model": {"kind": "lenet", "clip": 0.1}, "rounds": 5}

    def delta(**algorithm):
        return ldpnet.check(config, mechanism="smooth", algorithm={"step": 0.1, **algorithm})["agents"][0][
            "delta"
        ]

    linear = ldpnet.check(
        config,
        model={"kind": "softmax", "clip": 0.1},
        mechanism="smooth",
        algorithm={"step": 0.1, "gradient_at": "broadcast"},
    )
    assert (delta(), delta(gradient_at="broadcast")) == (1, linear["agents"][0]["delta"])


def test_the_core_runs_without_torch_and_says_how_to_get_it(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError(name='torch')")
    settings = ["--set", "data=digits", "--set", "model=lenet"]
    without = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "capture_output": True, "text": True}
    assert (
        subprocess.run([*COMMAND, "run", "sensors-smooth", "--out", tmp_path / "run"], **without).returncode
        == 0
    )
    done = subprocess.run([*COMMAND, "check", "sensors", *settings], **without)
    assert (done.returncode, "[torch]" in done.stderr) == (2, True)


def test_the_real_data_sets_have_their_published_sizes():
    data_file("mnist")
    data_file("eeg")
    pytest.importorskip("mne")
    digits = plan_of("attack", settings={"data.test_fraction": 0, "data.max_records": 100}).problem
    assert (digits.test.labels[:5].tolist(), len(digits.test), digits.test.features.max()) == (
        [7, 2, 1, 0, 4],
        10_000,
        1,
    )
    trials = plan_of("eeg", settings={"data.windows": 1, "data.subjects": [1]}).problem
    assert (trials.sizes, len(trials.test), trials.shape) == ([6] * 5, 15, (1, 17, 384))
    with pytest.raises(ldpnet.InputError, match="names a run twice"):
        plan_of("eeg", settings={"data.train_runs": [1, 1]})


def test_a_running_maximum_that_cannot_be_dropped_is_refused_under_a_clip():
    class Scaling(torch.nn.Linear):
        def forward(self, x):
            self.seen["peak"][0] = max(self.seen["peak"][0], float(x.abs().max()))
            return super().forward(x / self.seen["peak"][0])

    module = Scaling(2, 2)
    module.seen = {"peak": [1.0]}
    with pytest.raises(ldpnet.InputError, match="may carry records along"):
        ldpnet.check(
            model=ldpnet.torch_model(module, clip=1),
            data=[(np.eye(2), [0, 1])] * 2,
            topology={"kind": "ring", "agents": 2},
            step=0.1,
        )
