"""A run goes on in another place, and under other libraries."""

import json
import shutil

import numpy as np
import pytest
from support import invoke, write_config

import ldpnet
from ldpnet.data.partition import Dirichlet
from ldpnet.data.preprocessing import Preprocessing
from ldpnet.planning import provenance

CONFIG = {
    "rounds": 8,
    "topology": {"file": "../data/net.txt"},
    "data": {"file": "../data/t.csv", "label": "y", "partition": "dirichlet"},
    "model": {"kind": "logistic", "l2": 0.1},
    "runtime": {"engine": "inline"},
}


@pytest.fixture
def project(tmp_path):
    project = tmp_path / "project"
    for name in ("data", "configs"):
        (project / name).mkdir(parents=True)
    rows = np.random.default_rng(0).normal(size=(80, 2))
    (project / "data/t.csv").write_text("a,b,y\n" + "".join(f"{a},{b},{int(a > b)}\n" for a, b in rows))
    (project / "data/net.txt").write_text("0 1\n1 2\n2 0\n")
    ldpnet.run(write_config(project / "configs", CONFIG), out=project / "runs/a")
    return project


@pytest.fixture
def unbroken(project):
    return ldpnet.run(project / "configs/config.yaml", rounds=12).theta


def test_a_project_that_is_moved_twice(project, tmp_path, unbroken):
    (tmp_path / "deeper").mkdir()
    moved = project.rename(tmp_path / "deeper/renamed")
    assert ldpnet.resume(moved / "runs/a", rounds=10).status == "complete"
    moved = moved.rename(tmp_path / "third")
    assert np.array_equal(ldpnet.resume(moved / "runs/a", rounds=12).theta, unbroken)
    assert ldpnet.verify(moved / "runs/a").notes == []


def test_a_copy_takes_whichever_file_is_still_the_runs(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    (project / "data/t.csv").write_text("a,b,y\n1,2,0\n")
    (copy / "data/net.txt").write_text("0 1\n1 0\n")
    assert ldpnet.verify(copy / "runs/a").ok


def test_a_run_folder_that_moved_alone(project, tmp_path):
    assert ldpnet.verify((project / "runs/a").rename(tmp_path / "a")).ok


def test_a_moved_sweep(project, tmp_path):
    sweep = ["sweep", project / "configs/config.yaml", "--seeds", 2, "--jobs", 1]
    assert invoke(*sweep, "--out", project / "runs/s").exit_code == 0
    study = project.rename(tmp_path / "moved") / "runs/s"
    before = json.loads((study / "experiment.json").read_text())["groups"][0]["row"]
    (study / "cells.jsonl").unlink()
    assert invoke("resume", study, "--jobs", 1).exit_code == 0
    after = json.loads((study / "experiment.json").read_text())["groups"][0]["row"]
    assert (after["seeds"], after["gap"]) == (2, before["gap"])


def upgrade(monkeypatch, error=0.0, version="99"):
    """To libraries that deal otherwise, and read every number with this relative error."""
    versions, features = provenance.versions(), Preprocessing.features
    monkeypatch.setattr(provenance, "versions", lambda: versions | ({"pandas": version} if version else {}))
    monkeypatch.setattr(
        Dirichlet, "deal", lambda _, labels, n, rng: np.array_split(np.arange(len(labels)), n)
    )
    monkeypatch.setattr(Preprocessing, "features", lambda *arguments: features(*arguments) * (1 + error))


def test_other_draws_and_other_last_bits(project, unbroken, monkeypatch):
    upgrade(monkeypatch, 4e-16)
    assert ldpnet.verify(project / "runs/a").ok
    with pytest.warns(match=r"pandas .* \(now 99\)"):
        ldpnet.resume(project / "runs/a", rounds=10)
    assert ldpnet.resume(project / "runs/a", rounds=12).theta == pytest.approx(unbroken, rel=1e-9)


def test_a_library_that_reads_other_numbers_is_named_and_not_the_files(project, monkeypatch):
    upgrade(monkeypatch, 1e-6)
    with pytest.raises(ldpnet.InputError, match=r"files that it names are the same.*pandas .* \(now 99\)"):
        ldpnet.verify(project / "runs/a")


def test_last_bits_need_a_reason(project, monkeypatch):
    upgrade(monkeypatch, 4e-16, version=None)
    with pytest.raises(ldpnet.InputError, match="the data is not what"):
        ldpnet.resume(project / "runs/a", rounds=10)


def test_an_upgrade_hides_no_edit_however_small(project, monkeypatch):
    upgrade(monkeypatch)
    table = project / "data/t.csv"
    head, first, *rest = table.read_text().splitlines()
    a, b, y = first.split(",")
    table.write_text("\n".join([head, f"{float(a) + 1e-13},{b},{y}", *rest]))
    with pytest.raises(ldpnet.InputError, match=r"t\.csv changed"):
        ldpnet.resume(project / "runs/a", rounds=10)
