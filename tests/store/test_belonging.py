"""A file that is cut, or is another run's, is named by whatever reads it."""

import json
import os
import shutil
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from support import ROOT, SMALL, invoke, trace_bytes, write_config

import ldpnet
from ldpnet.runtime.resume import resumed_run
from ldpnet.runtime.signals import StopRequest
from ldpnet.store.folder import RunFolder

CONFIG = {
    "rounds": 12,
    "secure": True,
    "topology": {"kind": "ring", "agents": 2},
    "model": {"kind": "logistic", "l2": 0.1, "clip": 1},
    "mechanism": {"kind": "gaussian", "noise": 1},
    "monitor": {"history": True},
    "runtime": {"engine": "inline"},
}
READERS = [
    ("metrics.csv", "report"),
    ("config.yaml", "report"),
    ("summary.json", "watch"),
    ("model.json", "predict rows.csv"),
    ("private/model.json", "predict rows.csv --exact"),
    ("private/supplied.npz", "replay --verify"),
    ("private/secret.key", "resume --rounds 15"),
    ("private/inputs.records", "resume --rounds 15"),
    ("trace/agent-00001.trace", "replay --verify"),
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    for seed, name in enumerate(("run", "other")):
        rows = np.random.default_rng(seed).uniform(-1, 1, (2, 20, 2))
        ldpnet.run(CONFIG, data=[(x, x[:, 0] > 0) for x in rows], seed=seed, out=folder / name)
    (folder / "rows.csv").write_text("0.5,0.5\n0.1,0.2\n")
    return folder


@pytest.fixture
def run(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "copy"))
    return tmp_path / "copy/run"


def on(run, command):
    verb, *options = command.split()
    return invoke(verb, run, *options)


def exchange(run, name):
    shutil.copy(run.parent / "other" / name, run / name)


def cut(run, name):
    (run / name).write_bytes((run / name).read_bytes()[: (run / name).stat().st_size // 2])


@pytest.mark.parametrize("damage", [exchange, cut])
@pytest.mark.parametrize(("name", "command"), READERS)
def test_the_file_is_named(run, damage, name, command):
    damage(run, name)
    output = on(run, command)
    assert (output.exit_code in (1, 2), name.rpartition("/")[2] in output.stderr) == (True, True)


@pytest.mark.parametrize("damage", [exchange, cut])
@pytest.mark.parametrize("name", ["metrics.csv", "private/states.records"])
def test_load_names_it(run, damage, name):
    damage(run, name)
    with pytest.raises(ldpnet.InputError, match=name):
        ldpnet.load(run)


@pytest.mark.parametrize("name", ["metrics.csv", "private/states.records"])
def test_a_cut_file_of_the_first_release_is_named(tmp_path, name):
    run = shutil.copytree(ROOT / "tests/fixtures/run-format-1", tmp_path / "run")
    cut(run, name)
    with pytest.raises(ldpnet.InputError, match=name):
        ldpnet.load(run)


@pytest.mark.parametrize("name", ["metrics.csv", "log.jsonl"])
def test_watch_shows_nothing_of_another_runs_file(run, name):
    exchange(run, name)
    events = [json.loads(line) for line in on(run, "watch --log-format json").stdout.splitlines()]
    # The noise of a secure run is not seeded, so now and then it earns a diagnosis.
    warnings = [own for own in events if own.get("level") == "warning" and own["event"] != "diagnosis"]
    assert [name in warning["message"] for warning in warnings] == [True]
    assert any(event["event"] == "progress" for event in events) == (name == "log.jsonl")


def test_traces_alone_notice_a_stranger_and_a_gap(run, tmp_path):
    exchange(run, "trace/agent-00001.trace")
    trace = shutil.copytree(run / "trace", tmp_path / "trace")
    assert "does not belong" in on(trace, "replay --speed 0").stderr
    (trace / "agent-00000.trace").unlink()
    assert "agent-00000.trace is missing" in on(trace, "replay --speed 0").stderr
    assert "not the trace of the run" in on(trace, f"attack --run {run}").stderr


PROGRESS = ["metrics.csv", "private/states.records", "private/checkpoint.records", "trace/agent-00000.trace"]


@pytest.mark.parametrize("name", PROGRESS)
def test_a_killed_run_refuses_another_runs_file_and_keeps_it(run, name):
    (run / "summary.json").unlink()
    exchange(run, name)
    with pytest.raises(ldpnet.InputError, match=f"{name} does not belong"):
        ldpnet.resume(run)
    assert (run / name).read_bytes() == (run.parent / "other" / name).read_bytes()


@pytest.mark.parametrize("name", PROGRESS)
def test_a_killed_run_makes_a_cut_file_again(run, name):
    whole, sent = ldpnet.load(run), trace_bytes(run)
    (run / "summary.json").unlink()
    cut(run, name)
    with pytest.warns(match=name):
        again = ldpnet.resume(run)
    assert np.array_equal(again.theta_history, whole.theta_history)
    assert (again.rounds.tolist(), again.delta.tolist()) == (whole.rounds.tolist(), whole.delta.tolist())
    assert trace_bytes(run) == sent


def test_rounds_that_a_cut_trace_has_lost_are_not_sent_again_on_trust(run):
    (run / "summary.json").unlink()
    cut(run, "trace/agent-00000.trace")
    elsewhere(run)
    with pytest.raises(ldpnet.InputError, match="could leak"):
        ldpnet.resume(run)


def test_a_guarantee_without_its_caveats_is_not_read_as_one_without_any(run):
    summary = json.loads((run / "summary.json").read_text())
    del summary["guarantee"]["caveats"]
    (run / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(ldpnet.InputError, match=r"no guarantee\.caveats"):
        ldpnet.load(run)


def test_an_export_without_a_columns_scale_predicts_nothing(run):
    model = json.loads((run / "model.json").read_text())
    del model["preprocessing"]["columns"][0]["scale"]
    (run.parent / "alone.json").write_text(json.dumps(model))
    assert "alone.json is damaged" in invoke("predict", "alone.json", "rows.csv").stderr


def test_a_folder_still_opens_with_other_line_ends_or_without_its_private_files(run):
    whole = ldpnet.load(run)
    for name in ("metrics.csv", "config.yaml", "summary.json", "log.jsonl"):
        (run / name).write_bytes((run / name).read_bytes().replace(b"\n", b"\r\n"))
    shutil.rmtree(run / "private")
    with pytest.warns(match="states.records is missing"):
        opened = ldpnet.load(run)
    assert (opened.theta, opened.metrics["delta"].tolist()) == (None, whole.metrics["delta"].tolist())
    assert "warning" not in on(run, "replay --speed 0").stderr


def test_the_tag_of_a_trace_says_nothing_of_the_records(tmp_path):
    """It may follow only from the key and what is public."""
    config, tags = CONFIG | {"secure": False}, []
    for seed, shift in ((0, 0), (0, 0.5), (1, 0)):
        data = [(np.eye(2) + shift, [0, 1])] * 2
        run = ldpnet.run(config, data=data, seed=seed, out=tmp_path / str(len(tags))).folder
        tags.append(json.loads((run / "run.json").read_text())["trace_tag"])
    assert tags[0] == tags[1] != tags[2]


def test_the_cells_of_another_study_and_too_few(tmp_path):
    config = write_config(tmp_path, SMALL | {"rounds": 5})
    for name in ("one", "other"):
        assert invoke("sweep", config, "--seeds", 2, "--jobs", 1, "--out", tmp_path / name).exit_code == 0
    cut(tmp_path / "one", "cells.jsonl")
    assert "cells.jsonl is cut short" in invoke("report", tmp_path / "one").stderr
    exchange(tmp_path / "one", "cells.jsonl")
    assert "another study" in invoke("resume", tmp_path / "one").stderr


def test_the_memory_of_verify_does_not_grow_with_the_rounds(tmp_path, monkeypatch):
    monkeypatch.setattr("ldpnet.agents.blocks.SCHEDULED_NUMBERS", 16)  # Small blocks show a leak sooner.
    monkeypatch.setattr("ldpnet.runtime.verify.RELEASE_TICKS", 16)
    config = {"topology": {"kind": "ring", "agents": 2}, "data": "sensors", "model": "mean"}
    ldpnet.run(config, rounds=4200, engine="inline", out=tmp_path)
    check, used = ldpnet.runtime.verify._Witness.check, {}

    def measuring(witness, tick, frames):
        if tick in (2100, 4148):  # At the same place in each block of draws and of the file.
            arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
            used[tick] = len(tracemalloc.take_snapshot().filter_traces([arrays]).traces)
        return check(witness, tick, frames)

    monkeypatch.setattr(ldpnet.runtime.verify._Witness, "check", measuring)
    tracemalloc.start()
    try:
        assert ldpnet.verify(tmp_path).ok
    finally:
        tracemalloc.stop()
    assert used[4148] <= used[2100] + 10


def elsewhere(run):
    manifest = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(manifest | {"processor": "another"}))


def test_rounds_that_only_the_metrics_show_are_not_sent_again_on_trust(run):
    shutil.rmtree(run / "trace")
    for name in ("summary.json", "private/checkpoint.records"):
        (run / name).unlink()
    elsewhere(run)
    with pytest.raises(ldpnet.InputError, match="could leak"):
        ldpnet.resume(run)


def test_a_resumption_that_never_began_remembers_that_the_trace_was_cut(run):
    cut(run, "trace/agent-00000.trace")
    with resumed_run(RunFolder.open(run), 15):
        pass
    elsewhere(run)
    with pytest.raises(ldpnet.InputError, match="could leak"):
        ldpnet.resume(run)


def test_the_summary_of_an_earlier_attempt_states_no_delta(run):
    earlier = (run / "summary.json").read_bytes()
    longer = ldpnet.resume(run, rounds=20)
    (run / "summary.json").write_bytes(earlier)
    with pytest.raises(ldpnet.InputError, match="earlier attempt"):
        ldpnet.load(run)
    assert "was killed" in on(run, "watch").stderr
    assert "δ may be larger" in on(run, "replay --speed 0").stderr
    assert ldpnet.resume(run).delta == pytest.approx(longer.delta)


@pytest.mark.parametrize("name", ["metrics.csv", "model.json", "trace/agent-00001.trace"])
def test_resuming_a_complete_run_mends_it(run, name):
    whole, model = ldpnet.load(run), json.loads((run / "model.json").read_text())
    cut(run, name)
    assert ldpnet.resume(run).rounds.tolist() == whole.rounds.tolist()
    assert (json.loads((run / "model.json").read_text()), ldpnet.verify(run).rounds) == (model, 12)


def test_a_secure_average_that_would_repeat_rounds_names_a_total_that_does_not(tmp_path):
    data = [(np.eye(2), [0, 1])] * 2
    ldpnet.run(CONFIG, data=data, trace="none", monitor={"average": 0.5}, out=tmp_path)
    elsewhere(tmp_path)
    with pytest.raises(ldpnet.InputError, match="--rounds 26 or more"):
        ldpnet.resume(tmp_path, rounds=16)
    assert ldpnet.resume(tmp_path, rounds=26).status == "complete"


def keep_rounds(run, index, rounds):
    reader = RunFolder.open(run).read_trace(index)
    list(islice(reader, rounds))
    os.truncate(reader.path, reader.frame_bytes)


def killed_early(run):
    for name in ("summary.json", "private/checkpoint.records", "metrics.csv"):
        (run / name).unlink()


def test_delta_counts_all_of_a_trace_that_is_ahead_of_its_neighbours(run):
    """A killed `inline` run leaves such traces."""
    whole = ldpnet.load(run)
    killed_early(run)
    keep_rounds(run, 1, 0)
    with resumed_run(RunFolder.open(run)) as launch:
        stop = StopRequest()
        stop.requested = True
        first = launch.carry_out(stop).agents[0]
    assert (first.rounds_released, first.delta) == (12, pytest.approx(whole.delta[0]))


def test_a_neighbours_trace_shows_that_one_of_agent_processes_was_cut(run):
    killed_early(run)
    keep_rounds(run, 1, 10)
    manifest = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(manifest | {"engine": "processes", "processor": "another"}))
    with pytest.raises(ldpnet.InputError, match="could leak"):
        ldpnet.resume(run)
