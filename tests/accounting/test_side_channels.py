"""Ways in which a record could reach an observer around the mechanism."""

from dataclasses import dataclass

import numpy as np
import pytest
from support import plan_of

import ldpnet
from ldpnet.data.datasets import DataSource, Problem
from ldpnet.models.base import Model
from ldpnet.models.convex import LeastSquares
from ldpnet.records import Records, RowBounds

ROWS = np.linspace(0.5, 1, 40).reshape(20, 2)
LABELS = np.arange(20) % 2
BASE = {
    "topology": {"edges": [[0, 1], [1, 0]]},
    "rounds": 5,
    "algorithm": {"step": 0.1, "gradient_at": "broadcast"},
    "mechanism": {"kind": "smooth", "grid": 1},
    "runtime": {"engine": "inline"},
}


def with_first(value):
    rows = ROWS.copy()
    rows[0] = value
    return [(rows, LABELS), (ROWS, LABELS)]


def test_a_record_cannot_end_a_clipped_run():
    logarithmic = ldpnet.custom_model(gradient=lambda theta, X, y: theta - np.log(X), clip=1)
    assert ldpnet.run(BASE, data=with_first(0), model=logarithmic).status == "complete"
    assert (
        ldpnet.run(BASE, data=with_first(1e200), model={"kind": "logistic", "clip": 1}).status == "complete"
    )


def test_a_failure_that_a_record_may_have_caused_has_no_guarantee():
    fragile = ldpnet.custom_model(gradient=lambda theta, X, y: theta + 1 / int(2 * X[0, 0]), clip=1)
    with pytest.raises(ldpnet.RunError) as failure:
        ldpnet.run(BASE, data=with_first(0), model=fragile)
    assert (failure.value.result.delta < 1).tolist() == [False, True]


def test_a_tiny_row_with_a_huge_label_is_clipped():
    record = Records(np.array([[1e-163]]), np.array([1e170]))
    assert abs(LeastSquares(clip=1).gradient(np.zeros(1), record, np.ones(1))) <= 1


def test_an_outside_model_never_sees_two_records_at_once():
    @dataclass(frozen=True, kw_only=True)
    class Normalizing(Model):
        def record_gradients(self, theta, records):
            return theta[..., None, :] - records.features / records.features.max(axis=0)

    moved = [
        Normalizing(clip=1).gradient(np.zeros(2), Records(*with_first(value)[0]), np.full(20, 0.05))
        for value in (1, 1e6)
    ]
    assert np.linalg.norm(moved[0] - moved[1]) <= 2 / 20


def test_limits_that_an_outside_source_only_claims_do_not_count():
    @dataclass(frozen=True, kw_only=True)
    class Claiming(DataSource):
        def load(self, model, agents, key):
            return Problem([Records(5000 * ROWS, LABELS)] * 2, None, RowBounds(2, box=1))

    assert ldpnet.check(BASE | {"data": Claiming()}, model="mean")["agents"][0]["delta"] == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"model": {"kind": "logistic", "clip": 1}},
        {"mechanism": "duchi"},
        {"algorithm": "alone", "mechanism": "none"},
    ],
)
def test_the_automatic_step_of_a_private_run_does_not_read_the_data(changes):
    config = BASE | {"algorithm": {"gradient_at": "broadcast"}, "model": "logistic"} | changes
    assert len({plan_of(config, data=with_first(value)).agents[0].step for value in (0, 300)}) == 1


def test_the_width_of_a_sparse_file_is_declared_or_a_caveat(tmp_path):
    (tmp_path / "rows").write_text("1 1:1 2:1\n0 2:1\n" * 5)
    data = {"file": tmp_path / "rows", "scale": "none", "classes": [0, 1]}
    assert "number of features" in ldpnet.check(BASE | {"data": data}, model="logistic")["caveats"][0]
    declared = ldpnet.check(BASE | {"data": data | {"features": 7}}, model="logistic")
    assert (declared["caveats"], declared["parameters"]) == ([], 8)


def test_classes_are_declared_or_a_caveat():
    arguments = {"data": with_first(1), "model": {"kind": "softmax", "clip": 1}}
    assert "classes was read" in ldpnet.check(BASE, **arguments)["caveats"][0]
    declared = ldpnet.check(BASE, settings={"data.classes": [0, 1, 2]}, **arguments)
    assert (declared["caveats"], declared["parameters"]) == ([], 9)


def test_the_wire_view_hides_a_tracker_that_is_never_sent():
    graphs = {"theta": {"edges": [[0, 1], [1, 0]]}, "psi": {"edges": [[1, 0]]}}
    config = BASE | {"topology": graphs, "monitor": {"view": "wire", "history": True}}
    history = ldpnet.run(config, data=[ROWS, ROWS], model="mean").psi_history
    assert np.isnan(history).all(axis=(0, 2)).tolist() == [True, False]
