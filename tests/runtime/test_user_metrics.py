"""Columns that a user adds under `monitor.metrics`."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from support import SMALL, invoke, summary_of, write_config
from user_parts import Broken, FirstCoordinate, kind

import ldpnet
from ldpnet.extend import Metric

RUN = SMALL | {"rounds": 10, "runtime": {"engine": "inline"}}
ADDED = [kind(FirstCoordinate), kind(Broken), kind(FirstCoordinate, name="doubled", times=2)]
WARNING = "the metric broken is left empty: ZeroDivisionError: no figure today"


@pytest.mark.parametrize("engine", ["inline", "processes"])
def test_metrics_are_stored_and_one_that_raises_only_warns(tmp_path, engine):
    config = write_config(tmp_path, RUN | {"monitor": {"metrics": ADDED, "history": True}})
    output = invoke("run", config, "--out", tmp_path / "run", "--engine", engine)
    assert (output.exit_code, output.stdout.count(WARNING), "doubled" in output.stdout) == (0, 1, True)
    result = ldpnet.load(tmp_path / "run")
    first = result.theta_history[..., 0]
    assert result.metrics["first_coordinate"].tolist() == first.tolist()
    table = pd.read_csv(tmp_path / "run/metrics.csv")
    assert (table.doubled.to_numpy() == pytest.approx(2 * first.ravel()), table.broken.isna().all()) == (
        True,
        True,
    )
    means = {"first_coordinate": first[-1].mean(), "broken": None, "doubled": 2 * first[-1].mean()}
    assert summary_of(tmp_path / "run")["metrics"] == pytest.approx(means)
    assert result.theta.tolist() == ldpnet.run(RUN).theta.tolist()


@dataclass(frozen=True, kw_only=True)
class Misshapen(Metric):
    def measure(self, moment):
        return moment.theta


@dataclass(frozen=True, kw_only=True)
class Meddling(Metric):
    def measure(self, moment):
        moment.theta[:] = 0


@pytest.mark.parametrize("metric", [Broken(), Misshapen(), Meddling()], ids=lambda metric: metric.column)
def test_python_is_warned_too_as_it_keeps_no_log(metric):
    with pytest.warns(UserWarning, match=f"the metric {metric.column} is left empty"):
        result = ldpnet.run(RUN, monitor={"metrics": [metric]})
    assert np.isnan(result.metrics[metric.column]).all()
    assert result.gap.tolist() == ldpnet.run(RUN).gap.tolist()


def test_a_hostile_agent_is_not_measured():
    result = ldpnet.run(RUN, monitor={"metrics": [FirstCoordinate()]}, byzantine={"agents": [1]})
    expected = np.where(np.arange(5) == 1, np.nan, result.theta[:, 0])
    assert result.metrics["first_coordinate"][-1] == pytest.approx(expected, nan_ok=True)
    assert result.summary["metrics"]["first_coordinate"] == pytest.approx(np.nanmean(expected))


@pytest.mark.parametrize("metric", [kind(FirstCoordinate), FirstCoordinate()], ids=["file", "python"])
def test_resuming_keeps_the_column_and_goes_on_with_it_if_it_has_the_code(tmp_path, metric):
    before = ldpnet.run(RUN, monitor={"metrics": [metric]}, out=tmp_path).metrics["first_coordinate"]
    result = ldpnet.resume(tmp_path, rounds=12)
    column = result.metrics["first_coordinate"]
    assert column[:10].tolist() == before[:10].tolist()
    assert (column[-1].tolist() == result.theta[:, 0].tolist()) == isinstance(metric, dict)


@pytest.mark.parametrize("name", ["delta", "round", "a,b"])
def test_a_metric_cannot_take_the_place_of_another_column(name):
    with pytest.raises(ldpnet.InputError, match=r"monitor\.metrics\.0"):
        ldpnet.check(RUN, monitor={"metrics": [FirstCoordinate(name=name)]})


def test_a_sweep_averages_them_over_seeds(tmp_path):
    config = write_config(tmp_path, RUN | {"monitor": {"metrics": ADDED}})
    output = invoke("sweep", config, "--seeds", 2, "--jobs", 1, "--out", tmp_path / "sweep")
    (row,) = json.loads(pd.read_csv(tmp_path / "sweep/results.csv").to_json(orient="records"))
    mean = np.mean([ldpnet.run(RUN, seed=seed).theta[:, 0] for seed in (0, 1)])
    assert (row["metric doubled"], row["metric broken"], row["failed"]) == (pytest.approx(2 * mean), None, 0)
    assert ("first coordinate" in output.stdout, "metric broken" in output.stdout) == (True, True)
