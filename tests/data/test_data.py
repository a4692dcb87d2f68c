from itertools import islice

import numpy as np
import pooch
import pytest
from support import FIVE, SMALL, data_file, plan_of

from ldpnet import InputError
from ldpnet.data.gradients import LocalGradient, weighted_records
from ldpnet.data.streams import Stream
from ldpnet.models.convex import Logistic, Mean
from ldpnet.randomness import Key
from ldpnet.records import Records

KEY = Key.from_seed(0, "test")


@pytest.mark.parametrize("model", [Mean(l2=0.1), Logistic(l2=0.1, clip=1)])
@pytest.mark.parametrize("mode", ["once", "resample"])
@pytest.mark.parametrize("gradient", ["history", "batch"])
def test_gradient_averages_the_records_that_the_ledger_lists(model, mode, gradient):
    rng = np.random.default_rng(0)
    shard, theta = Records(rng.standard_normal((40, 3)), rng.integers(2, size=40)), rng.standard_normal(3)
    arrivals = Stream(mode, 5, 40 if mode == "resample" else 3).arrivals(40, 3, KEY, 0)
    local, rounds = LocalGradient(model, shard, arrivals, gradient), 830 if mode == "resample" else 20
    order = arrivals.draws(0, rounds) if mode == "resample" else np.arange(40)
    ends = np.cumsum([0, *arrivals.counts(0, rounds)])
    for t in range(rounds):
        rows, actual = order[ends[t] * (gradient == "batch") : ends[t + 1]], local(theta, t, model.l2)
        if t < 20 or t > 810:  # Draws come in blocks of 819 rounds here.
            mean = model.gradient(theta, shard[rows], np.ones(len(rows))) / max(1, len(rows))
            assert actual == pytest.approx(mean + 0.1 * theta * bool(len(rows)))


@pytest.mark.parametrize(("model", "held"), [(Mean(), 1), (Logistic(), 10)])
def test_history_holds_distinct_records_not_draws(model, held):
    shard = Records(np.ones((10, 2)), np.zeros(10, int))
    rounds = weighted_records(model, shard, Stream("resample", 0, 50).arrivals(10, 2, KEY, 0), "history")
    assert len(next(islice(rounds, 300, None))[0]) == held


def test_sensor_readings_stay_in_the_box_around_their_centre():
    plans = plan_of(SMALL, settings={"data.stream.initial": 50_000}).agents
    assert np.mean([plan.shard.centre for plan in plans], axis=0) == pytest.approx([1, 1])
    for plan in plans:
        readings = next(plan.shard.batches(plan.arrivals)).features
        assert len(readings) == 50_200
        assert np.abs(readings).max() <= 2
        assert readings.mean(axis=0) == pytest.approx(plan.shard.centre, abs=0.01)


@pytest.mark.parametrize(
    ("partition", "fewest", "most"),
    [("iid", 10, 10), ("by_label", 2, 3), ({"kind": "dirichlet", "alpha": 0.05}, 1, 8)],
)
def test_partitions_use_every_row_once(partition, fewest, most):
    problem = plan_of(graph=FIVE, data={"name": "digits", "partition": partition}, model="softmax").problem
    rows = np.vstack([part.features for part in [*problem.shards, problem.test]])
    assert len(np.unique(rows, axis=0)) == len(rows) == 1797
    assert fewest <= np.mean([len(set(shard.labels)) for shard in problem.shards]) <= most


def test_row_bounds_are_enforced():
    data = {"name": "breast_cancer", "row_l2": 1.5, "bound": 0.5}
    setup = plan_of(graph=FIVE, data=data, model={"kind": "logistic", "intercept": False})
    rows = np.vstack([shard.features for shard in setup.problem.shards])
    assert np.linalg.norm(rows, axis=1).max() == pytest.approx(1.5)
    assert np.abs(rows).max() <= 0.5
    assert "δ does not cover" in setup.problem.caveats[0].text


def test_mushroom_has_117_indicators():
    data_file("mushroom")
    problem = plan_of("mushroom").problem
    assert (problem.bounds.features, sum(problem.sizes), len(problem.test)) == (117, 6499, 1625)
    assert set(problem.test.features.sum(axis=1)) == {23}


def test_offline_error_says_which_file_goes_where(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(pooch, "retrieve", offline)
    monkeypatch.setenv("LDPNET_DATA", str(tmp_path))
    with pytest.raises(InputError, match=f"put it at {tmp_path}/mushroom/agaricus-lepiota.data"):
        plan_of("mushroom")
    (tmp_path / "mushroom").mkdir()
    (tmp_path / "mushroom/agaricus-lepiota.data").write_text("p,x\n")
    with pytest.raises(InputError, match="differs from the published file"):
        plan_of("mushroom")
