"""What a release stored must open in every later one. The plain run is in runtime/test_replay.py."""

import shutil

import pytest
from support import ROOT, invoke

import ldpnet


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures", tmp_path / "fixtures")


def test_a_packed_faulty_run_of_followed_streams(stored):
    """It has a journal, a checkpoint, fates in its trace, and an exported model."""
    run = stored / "streams-format-1"
    assert ldpnet.verify(run).messages == 12
    assert (
        invoke("predict", run, run / "private/rows.csv").stdout == (run / "private/predicted.csv").read_text()
    )
    assert ldpnet.resume(run, rounds=8, engine="inline").rounds[-1] == 8
    assert "resumed from round 6" in (run / "log.jsonl").read_text()


def test_a_sweep_and_an_audit(stored):
    before = (stored / "sweep-format-1/cells.jsonl").read_text()
    assert invoke("resume", stored / "sweep-format-1").exit_code == 0
    assert (stored / "sweep-format-1/cells.jsonl").read_text() == before
    for name in ("sweep-format-1", "audit-format-1"):
        assert invoke("report", stored / name).exit_code == 0


@pytest.mark.parametrize("name", ["run.json", "summary.json"])
def test_a_foreign_file_is_named(stored, name):
    (stored / "run-format-1" / name).write_text('{"format": 1}')
    output = invoke("watch", stored / "run-format-1")
    assert (output.exit_code, f"{name} is not ldpnet's" in output.stderr) == (2, True)
